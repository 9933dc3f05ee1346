"""Tables for the cells between a unit's breakpoints. Within a cell every output is one straight line."""

import numpy as np

from fta._breakpoints import BEYOND, Breakpoints
from fta._namespaces import NUMPY, Array
from fta._pieces import choose_piece

_BUCKET_SLACK = 0.25  # Far more than rounding, or a compiler's reordering, can move an input's position.


class Cells:
    """One unit's cells. Cell c holds the inputs that have passed exactly c thresholds."""

    def __init__(self, tiles: Breakpoints) -> None:
        self.tiles = tiles
        dtype = tiles.left.dtype
        thresholds = np.unique(np.concatenate(tiles[:4]))
        # Each cell ends at its entry here, and the last cell never ends.
        self.ends = np.append(thresholds, dtype.type(np.inf))
        self._least_input = np.insert(thresholds, 0, -BEYOND)
        self._tiles_behind = np.searchsorted(tiles.past_end, self._least_input, side="right")
        reached = np.searchsorted(tiles.start, self._least_input, side="right")
        self.most_active = int(np.max(reached - self._tiles_behind))

    def first_tile(self, window: int) -> Array:
        """For each cell, where a run of `window` tiles starts that holds all its active ones."""
        return np.minimum(self._tiles_behind, len(self.tiles.left) - window)

    def lines(self, window: int, *, unit_slopes: bool) -> dict[str, Array]:
        """Each cell's line for each tile of its window, with shape (cells, window)."""
        index = self.first_tile(window)[:, None] + np.arange(window)
        tiles = Breakpoints(*(constants[index] for constants in self.tiles))
        anchor, slope, offset = choose_piece(NUMPY, self._least_input[:, None], tiles)
        if unit_slopes:  # Multiplying by 0 or ±1 is exact, so the anchor folds into the offset.
            return {"slope": slope, "offset": offset - anchor * slope}
        return {"anchor": anchor, "slope": slope, "offset": offset}

    def buckets(self, per_tile: int) -> tuple[Array, Array, Array]:
        """An even grid that finds a cell without a search.

        Returns the grid's (low, high, buckets per unit length), and each bucket's earliest and latest cell.
        """
        thresholds = self.ends[:-1]
        dtype = thresholds.dtype.type
        low, high = (dtype(0) if abs(end) <= np.finfo(dtype).tiny else end for end in thresholds[[0, -1]])
        count = per_tile * (len(self.tiles.left) + self.most_active)
        scale = dtype(count / (float(high) - float(low)))
        positions = (thresholds.astype(np.float64) - float(low)) * float(scale)
        starts = np.arange(count + 1)
        earliest = np.searchsorted(positions, starts - _BUCKET_SLACK)
        return np.array([low, high, scale]), earliest, np.searchsorted(positions, starts + 1 + _BUCKET_SLACK)
