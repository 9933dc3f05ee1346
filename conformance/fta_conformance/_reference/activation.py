"""FTA in rational arithmetic, one input and one tile at a time."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from fta_conformance._reference.floats import Format


@dataclass(frozen=True)
class Setting:
    """A tiling in exact numbers."""

    low: Fraction
    high: Fraction
    tiles: int
    eta: Fraction
    ramp: str = "paper"

    @property
    def width(self) -> Fraction:
        return (self.high - self.low) / self.tiles

    @property
    def arguments(self) -> tuple[float, float, int, float]:
        """What a caller would type."""
        return float(self.low), float(self.high), self.tiles, float(self.eta)

    def __str__(self) -> str:
        ramp = "" if self.ramp == "paper" else f", ramp={self.ramp!r}"
        return "low={!r}, high={!r}, tiles={}, eta={!r}".format(*self.arguments) + ramp


def setting(low: float | str, high: float | str, tiles: int, eta: float | str, ramp: str = "paper") -> Setting:
    """Numbers are read as the decimals that they print as, and text may be a ratio such as "2/49"."""
    return Setting(Fraction(str(low)), Fraction(str(high)), tiles, Fraction(str(eta)), ramp)


@cache
def shifted_edges(tiling: Setting, shift: Fraction, dtype: Format) -> list[float]:
    """Each tile's left edge plus `shift`, rounded once."""
    first, width = tiling.low + shift, tiling.width
    return [dtype.compute.nearest(first + j * width) for j in range(tiling.tiles)]


def breakpoints(tiling: Setting, dtype: Format) -> list[list[float]]:
    """L - eta, L, R and R + eta, each for every tile."""
    shifts = -tiling.eta, Fraction(0), tiling.width, tiling.width + tiling.eta
    return [shifted_edges(tiling, shift, dtype) for shift in shifts]


def _ramp(z: float, anchor: float, slope: float, work: Format) -> tuple[float, float]:
    distance = work.nearest(Fraction(z) - Fraction(anchor))
    return work.nearest(distance * slope + 0 if abs(slope) == 1 else Fraction(distance) * Fraction(slope)), slope


@cache
def _slope(foot: float, top: float, work: Format) -> float:
    return work.nearest(1 / Fraction(work.nearest(Fraction(top) - Fraction(foot))))


def activation(z: Any, tiling: Setting, dtype: Format) -> tuple[Any, Any]:
    """The outputs and their slopes, each with shape (*z.shape, tiles)."""
    work = dtype.compute
    starts, lefts, rights, ends = breakpoints(tiling, dtype)
    paper = tiling.ramp == "paper"
    rise_from = shifted_edges(tiling, Fraction(-1), dtype) if paper else starts
    fall_to = shifted_edges(tiling, tiling.width + 1, dtype) if paper else ends
    zero_below = work.nearest(work.tiny * (1 if paper else max(1.0, 2 * float(tiling.eta))))
    values, slopes = np.zeros((2, np.size(z), tiling.tiles), work.name)
    for i, given in enumerate(np.ravel(z).tolist()):
        if math.isnan(given):
            values[i] = math.nan
            continue
        place = given if abs(given) >= work.tiny else 0.0
        x = given if abs(given) >= zero_below else 0.0
        for j in range(bisect_left(ends, place), bisect_right(starts, place)):
            if place < lefts[j]:
                line = _ramp(x, rise_from[j], 1.0 if paper else _slope(starts[j], lefts[j], work), work)
            elif place > rights[j]:
                line = _ramp(x, fall_to[j], -1.0 if paper else _slope(ends[j], rights[j], work), work)
            else:
                line = 1.0, 0.0
            values[i, j], slopes[i, j] = map(dtype.nearest, line)
    shape = (*np.shape(z), tiling.tiles)
    return values.reshape(shape), slopes.reshape(shape)
