"""One unit's cells: the stretches between its thresholds, within which every output is one straight line."""

import numpy as np

from fta._arrays import NUMPY, Array, Namespace
from fta._tiles.definition import BEYOND, Breakpoints, Line, line_at

NOT_A_NUMBER = 2e38
"""Stands in for NaN, which cannot be searched for. Its cell's lines all have the offset NaN."""
_BUCKET_SLACK = 0.25  # Far more than rounding, or a compiler's reordering, can move an input's position.


def made_finite(xp: Namespace, z: Array) -> Array:
    """The inputs as their cells are looked for."""
    return xp.saturate(z, BEYOND, nan=NOT_A_NUMBER)


class Cells:
    """Cell c holds the inputs that have passed exactly c thresholds. The last one is for NaN alone.

    A cell's window is a run of tiles that holds all that are active in it.
    """

    def __init__(self, tiles: Breakpoints) -> None:
        self._tiles = tiles
        thresholds = [
            tiles.start,
            tiles.left,
            tiles.past_right,
            tiles.past_end,
            np.full_like(tiles.left[:1], NOT_A_NUMBER),
        ]
        zero_below = tiles.zero_below[:1]
        if np.any(_through_origin(line_at(NUMPY, zero_below * 0, tiles))):
            # The inputs that count as 0 get cells of their own.
            with np.errstate(under="ignore"):
                thresholds += [np.nextafter(-zero_below, 0 * zero_below), zero_below]
        self.ends = np.append(np.unique(np.concatenate(thresholds)), np.finfo(zero_below.dtype).max)
        """The threshold that ends each cell."""
        self._least_input = np.insert(self.ends[:-1], 0, -BEYOND)
        self._tiles_behind = np.searchsorted(tiles.past_end, self._least_input, side="right")
        reached = np.searchsorted(tiles.start, self._least_input, side="right")
        self.most_active = int(np.max(reached - self._tiles_behind))

    def first_tile(self, window: int) -> Array:
        """Where each cell's window starts, if it is `window` tiles long."""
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
        offset = np.where(flushed, far * flushed * line.slope, np.where(z > BEYOND, np.nan, line.offset))
        return Line(np.where(flushed, far, line.anchor), line.slope, offset)

    def grid(self) -> tuple[Array, Array, Array]:
        """An even grid over the thresholds, with about two buckets a tile.

        Returns its (low, high, buckets per unit length), and each bucket's earliest and latest cell.
        """
        thresholds = self.ends[:-1].astype(np.float64)
        dtype, count = self.ends.dtype.type, 2 * (len(self._tiles.left) + self.most_active)
        first, last = (0.0 if abs(end) <= np.finfo(dtype).tiny else end for end in thresholds[[0, -2]])
        # The grid goes on past the last ramp, so that NaN's cell does not lengthen the search in that ramp's bucket.
        scale = dtype(count / (last - first))
        high = dtype(last + 2.5 / float(scale))
        end = (float(high) - first) * float(scale)
        positions = np.minimum((thresholds - first) * float(scale), end)
        starts = np.arange(int(end + _BUCKET_SLACK) + 1)
        earliest = np.searchsorted(positions, starts - _BUCKET_SLACK)
        return np.array([first, high, scale], dtype), earliest, np.searchsorted(positions, starts + 1 + _BUCKET_SLACK)


def _through_origin(line: Line) -> Array:
    return (line.anchor == 0) & (line.slope != 0)
