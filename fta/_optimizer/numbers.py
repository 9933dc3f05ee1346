"""The few numbers that size a step: arrays with no axes, or Python's own floats where values cost nothing to read."""

import math
import sys
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fta._arrays import Array, Namespace
from fta._arrays.namespace import QuietNamespace
from fta._rules import Rule, StepRule, at_most_largest

_History = TypeVar("_History", bound=NamedTuple)


class _Floats(QuietNamespace):
    """Python's floats. A step has a hundred operations on numbers, which as tensors would take most of its time."""

    values_are_readable = True
    abs, minimum, maximum, known_to_hold = abs, min, max, bool  # type: ignore[assignment]

    def __init__(self, largest: float) -> None:
        super().__init__("Python", math)
        self.largest = largest
        """The largest number of the dtype in which results will be kept."""

    def isfinite(self, x: float) -> bool:
        return abs(x) <= self.largest

    def where(self, condition: bool, a: float, b: float) -> float:
        return a if condition else b

    def clip(self, x: float, low: float, high: float) -> float:
        return low if x < low else high if x > high else x

    def like(self, value: Any, other: float) -> float:
        return float(value)

    def zeros_like(self, x: float) -> float:
        return 0.0

    def is_double(self, x: float) -> bool:
        return self.largest == sys.float_info.max


SINGLES, DOUBLES = _Floats(float(np.finfo(np.float32).max)), _Floats(sys.float_info.max)


def one_number(xp: Namespace, name: str, value: Any, like: Array, advice: str = "Pass its mean.") -> Array:
    shape = () if type(value) is float else tuple(value.shape) if hasattr(value, "shape") else np.shape(value)
    if not shape:
        return xp.like(value, like)
    if any(size != 1 for size in shape):
        raise ValueError(f"{name} must be one number, but has shape {shape}. {advice}")
    return one_number(xp, name, value[0], like)


def running_mean(xp: Namespace, mean: Array, value: Array, count: Array, window: float) -> Array:
    """The mean with `value` as its `count`-th. After `window` values it begins to forget the oldest."""
    return mean + (value - mean) / xp.minimum(count, xp.like(window, count))


def ratio(xp: Namespace, above: Array, below: Array) -> Array:
    """above / below, which is never inf, and is 0 unless `below` is positive."""
    return at_most_largest(xp, above / xp.where(below > 0, below, xp.like(math.inf, below)))


def history_if(xp: Namespace, accepted: Array, after: _History, otherwise: _History) -> _History:
    """One of two named tuples of numbers."""
    if xp.known_to_hold(accepted):
        return after
    return after._make(xp.where(accepted, new, old) for new, old in zip(after, otherwise, strict=True))


def step_size(xp: Namespace, rule: StepRule, a: Array, q: Array) -> Array:
    """rule(a, q). A built-in rule is spared the checks of its public call."""
    a = at_most_largest(xp, a)
    return rule.size(xp, a, q) if isinstance(rule, Rule) else xp.like(rule(a, q), q)
