"""Step rules: how far an update goes, given a = alpha * importance and q = direction · direction.

Every update is ``w + rule(a, q) * error * direction``. A rule of your own is any function of two arrays of the caller's
framework. The rules here also take numbers, and can be pickled.

Examples
--------
>>> from fta import step_rules
>>> float(step_rules.plain(10.0, 4.0)), float(step_rules.capped(10.0, 4.0)), float(step_rules.sliding(10.0, 0.0))
(10.0, 0.25, 10.0)
"""

import math
from dataclasses import dataclass
from typing import Any

from fta._arrays import Array, Namespace
from fta._plumbing.arguments import read_count, read_number
from fta._rules import Rule, at_most_largest, stop_at_gap

__all__ = ["capped", "implicit", "normalized", "plain", "sliding", "substeps"]

# (1 - exp(-u)) / u, to below half an ulp for |u| < 1. Highest power first.
_SERIES = tuple((-1) ** n / math.factorial(n + 1) for n in reversed(range(18)))
_SINGLE_TERMS = 11


def _series(xp: Namespace, u: Array) -> Array:
    terms = _SERIES if xp.is_double(u) else _SERIES[-_SINGLE_TERMS:]
    total = u * terms[0]
    for coefficient in terms[1:-1]:
        total = (total + coefficient) * u
    return total + 1


@dataclass(frozen=True, repr=False)
class _Sliding(Rule):
    """The rule (1 - exp(-a q)) / q, or a at q = 0. It is the limit of ever smaller sub-steps (Tian 2018, eq. 3.6)."""

    def size(self, xp: Namespace, a: Array, q: Array) -> Array:
        # Compilers turn expm1 into exp - 1 or approximate it, and its gradient in q cancels. A series does neither.
        u = a * q
        near = xp.abs(u) < 1
        if xp.known_to_hold(near):
            return a * _series(xp, u)
        series = _series(xp, xp.where(near, u, xp.like(0.0, u)))
        return xp.where(near, a * series, (1 - xp.exp(-u)) / xp.where(near, xp.like(1.0, u), q))


@dataclass(frozen=True, repr=False)
class _Plain(Rule):
    """The rule a, which is the ordinary gradient step. It overshoots when a q > 1."""

    def size(self, xp: Namespace, a: Array, q: Array) -> Array:
        return a + xp.zeros_like(q)

    def scaled_size(self, xp: Namespace, a: Array, q: Array, scale: Array) -> tuple[Array, Array]:
        return a * scale, xp.like(1.0, scale)


@dataclass(frozen=True, repr=False)
class _Implicit(Rule):
    """The rule a / (1 + a q), which is the step whose error is measured after the update."""

    def size(self, xp: Namespace, a: Array, q: Array) -> Array:
        u = a * q
        moderate = u < 2.0**60  # Past this the 1 is lost in rounding, and u may overflow.
        one = xp.like(1.0, u)
        return xp.where(moderate, a, one) / xp.where(moderate, 1 + u, q)


@dataclass(frozen=True, repr=False)
class _Capped(Rule):
    """The rule min(a, 1 / q), which is a plain step that stops on the target (Tian 2018, eq. 3.7)."""

    def size(self, xp: Namespace, a: Array, q: Array) -> Array:
        return stop_at_gap(xp, a, q, xp.like(1.0, q))


@dataclass(frozen=True, repr=False)
class _Normalized(Rule):
    eps: float

    def size(self, xp: Namespace, a: Array, q: Array) -> Array:
        return self.scaled_size(xp, a, q, xp.like(1.0, q))[0]

    def scaled_size(self, xp: Namespace, a: Array, q: Array, scale: Array) -> tuple[Array, Array]:
        total = self.eps / scale / scale + q
        defined = total != 0
        size = xp.where(defined, a, xp.like(0.0, a)) / xp.where(defined, total, xp.like(1.0, total))
        return at_most_largest(xp, size), scale

    def __reduce__(self) -> tuple[Any, ...]:
        return normalized, (self.eps,)


@dataclass(frozen=True, repr=False)
class _Substeps(Rule):
    k: int

    def size(self, xp: Namespace, a: Array, q: Array) -> Array:
        # A step of size s leaves 1 - s q of the error, so following it with one of size t makes s + t (1 - s q).
        # For each binary digit of k, double the sub-steps taken (t = s), then add one if it is 1. Nothing divides by q.
        step = a / float(self.k)
        size = step + xp.zeros_like(q)
        for digit in f"{self.k:b}"[1:]:
            size = size * (2 - size * q)
            if digit == "1":
                size = size + step * (1 - size * q)
        return size

    def __reduce__(self) -> tuple[Any, ...]:
        return substeps, (self.k,)


sliding = _Sliding()
plain = _Plain()
implicit = _Implicit()
capped = _Capped()


def normalized(eps: float) -> _Normalized:
    """The rule a / (eps + q) (Tian 2018, section 4.3). With eps = 0, a zero direction takes no step.

    Examples
    --------
    >>> from fta.step_rules import normalized
    >>> import fta
    >>> float(fta.step_rules.normalized(1.0)(2.0, 3.0))
    0.5
    """
    return _Normalized(read_number("eps", eps, 0))


def substeps(k: int) -> _Substeps:
    """The rule (1 - (1 - a q / k) ** k) / q, which equals k plain steps of size a / k (Tian 2018, eq. 3.4).

    Examples
    --------
    >>> from fta.step_rules import substeps
    >>> import fta
    >>> float(fta.step_rules.substeps(2)(1.0, 1.0))
    0.75
    """
    return _Substeps(read_count("k", k, 1))
