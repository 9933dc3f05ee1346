"""The tile coder's loop, which gives the same bits as its definition."""

from typing import Any

import numpy as np

from fta._arrays import Array, Sparse
from fta._linear import hashing
from fta._linear.kernels.arrays import INDEX
from fta._linear.kernels.shared import inner, outer

_scramble = inner(hashing.scramble)


@outer
def _code(points: Any, scales: Any, grids: Any, hashed_size: int, indices: Any, values: Any) -> None:
    (tilings, inputs), offsets, sides, keys = grids.shape[1:], grids[0], grids[1], grids[2]
    for point in range(len(points) // inputs):
        found, value = indices[point * tilings : (point + 1) * tilings], 1.0
        for tiling in range(tilings):
            found[tiling] = 0
        for i in range(inputs):
            x = points[point * inputs + i]
            position = (x - scales[0, i]) * scales[1, i]
            cell = 0 if not position > 0 else int(position if position < scales[2, i] else scales[2, i])
            value = value if x == x else np.nan
            whole, rest = divmod(cell, tilings)
            for tiling in range(tilings):
                tile = whole + (rest + offsets[tiling, i] >= tilings)
                if hashed_size:
                    found[tiling] += _scramble(tile + keys[tiling, i])
                else:
                    found[tiling] = found[tiling] * sides[tiling, i] + tile
        for tiling in range(tilings):
            index = found[tiling]
            found[tiling] = _scramble(index) % hashed_size if hashed_size else index * tilings + tiling
            values[point * tilings + tiling] = value


def code_tiles(x: Array, scales: dict[Any, Array], grids: Array, hashed_size: int) -> Sparse | None:
    """`scales` has the low ends, cells per unit and last cells, by dtype. `grids` has the offsets, sides and keys."""
    _, tilings, inputs = grids.shape
    if x.dtype not in scales or x.shape[-1:] != (inputs,):
        return None
    shape = *x.shape[:-1], tilings
    indices, values = np.empty(shape, INDEX), np.empty(shape, x.dtype)
    _code(x.ravel(), scales[x.dtype], grids, hashed_size, indices.ravel(), values.ravel())
    return Sparse(indices, values)
