"""A tiling whose thresholds are given, for reproducing a program that rounds its comparisons in its own way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta._tiles.breakpoints import at_least
from fta._tiles.definition import Breakpoints
from fta._tiles.tiling import PerUnit, Tiling


@dataclass(frozen=True, init=False, repr=False)
class MovedTiling(Tiling):
    """A `Tiling` with the same lines, but other points at which an input passes from one to the next.

    `thresholds` has shape ([units,] 4, tiles): the least float32 input that has passed each tile's `start`, `left`,
    `past_right` and `past_end`. They serve in every dtype.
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
        given = np.asarray(thresholds, np.float32)
        units = given.reshape(-1, 4, tiles)
        if not (np.isfinite(units).all() and (np.diff(units, axis=1) >= 0).all() and (np.diff(units) >= 0).all()):
            raise ValueError("thresholds must be finite, and rise both within a tile and from each tile to the next.")
        vars(self)["thresholds"] = tuple(tuple(map(tuple, unit)) for unit in units.tolist())
        super().__init__(low, high, tiles, eta, ramp=ramp)

    def _breakpoints(self, dtype: type[np.floating]) -> list[Breakpoints]:
        pairs = zip(self.thresholds, super()._breakpoints(dtype), strict=True)
        return [Breakpoints._make([*at_least(np.array(moved, dtype)), *unit[4:]]) for moved, unit in pairs]

    def __reduce__(self) -> tuple[Any, ...]:
        make, arguments, state = super().__reduce__()
        return make, arguments, (*state, self.thresholds)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        MovedTiling.__init__(self, *state[:4], ramp=state[4], thresholds=state[5])
