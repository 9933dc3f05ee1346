"""The tilings and inputs that FTA is checked on, with their exact answers."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fta_conformance._reference.activation import Setting, activation, breakpoints, setting
from fta_conformance._reference.floats import FLOAT16, Format

UNITS, _ROWS, _MOST_TILES = 8, 72, 128

PLAIN = (
    setting(-1, 1, 4, 0.25),
    setting(-20, 20, 20, 2),
    setting(0, 1, 4, 0),
    setting(-1, 1, 20, 0.1),
    setting(-1, 5, 12, 0.25),
    setting(-2, 2, 16, 0.8),
    setting(-1, 1, 49, "2/49"),
    setting(-0.3, 0.7, 10, 0),
    setting(-1, 1, 40, 0.025),
    setting(0, 5, 100, 0.225),
)
"""Tilings that people use. The first three are exact in binary, so that no rounding blurs a fault's cause."""

HARD = (
    setting(-0.7, 1.3, 20, 0.3, "continuous"),
    setting(-20, 20, 400, 0.1),
    setting(1, 21, 20, 1),  # Its first ramp starts at zero, so a subnormal input could show.
    setting(-20, 20, 20, 4, "continuous"),
    setting(-1, 1, 12, "2/12"),
    setting(-1, 1, 7, 0, "continuous"),
    setting(0, 1, 1, 0.5),
    setting(1000, 1001, 30, 0.05),
    setting("-1e-6", "1e-6", 20, "1e-7", "continuous"),
    setting("-3e30", "1e30", 9, "1e29"),
    setting(-1, 1, 10, 25),
    setting(-1, 1, 20, "1e-9", "continuous"),
    setting(-1, 1, 5000, 0.0203),  # Too large for the library's lookup table.
    setting(-50, 50, 10_000, 0.015, "continuous"),
)

ALIGNED = (
    setting(-16, 16, 8, 4, "continuous"),  # Dividing a tiny input by this width underflows.
    setting(-3, 3, 12, 0.5, "continuous"),  # Dividing a huge input by this one overflows.
    setting(-4, 4, 8, 1, "continuous"),
)
"""The width and eta are one power of two, so that an implementation can find the tiles by arithmetic."""


@dataclass(frozen=True, eq=False)
class Probe:
    """Inputs of shape (rows, units), with outputs and slopes of shape (rows, units, tiles)."""

    setting: Setting
    dtype: Format
    z: Any
    values: Any
    slopes: Any

    def __str__(self) -> str:
        return f"{self.setting}, in {self.dtype.name}"

    @cached_property
    def allowance(self) -> float:
        """What rounding can do to equation 4, typed as it stands."""
        tiling = self.setting
        return 32 * self.dtype.compute.eps * float(max(abs(tiling.low), abs(tiling.high)) + tiling.eta + 1)

    @cached_property
    def steepness(self) -> float:
        """By how much a ramp magnifies an error in its input. It magnifies an error in its own slope as much again."""
        eta = self.setting.eta
        return float(1 / eta) if self.setting.ramp == "continuous" and 0 < eta < 1 else 1.0

    @cached_property
    def gap(self) -> Any:
        """Each input's distance from the nearest breakpoint."""
        points = np.unique([-np.inf, np.inf, *np.ravel(breakpoints(self.setting, self.dtype))])
        after = np.clip(np.searchsorted(points, self.z), 1, len(points) - 1)
        return np.minimum(points[after] - self.z, self.z - points[after - 1])

    def part(self, rows: Any, units: Any = slice(None)) -> "Probe":
        z, values, slopes = (each[rows][:, units] for each in (self.z, self.values, self.slopes))
        return replace(self, z=z, values=values, slopes=slopes)

    def repeated(self, outputs: int) -> "Probe":
        """The same rows again and again, up to this many outputs."""
        return self.part(np.arange(outputs // self.values[0].size + 1) % len(self.z))


def generator(*seed: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(seed).encode()))


def probe_at(z: Any, tiling: Setting, dtype: Format) -> Probe:
    z = np.asarray(z, dtype.compute.name)
    return Probe(tiling, dtype, z, *activation(z, tiling, dtype))


def inputs(tiling: Setting, dtype: Format) -> Any:
    """The breakpoints, one ulp either side, numbers around zero, and seeded random ones, shuffled into rows.

    Past 128 tiles, the breakpoints are those of both end tiles and of a sample of the others.
    """
    random, tiles = generator(str(tiling), dtype.name), tiling.tiles
    chosen = np.arange(tiles) if tiles <= _MOST_TILES else [0, tiles // 2, tiles - 1, *random.integers(tiles, size=8)]
    points = {dtype.nearest(point) for point in np.array(breakpoints(tiling, dtype))[:, chosen].ravel().tolist()}
    tiny = dtype.compute.tiny
    points |= {dtype.nearest(point) for point in (0.0, tiny, -tiny, 3 * tiny, -9 * tiny)}
    special = [each for point in sorted(points) for each in dtype.neighbours(point) if abs(each) <= dtype.largest]
    block = UNITS * (_ROWS if tiles < 1000 else 1)  # Equal shapes share compiled code.
    count = -(-(len(special) + 64) // block) * block - len(special) - 1
    margin = float(tiling.eta + tiling.width)
    low, high = np.clip([float(tiling.low) - margin, float(tiling.high) + margin], -dtype.largest, dtype.largest)
    # Half are short decimals, which make a failure easier to read.
    drawn = [float(f"{x:.2g}") if i % 2 else x for i, x in enumerate(random.uniform(low, high, count).tolist())]
    z = np.clip([*special, -0.0, *map(dtype.nearest, drawn)], -dtype.largest, dtype.largest)
    return random.permutation(z).reshape(-1, UNITS).astype(dtype.compute.name)


@lru_cache(maxsize=64)
def probe(tiling: Setting, dtype: Format) -> Probe:
    return probe_at(inputs(tiling, dtype), tiling, dtype)


@lru_cache(maxsize=16)
def special_probe(tiling: Setting, dtype: Format) -> Probe:
    """As `probe`, with NaN, infinities and the largest numbers among the others."""
    z = inputs(tiling, dtype)
    z[[1, 2, 3, 4, 5], [0, 3, 7, 1, 2]] = np.nan, np.inf, -np.inf, dtype.largest, -dtype.largest
    return probe_at(z, tiling, dtype)


@lru_cache(maxsize=8)
def every_half_value(tiling: Setting, dtype: Format) -> Probe:
    bits = np.arange(2**16, dtype=np.uint32)
    z = bits.astype(np.uint16).view(np.float16) if dtype == FLOAT16 else (bits << 16).view(np.float32)
    return probe_at(np.where(np.isnan(z), np.nan, z).reshape(-1, UNITS), tiling, dtype)
