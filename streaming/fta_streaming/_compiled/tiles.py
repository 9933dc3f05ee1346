"""What the loops share: `fta.active_tiles` over the core's own tables."""

from functools import lru_cache
from typing import Any

import numpy as np

import fta
from fta._arrays.numba import unsigned
from fta._linear.kernels.shared import inner
from fta._tiles import double_tables
from fta_streaming._inputs import Floats, Indices

TILE, ANCHOR, SLOPE, OFFSET = range(4)
_MOST_LINES = 2**22


@lru_cache(maxsize=8)
def joined_tables(tilings: tuple[fta.Tiling, ...]) -> tuple[Indices, Floats, Floats] | None:
    """The tilings' tables, one after another, or None if they are too large.

    Returns
    -------
    layout : (tilings, 3)
        Each tiling's first cell, its cells for one unit, and the cells from one unit's to the next's.
    ends : (cells,)
        The threshold that ends each cell.
    lines : (cells, window, 4)
        For each tile of a cell's window, its number among a unit's tiles, and its line. Padding is 0.
    """
    tables = [double_tables(tiling) for tiling in tilings]
    ends, window = np.concatenate([each.ends.host.ravel() for each in tables]), max(each.window for each in tables)
    if len(ends) * window > _MOST_LINES:
        return None
    layout, lines, cell, tile = [], np.zeros((len(ends), window, 4)), 0, 0
    for each in tables:
        if each.windows is None:
            return None
        units, count = each.ends.host.shape
        tiles = tile + each.first.host[:, None] + np.arange(each.window)
        lines[cell : cell + units * count, : each.window] = np.dstack([tiles, *[t.host.T for t in each.windows]])
        layout.append((cell, count, count * (units > 1)))
        cell, tile = cell + units * count, tile + each.tiles
    return np.array(layout, np.intp), ends, lines


class Scratch:
    """Rows of numbers and of indices for a loop to work in."""

    def __init__(self, rows: int) -> None:
        self._arrays = np.empty((rows, 0)), np.empty((rows, 0), np.intp)

    def of(self, length: int) -> tuple[Floats, Indices]:
        arrays = self._arrays
        if arrays[0].shape[1] < length:
            shape = len(arrays[0]), 2 * length
            arrays = self._arrays = np.empty(shape), np.empty(shape, np.intp)
        return arrays


@inner
def add_active_tiles(
    z: Any, starts: Any, layout: Any, ends: Any, lines: Any, cells: Any, at: Any, values: Any, count: int
) -> int:
    """Append the outputs that are not 0 to the first `count` of `at` and `values`, and return the new count.

    `starts` has each unit's first feature, and `cells` gets its cell in the last tiling.
    """
    for tiling in range(len(layout)):
        size = layout[tiling, 1]
        for unit in range(len(z)):
            cells[unit] = layout[tiling, 0] + unit * layout[tiling, 2]
        while size > 1:  # All the units take each step of a binary search together, so that none waits.
            half = size >> 1
            for unit in range(len(z)):
                cells[unit] += half * (z[unit] >= ends[unsigned(cells[unit] + half - 1)])
            size -= half
        for unit in range(len(z)):
            cell, x = unsigned(cells[unit]), z[unit]
            first = starts[unit] + int(lines[cell, 0, TILE])
            for i in range(lines.shape[1]):
                value = (x - lines[cell, i, ANCHOR]) * lines[cell, i, SLOPE] + lines[cell, i, OFFSET]
                at[unsigned(count)], values[unsigned(count)] = first + i, value
                count += value != 0
    return count
