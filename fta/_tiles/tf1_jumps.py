"""A tiling whose thresholds are given, for reproducing a program that rounds its comparisons in its own way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta._arrays import Array
from fta._tiles.breakpoints import LARGEST, at_least
from fta._tiles.definition import Breakpoints
from fta._tiles.tiling import PerUnit, Tiling


@dataclass(frozen=True, init=False, repr=False)
class MovedTiling(Tiling):
    """A `Tiling` with the same lines, but other points at which an input passes from one to the next.

    `thresholds` has shape ([units,] 4, tiles): the least float32 input that has passed each tile's `start`, `left`,
    `past_right` and `past_end`. A float64 input is on the side of the float32 that it rounds to.
    """

    thresholds: Any

    def __init__(
        self,
        low: PerUnit,
        high: PerUnit,
        tiles: int,
        eta: PerUnit | None = None,
        *,
        ramp: str = "paper",
        thresholds: Any,
    ) -> None:
        units = np.array(thresholds, np.float32, ndmin=3)
        if units.shape[1:] != (4, tiles):
            raise ValueError(f"thresholds must have shape ([units,] 4, {tiles}), but has shape {np.shape(thresholds)}.")
        if not (np.all(np.abs(units) <= 2 * LARGEST) and all(np.all(np.diff(units, axis=i) >= 0) for i in (1, 2))):
            raise ValueError("thresholds must be finite, and rise both within a tile and from each tile to the next.")
        vars(self)["thresholds"] = tuple(tuple(map(tuple, unit)) for unit in units.tolist())
        super().__init__(low, high, tiles, eta, ramp=ramp)

    def _breakpoints(self, dtype: type[np.floating]) -> list[Breakpoints]:
        if len(self.thresholds) != len(self._geometry):
            raise ValueError(f"thresholds are for {len(self.thresholds)} units, but the bounds for {self._units or 1}.")
        units = list(zip(self._geometry, self.thresholds, strict=True))
        distinct = {}  # Equal units share one object, so that their cells are worked out once.
        for unit, exact in dict(zip(units, super()._breakpoints(dtype), strict=True)).items():
            moved = at_least(np.array(unit[1], np.float32))
            distinct[unit] = Breakpoints._make([*(moved if dtype is np.float32 else _in_double(moved)), *exact[4:]])
        return [distinct[unit] for unit in units]

    def __repr__(self) -> str:
        return f"Moved{super().__repr__().removesuffix(')')}, thresholds=...)"

    def __reduce__(self) -> tuple[Any, ...]:
        make, arguments, state = super().__reduce__()
        return make, arguments, (*state, self.thresholds)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        MovedTiling.__init__(self, *state[:4], ramp=state[4], thresholds=state[5])


def _in_double(thresholds: Array) -> Array:
    """The least float64 that rounds to each float32."""
    with np.errstate(under="ignore"):
        midway = (np.nextafter(thresholds, np.float32(-np.inf)).astype(np.float64) + thresholds) / 2
        return np.where(midway.astype(np.float32) == thresholds, midway, np.nextafter(midway, np.inf))
