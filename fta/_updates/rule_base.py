"""How an update applies a step rule when direction · direction would overflow."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fta._arrays import Array, Namespace, traceable
from fta._arrays.arguments import floats

StepRule: TypeAlias = Callable[[Array, Array], Array]

_LARGEST_SINGLE, _LARGEST_DOUBLE = float(np.finfo(np.float32).max), float(np.finfo(np.float64).max)


def largest(xp: Namespace, like: Array) -> Array:
    """The largest finite number. Standing in for an overflow, it keeps 0 * inf out of values and gradients."""
    return xp.like(_LARGEST_DOUBLE if xp.is_double(like) else _LARGEST_SINGLE, like)


def rescale(xp: Namespace, a: Array, scale: Array) -> Array:
    """The `a` that gives the same a * q once the direction is divided by `scale`."""
    return xp.minimum((a * scale) * scale, largest(xp, a))


def stop_short(xp: Namespace, a: Array, q: Array, gap: Array) -> Array:
    """min(a, gap / q), with finite gradients at q = 0."""
    short = a * q <= gap
    return xp.where(short, a, gap / xp.where(short, xp.like(1.0, q), q))


class Rule(ABC):
    """A built-in step rule."""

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
        return self.size(xp, rescale(xp, a, scale), q), scale

    def __repr__(self) -> str:
        arguments = ", ".join(map(repr, vars(self).values()))
        return type(self).__name__.strip("_").lower() + (f"({arguments})" if arguments else "")
