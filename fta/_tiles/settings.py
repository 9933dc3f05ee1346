"""Reading a tiling's settings as the exact numbers that their author meant."""

import math
import numbers
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fta._plumbing.arguments import read_count

MAX_TILES = 100_000
MAX_UNIT_TILES = 1_000_000
_DOUBLE_EPS = Fraction(1, 2**52)


class Number(NamedTuple):
    """The decimal that was typed, and the relative precision of the type that it came in."""

    value: Fraction
    eps: Fraction


def read_decimal(name: str, value: Any) -> Number:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        raise TypeError(f"{name} must be a number, but got {name}={value!r}.")
    size: Any = abs(float(value) if isinstance(value, Decimal | np.generic) else value)
    if not size < 1e308:
        raise ValueError(f"{name} must be finite, but got {name}={value!r}.")
    if isinstance(value, np.float32 | np.float16):
        return Number(Fraction(str(value)), Fraction(float(np.finfo(value.dtype).eps)))
    return Number(Fraction(repr(float(value))), _DOUBLE_EPS)


def read_per_unit(name: str, value: Any) -> Number | list[Number]:
    """One number, or a flat sequence with one number per unit."""
    if hasattr(value, "__array__"):
        value = np.asarray(value)
    if isinstance(value, str | bytes | dict | set) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return read_decimal(name, value)
    items = list(value)
    if not items:
        raise ValueError(f"{name} must hold one number per unit, but got {name}={value!r}.")
    return [read_decimal(f"{name}[{unit}]", item) for unit, item in enumerate(items)]


def read_tiles(tiles: Any) -> int:
    return read_count("tiles", tiles, 1, MAX_TILES)


def count_units(tiles: int, **settings: Number | list[Number] | None) -> int | None:
    """How many units the per-unit settings describe, or None if all are shared."""
    lengths = {name: len(value) for name, value in settings.items() if isinstance(value, list)}
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Per-unit settings must have one length, but {found} numbers.")
    units = next(iter(lengths.values()), None)
    if units is not None and units * tiles > MAX_UNIT_TILES:
        raise ValueError(
            f"Per-unit settings for {units} units with tiles={tiles} are past the limit of {MAX_UNIT_TILES:,} tiles "
            "in all. Share the bounds between units, or use fewer tiles."
        )
    return units


def span(low: Number, high: Number, where: str = "") -> Fraction:
    if low.value >= high.value:
        raise ValueError(
            f"low must be below high, but got low{where}={float(low.value)!r} and high{where}={float(high.value)!r}."
        )
    return high.value - low.value


def snap(ratio: Fraction, *sources: Number, amplification: Fraction = Fraction(1)) -> Fraction:
    """The nearest integer, if `ratio` misses it by no more than a few roundings of the numbers that it came from."""
    nearest = round(ratio)
    allowance = 4 * amplification * max(source.eps for source in sources) * nearest
    return Fraction(nearest) if abs(ratio - nearest) <= min(allowance, Fraction(1, 100)) else ratio


def snap_to_range(ratio: Fraction, number: Number, low: Number, high: Number) -> Fraction:
    """`snap` for a ratio of `number` and high - low. Subtracting close bounds amplifies their rounding."""
    cancellation = max(abs(low.value), abs(high.value)) / (high.value - low.value)
    return snap(ratio, number, amplification=max(Fraction(1), cancellation * _DOUBLE_EPS / number.eps))


def tiles_for_width(low: Number, high: Number, width: Number) -> Fraction:
    """How many tiles of this width the range holds, which may be no whole number."""
    if width.value <= 0:
        raise ValueError(f"width must be above 0, but got width={float(width.value)!r}.")
    tiles = snap_to_range(span(low, high) / width.value, width, low, high)
    if math.ceil(tiles) > MAX_TILES:
        raise ValueError(f"width={float(width.value)!r} needs more tiles than the limit of {MAX_TILES:,}.")
    return tiles
