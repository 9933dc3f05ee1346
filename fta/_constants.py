"""Everything that evaluating a tiling needs in one dtype, built on the host when the tiling is made."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fta._breakpoints import Geometry, breakpoints, round_once
from fta._cells import Cells
from fta._namespaces import Array

_TABLE_LIMIT = 2_000_000  # Entries in one table. A table of every cell and tile grows as the square of the tiles.
_ROW_LIMIT = 250_000  # Past the caches, reading whole rows is slower than writing windows.


class Constants:
    """Named NumPy arrays, and the facts that choose between them.

    With per-unit settings, per-tile arrays have a unit axis, and the units' cells follow each other in one table.

    ==================  =================  =============================================================
    array               shape              holds
    ==================  =================  =============================================================
    tiles               (9, [units,] k)    the `Breakpoints`, then the size below which an input is zero
    edges               ([units,] k + 1)   the tiles' edges
    grid                (3, [units])       the buckets' low, high and scale
    grid_start          (units,)           each unit's first bucket
    earliest            (buckets,)         each bucket's earliest cell
    ends                (cells,)           the threshold that ends each cell
    thresholds          (cells - 1,)       `ends` without the last, for a search; shared settings only
    first               (cells,)           the first tile of each cell's window
    window_slope, ...   (window, cells)    the lines of each cell's window, if `has_windows`
    row_slope, ...      (cells, k)         the lines of all tiles, if `has_rows`
    ramp_tile, _slope   (ramps, cells)     each cell's sloped tiles, then others as padding, if `has_ramps`
    fine_grid, _cell    (3,), (buckets,)   finer buckets, and the cell of each, or -1 for several; likewise
    ==================  =================  =============================================================
    """

    INDEX_ARRAYS = ("grid_start", "earliest", "first")

    def __init__(self, units: Sequence[Geometry], dtype: type[np.floating], *, per_unit: bool) -> None:
        distinct = {unit: Cells(breakpoints(unit, dtype)) for unit in dict.fromkeys(units)}
        cells = [distinct[unit] for unit in units]
        tiles, ramp = units[0].tiles, units[0].ramp
        self.per_unit = per_unit
        self.unit_slopes = ramp == "paper"
        self.window = max(unit.most_active for unit in cells)
        self.on_device: dict[Any, Array] = {}

        # A continuous ramp's slope is 1 / eta, which must not take a small input down to a subnormal output.
        zero_below = [np.finfo(dtype).tiny * (1 if self.unit_slopes else max(1, 2 * float(u.eta))) for u in units]
        per_tile = [[*unit.tiles, np.full(tiles, below, dtype)] for unit, below in zip(cells, zero_below, strict=True)]
        grids, earliest, latest = zip(*(unit.buckets(per_tile=2) for unit in cells), strict=True)
        cell_starts = np.cumsum([0, *(len(unit.ends) for unit in cells)])
        edges = {unit: round_once(unit.low, unit.width, tiles + 1, dtype) for unit in distinct}
        self.steps = int(np.max(np.concatenate(latest) - np.concatenate(earliest)))
        self.arrays: dict[str, Array] = {
            "tiles": np.stack(per_tile, axis=1) if per_unit else np.array(per_tile[0]),
            "edges": np.stack([edges[unit] for unit in units]) if per_unit else edges[units[0]],
            "grid": np.stack(grids, axis=1) if per_unit else grids[0],
            "grid_start": np.cumsum([0, *map(len, earliest[:-1])]),
            "earliest": np.concatenate([first + start for first, start in zip(earliest, cell_starts, strict=False)]),
            "ends": np.concatenate([unit.ends for unit in cells]),
            "thresholds": cells[0].ends[:-1],
            "first": np.concatenate([unit.first_tile(self.window) for unit in cells]),
        }
        # An input's own size shows in an output only where a ramp is anchored at zero.
        self.shows_subnormals = any(_anchored_at_zero(unit) for unit in distinct.values())
        self.has_windows = bool(cell_starts[-1] * self.window <= _TABLE_LIMIT)
        self.has_rows = bool(cell_starts[-1] * tiles <= _ROW_LIMIT)
        if self.has_windows:
            for name, table in self._lines(cells, self.window).items():
                self.arrays[f"window_{name}"] = np.ascontiguousarray(table.T)
        if self.has_rows:
            for name, table in self._lines(cells, tiles).items():
                self.arrays[f"row_{name}"] = table

        self.has_ramps = self.has_rows and self.unit_slopes and not (per_unit or self.shows_subnormals)
        if self.has_ramps:
            self.arrays |= _ramp_tables(cells[0], self.arrays["row_slope"])
        if sys.modules.get("torch") is not None:
            from fta._namespaces.torch import TORCH

            TORCH.prepare(self)

    def _lines(self, cells: Sequence[Cells], window: int) -> dict[str, Array]:
        lines = [unit.lines(window, unit_slopes=self.unit_slopes) for unit in cells]
        return {name: np.concatenate([unit[name] for unit in lines]) for name in lines[0]}


def _ramp_tables(unit: Cells, slopes: Array) -> dict[str, Array]:
    ramps = np.argsort(slopes == 0, axis=1, kind="stable")[:, : max(1, np.count_nonzero(slopes, axis=1).max())]
    grid, earliest, latest = unit.buckets(per_tile=128)
    return {
        "ramp_tile": np.ascontiguousarray(ramps.T),
        "ramp_slope": np.ascontiguousarray(np.take_along_axis(slopes, ramps, axis=1).T),
        "fine_grid": grid,
        "fine_cell": np.where(earliest == latest, earliest, -1),
    }


def _anchored_at_zero(unit: Cells) -> bool:
    tiles = unit.tiles
    reaches_zero = (tiles.start <= 0) & (tiles.past_end > 0)
    return bool(np.any(reaches_zero & ((tiles.rise_anchor == 0) | (tiles.fall_anchor == 0))))
