"""What the built-in step rules share, and how they apply to a direction that had to be scaled down."""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

from fta._arrays import Array, Namespace, traceable
from fta._arrays.arguments import floats
from fta._rules.overflow import at_most_largest

StepRule: TypeAlias = Callable[[Array, Array], Array]


def check_rule(rule: StepRule) -> None:
    if not callable(rule):
        raise TypeError(f"rule must be a function of (a, q), such as fta.step_rules.sliding, but got rule={rule!r}.")


def a_for_scaled_direction(xp: Namespace, a: Array, scale: Array) -> Array:
    """The `a` that gives the same a * q once the direction is divided by `scale`."""
    return at_most_largest(xp, (a * scale) * scale)


def stop_at_gap(xp: Namespace, a: Array, q: Array, gap: Array) -> Array:
    """min(a, gap / q): a step of size a moves the prediction by a * q. The gradients are finite at q = 0."""
    short = a * q <= gap
    return xp.where(short, a, gap / xp.where(short, xp.like(1.0, q), q))


class Rule(ABC):
    """A built-in step rule. The class `_Name` is public as `fta.step_rules.name`, and its fields are the arguments."""

    @abstractmethod
    def size(self, xp: Namespace, a: Array, q: Array) -> Array:
        """The rule's value, for arrays of one dtype."""

    @traceable
    def __call__(self, a: Array, q: Array) -> Array:
        xp, (a, q), dtype = floats(a=a, q=q)
        with xp.ignoring_overflow():
            return xp.cast(self.size(xp, a, q), dtype)

    def scaled_size(self, xp: Namespace, a: Array, q: Array, scale: Array) -> tuple[Array, Array]:
        """For a direction divided by `scale`, whose squared length is now q: a size and a divisor for the error.

        The change is (size * scaled direction) * (error / divisor). This default suits any rule of the form
        f(a q) / q.
        """
        return self.size(xp, a_for_scaled_direction(xp, a, scale), q), scale

    def __repr__(self) -> str:
        arguments = ", ".join(map(repr, vars(self).values()))
        return type(self).__name__.strip("_").lower() + (f"({arguments})" if arguments else "")

    def __reduce__(self) -> str | tuple[Any, ...]:
        # A rule without arguments is stored as its public name. pickle allows that only for the very object of that
        # name, which one from a pickle of version 0.1.0 is not.
        public = getattr(sys.modules[type(self).__module__], repr(self))
        return repr(self) if self is public else (copy.copy, (public,))
