"""Checks of a caller's plain numbers and choices. Each error names the argument and its value."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

NUMBERS = (float, int, np.floating, np.integer)


class WrongType(TypeError, ValueError):
    """An argument of the wrong type. Programs catch it as either error."""


def check_range(name: str, value: Any, low: float = 0, high: float = math.inf) -> None:
    """Refuse a number that is NaN or outside [low, high]. An array passes, since its values may not be readable."""
    if isinstance(value, NUMBERS) and not low <= value <= high:
        limits = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be {limits}, but got {name}={value}.")


def read_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    if type(value) is not float:
        if isinstance(value, np.ndarray) and not value.shape:
            value = value.item()
        if not isinstance(value, numbers.Real | np.bool_):
            raise WrongType(f"{name} must be a number, but got {name}={value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, but got {name}={value}.")
    check_range(name, value if isinstance(value, int) else float(value), low, high)
    return float(value)


def read_count(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """An integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise WrongType(f"{name} must be an integer, but got {name}={value!r}.")
    if high < math.inf and not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to the limit of {high:,}, but got {name}={value}.")
    check_range(name, int(value), low)
    return int(value)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but got {name}={value!r}.")
