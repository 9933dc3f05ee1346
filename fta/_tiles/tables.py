"""Everything that evaluating a tiling needs in one dtype, built on the host when the tiling is made."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fta._arrays import Array, Constant, constant
from fta._tiles.aligned import Aligned, is_aligned
from fta._tiles.breakpoints import Geometry, round_once
from fta._tiles.cells import Cells
from fta._tiles.definition import Breakpoints, Line


class Limits(NamedTuple):
    """The most entries of a table of lines. It grows as the cells times the tiles that it covers."""

    rows: int
    windows: int


class Tables:
    """A tiling's constants.

    With per-unit settings, every unit is padded to the same number of cells, and their cells follow each other.

    Attributes
    ----------
    tiles, window : int
        The number of tiles, and the most that are active at once.
    breakpoints : (fields, [units,] tiles)
        The `Breakpoints` in one array, since a compiled graph pays for each input.
    edges : ([units,] tiles + 1)
    ends : (units or 1, cells of a unit)
        The threshold that ends each cell.
    grid : (3, units or 1)
        The low, high and scale of an even grid of buckets.
    first_bucket : (units or 1,)
        Where each unit's buckets start.
    earliest : (buckets,)
        The first of the `cells_per_bucket` cells that an input in this bucket can be in.
    first : (cells,)
        The first tile of each cell's window.
    windows : Line of (window, cells), or None if past the limit
        The lines of each cell's window. Its axis is first because a short last axis makes every operation slow.
    rows : Line of (cells, tiles), or None if past the limit
        Each cell's lines for all tiles.
    aligned : Aligned or None
        The same in a quicker form, if the tiling is aligned and all units share it.
    """

    def __init__(self, geometry: Sequence[Geometry], units: Sequence[Breakpoints], limits: Limits) -> None:
        distinct = {key: Cells(unit) for key, unit in {id(unit): unit for unit in units}.items()}
        cells = [distinct[id(unit)] for unit in units]
        most_cells, dtype = max(len(unit.ends) for unit in cells), units[0].left.dtype.type
        self.tiles, self.window = geometry[0].tiles, max(unit.most_active for unit in cells)
        self.per_unit = len(units) > 1

        def for_each_cell(values: Sequence[Array]) -> Array:
            return np.concatenate([each[np.minimum(np.arange(most_cells), len(each) - 1)] for each in values])

        def lines(window: int, limit: int, *, transposed: bool) -> Line | None:
            if len(units) * most_cells * window > limit:
                return None
            tables = map(for_each_cell, zip(*[unit.lines(window) for unit in cells], strict=True))
            return Line(*[constant(table.T if transposed else table) for table in tables])

        edges = {unit: round_once(unit.low, unit.width, self.tiles + 1, dtype) for unit in dict.fromkeys(geometry)}
        self.edges = constant(np.stack([edges[unit] for unit in geometry]) if self.per_unit else edges[geometry[0]])
        self.breakpoints = constant(np.stack(units, axis=1) if self.per_unit else np.stack(units[0]))
        self.ends = constant(for_each_cell([unit.ends for unit in cells]).reshape(len(units), most_cells))
        self.first = constant(for_each_cell([unit.first_tile(self.window) for unit in cells]))
        self._add_grid(cells, most_cells)
        self.windows = lines(self.window, limits.windows, transposed=True)
        self.rows = lines(self.tiles, limits.rows, transposed=False)
        aligned = self.rows and not self.per_unit and is_aligned(geometry[0], units[0])
        self.aligned = Aligned(geometry[0], units[0]) if aligned else None

    def _add_grid(self, cells: Sequence[Cells], most_cells: int) -> None:
        grids, earliest, latest = zip(*[unit.grid() for unit in cells], strict=True)
        self.cells_per_bucket = 1 + int(np.max(np.concatenate(latest) - np.concatenate(earliest)))
        self.grid = constant(np.stack(grids, axis=1))
        self.first_bucket = constant(np.cumsum([0, *map(len, earliest[:-1])]))
        in_range = [np.minimum(each, most_cells - self.cells_per_bucket) for each in earliest]
        self.earliest = constant(np.concatenate([each + unit * most_cells for unit, each in enumerate(in_range)]))

    def constants(self) -> Iterator[Constant]:
        """Those that torch.compile can need."""
        yield from (self.edges, self.breakpoints, self.ends, self.grid, self.first_bucket, self.earliest, self.first)
        yield from self.windows or ()
