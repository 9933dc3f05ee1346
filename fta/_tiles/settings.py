"""Reading a tiling's settings as the exact numbers that their author meant."""

import math
import numbers
from collections.abc import Iterable, Sized
from decimal import Decimal
from fractions import Fraction
from itertools import islice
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


def _per_unit_items(value: Any) -> Any:
    """The items of a per-unit setting, unread but with a length, or None if it is meant as one number."""
    if isinstance(value, str | bytes | dict | set) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return None
    return value if isinstance(value, Sized) else list(islice(value, MAX_UNIT_TILES + 1))


def _count_units(tiles: int, lengths: dict[str, int]) -> int | None:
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


def read_units(tiles: int, given: dict[str, Any]) -> tuple[int | None, dict[str, Number | list[Number]]]:
    """How many units the settings describe, or None if all are shared, and each as one number or one per unit.

    Reading a number takes microseconds, so the units are counted first.
    """
    given = {name: np.asarray(value) if hasattr(value, "__array__") else value for name, value in given.items()}
    per_unit = {name: items for name, value in given.items() if (items := _per_unit_items(value)) is not None}
    for name, items in per_unit.items():
        if not len(items):
            raise ValueError(f"{name} must hold one number per unit, but got {name}={given[name]!r}.")
    units = _count_units(tiles, {name: len(items) for name, items in per_unit.items()})
    return units, {
        name: [read_decimal(f"{name}[{unit}]", item) for unit, item in enumerate(per_unit[name])]
        if name in per_unit
        else read_decimal(name, value)
        for name, value in given.items()
    }


def read_per_unit(name: str, value: Any) -> Number | list[Number]:
    """One number, or a flat sequence with one number per unit."""
    return read_units(1, {name: value})[1][name]


def read_tiles(tiles: Any) -> int:
    return read_count("tiles", tiles, 1, MAX_TILES)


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
