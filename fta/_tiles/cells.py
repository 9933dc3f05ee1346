"""One unit's cells: the stretches between its thresholds, within which every output is one straight line."""

import numpy as np

from fta._arrays import NUMPY, Array
from fta._tiles.definition import BEYOND, Breakpoints, Line, line_at


class Cells:
    """Cell c holds the inputs that have passed exactly c thresholds. Its window is the tiles that can be active."""

    def __init__(self, tiles: Breakpoints) -> None:
        self._tiles = tiles
        thresholds = [tiles.start, tiles.left, tiles.past_right, tiles.past_end]
        zero_below = tiles.zero_below[:1]
        if np.any(_through_origin(line_at(NUMPY, zero_below * 0, tiles))):  # Inputs that count as 0 get their own cell.
            with np.errstate(under="ignore"):
                thresholds += [np.nextafter(-zero_below, 0 * zero_below), zero_below]
        self.ends = np.append(np.unique(np.concatenate(thresholds)), zero_below * np.inf)
        """The threshold that ends each cell."""
        self._least_input = np.insert(self.ends[:-1], 0, -BEYOND)
        self._tiles_behind = np.searchsorted(tiles.past_end, self._least_input, side="right")
        reached = np.searchsorted(tiles.start, self._least_input, side="right")
        self.most_active = int(np.max(reached - self._tiles_behind))

    def first_tile(self, window: int) -> Array:
        """For each cell, where a run of `window` tiles starts that holds all its active ones."""
        return np.minimum(self._tiles_behind, len(self._tiles.left) - window)

    def lines(self, window: int) -> Line:
        """The definition's line for each cell and each tile of its window, with shape (cells, window)."""
        index = self.first_tile(window)[:, None] + np.arange(window)
        z, tiles = self._least_input[:, None], Breakpoints(*(constants[index] for constants in self._tiles))
        line = line_at(NUMPY, z, tiles)
        # The definition flushes tiny inputs to 0, which shows only on a line through the origin. A table does that at
        # no cost, by anchoring the same line far from 0: z - far rounds to -far, and the offset cancels it exactly.
        flushed = (np.abs(z) < tiles.zero_below) & _through_origin(line)
        far = np.ldexp(np.ones_like(z), np.frexp(tiles.zero_below / np.finfo(z.dtype).tiny)[1])
        return Line(
            np.where(flushed, far, line.anchor), line.slope, np.where(flushed, far * flushed * line.slope, line.offset)
        )


def _through_origin(line: Line) -> Array:
    return (line.anchor == 0) & (line.slope != 0)
