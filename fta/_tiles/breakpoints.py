"""A tiling's breakpoints: worked out exactly from each tile's index, then rounded once."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fta._arrays import Array
from fta._tiles.definition import Breakpoints

LARGEST = 1e37
"""The largest size of a breakpoint. It is a tenth of the definition's `BEYOND`."""
_SMALLEST = 2.0**-100  # Any other input is then a normal number away, which no backend flushes to zero.


class Geometry(NamedTuple):
    """One unit's tiling in exact numbers."""

    low: Fraction
    width: Fraction
    tiles: int
    eta: Fraction
    ramp: str


def round_once(first: Fraction, step: Fraction, count: int, dtype: type[np.floating]) -> Array:
    """The nearest numbers of `dtype` to first, first + step, ..."""
    denominator = math.lcm(first.denominator, step.denominator)
    start, stride = int(first * denominator), int(step * denominator)
    doubles = np.array([(start + stride * j) / denominator for j in range(count)])
    if dtype is np.float32:
        # A double that lies midway between two float32s would be rounded twice. Move it towards the exact value.
        for j in np.flatnonzero(doubles.view(np.uint64) % 2**29 == 2**28).tolist():
            excess = first + step * j - Fraction(doubles[j])
            if excess:
                doubles[j] = math.nextafter(doubles[j], math.inf if excess > 0 else -math.inf)
    return doubles.astype(dtype)


def at_least(points: Array) -> Array:
    """The thresholds that an input has passed when it is at or above these points."""
    # Subnormal inputs count as 0. A backend that flushes them flushes this threshold too, with the same outcome.
    largest_subnormal = np.nextafter(np.finfo(points.dtype).tiny, points.dtype.type(0))
    return np.where(points == 0, -largest_subnormal, points)


def _above(points: Array) -> Array:
    """The thresholds that an input has passed when it is strictly above these points."""
    with np.errstate(under="ignore"):
        return np.where(points == 0, np.finfo(points.dtype).tiny, np.nextafter(points, points.dtype.type(np.inf)))


def _reciprocal(widths: Array) -> Array:
    # Rounding to nearest never takes width * (1 / width) above 1, so no output exceeds 1.
    return np.divide(1, widths, out=np.zeros_like(widths), where=widths > 0)


def _check_range(geometry: Geometry) -> None:
    low, width, tiles, eta, ramp = geometry
    described = f"low={float(low)!r}, high={float(low + tiles * width)!r}, tiles={tiles}, eta={float(eta)!r}"
    if max(abs(low), abs(low + tiles * width)) + eta > Fraction(repr(LARGEST)):
        raise ValueError(f"With {described}, the ramps reach past ±{LARGEST:g}, the limit for float32.")
    smallest = _SMALLEST * max(1.0, float(eta))
    shifts: tuple[Fraction | int, ...] = (0, -eta, eta, -1, 1) if ramp == "paper" else (0, -eta, eta)
    for shift in shifts:
        nearest = min(max(round(-(low + shift) / width), 0), tiles)
        if 0 < abs(low + shift + nearest * width) < smallest or width < _SMALLEST:
            raise ValueError(
                f"With {described}, a breakpoint is within {smallest:.1e} of zero without being zero, "
                "which is past the limit for float32. Rescale the inputs and the bounds."
            )
    if not np.all(np.diff(round_once(low, width, tiles + 1, np.float32)) > 0):
        raise ValueError(
            f"With {described}, tiles are {float(width):.3g} wide, and float32 cannot tell their edges apart. "
            "The limit is about 1e-7 of the bounds' size: use fewer tiles, or bounds nearer to zero."
        )


def breakpoints(geometry: Geometry, dtype: type[np.floating]) -> Breakpoints:
    """One unit's constants in `dtype`. A tiling that float32 cannot hold is refused."""
    if dtype is np.float32:
        _check_range(geometry)
    low, width, tiles, eta, ramp = geometry

    def shifted(by: Fraction | int) -> Array:
        return round_once(low + by, width, tiles, dtype)

    start, left, right, end = shifted(-eta), shifted(0), shifted(width), shifted(width + eta)
    if ramp == "paper":
        ramps = shifted(-1), shifted(width + 1), np.ones(tiles, dtype), -np.ones(tiles, dtype)
    else:
        ramps = start, end, _reciprocal(left - start), -_reciprocal(end - right)
    # A continuous ramp's slope is about 1 / eta, which must not take a small input down to a subnormal output.
    zero_below = np.full(tiles, np.finfo(dtype).tiny * (1 if ramp == "paper" else max(1, 2 * float(eta))), dtype)
    return Breakpoints(at_least(start), at_least(left), _above(right), _above(end), *ramps, zero_below)
