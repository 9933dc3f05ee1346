"""Classical tile coding (Sutton and Barto 2018, section 9.5.4), as sparse features for the updates."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fta._arrays import Array, Constant, Sparse, constant, namespace_of, traceable
from fta._arrays.arguments import equal_sizes
from fta._plumbing.arguments import read_count, read_number

_MOST_FEATURES = 2**31 - 1  # JAX's indices have 32 bits.
_MOST_TILINGS = 2**12
_MOST_CELLS = 2**20  # Along one input. float32 could not tell many more apart.


def _offsets(inputs: int, tilings: int) -> Array:
    """How many cells each tiling is shifted along each input, with shape (tilings, inputs).

    Equal shifts would line the tilings up along the diagonal, so the inputs shift at the paces 1, 3, 5, ... A pace that
    shares a factor with `tilings` would repeat its shifts, and is skipped.
    """
    paces = (pace for pace in itertools.count(1, 2) if math.gcd(pace, tilings) == 1)
    return np.arange(tilings)[::-1, None] * list(itertools.islice(paces, inputs)) % tilings


class _Cells(NamedTuple):
    """For each input: its last cell, its cells per unit of length, and each tiling's shift."""

    last: tuple[int, ...]
    per_unit: tuple[float, ...]
    offsets: Constant


@dataclass(frozen=True, init=False)
class TileCoder:
    """Binary features from several grids over a box, each shifted by a fraction of a tile.

    A point turns on one tile in each grid. Unlike FTA, which tiles each input alone, the grids cover the inputs
    jointly, and no gradient passes through them.

    Parameters
    ----------
    low, high : number, or one for each of the d inputs
        The box. A point outside it gets the features of the nearest point inside.
    tiles : int, or one for each input
        How many tile widths span the box. If these three are all numbers, d is 1.
    tilings : int
        The number of grids, and so of active features.

    Examples
    --------
    >>> import fta
    >>> coder = fta.TileCoder([0, 0], [1, 10], tiles=4, tilings=2)
    >>> coder.size, coder([0.3, 9.0])
    (50, Sparse(indices=array([18, 17]), values=array([1., 1.])))
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    tiles: tuple[int, ...]
    tilings: int
    if TYPE_CHECKING:  # It follows from the others, and is no field.
        _cells: _Cells

    def __init__(self, low: Any, high: Any, tiles: Any, tilings: int) -> None:
        given = [np.atleast_1d(np.asarray(each)) for each in (low, high, tiles)]
        inputs = max(len(each) for each in given)
        if any(each.shape not in ((1,), (inputs,)) or not each.size for each in given):
            shapes = ", ".join(str(each.shape) for each in given)
            raise ValueError(f"low, high and tiles must each be a number or one per input, but have shapes {shapes}.")
        low, high, tiles = (np.broadcast_to(each, inputs).tolist() for each in given)
        tilings = read_count("tilings", tilings, 1, _MOST_TILINGS)
        low, high = tuple(read_number("low", v) for v in low), tuple(read_number("high", v) for v in high)
        tiles = tuple(read_count("tiles", count, 1, _MOST_CELLS // tilings) for count in tiles)
        widths = [stop - start for start, stop in zip(low, high, strict=True)]
        if not all(1e-30 < width < 1e30 for width in widths):
            raise ValueError(f"high must be above low, by 1e-30 to 1e30, but got low={low} and high={high}.")
        vars(self).update(low=low, high=high, tiles=tiles, tilings=tilings)
        if self.size > _MOST_FEATURES:
            raise ValueError(
                f"tiles={tiles} and tilings={tilings} make more than the limit of {_MOST_FEATURES:,} features. "
                "Use fewer tiles, or several coders with a few inputs each."
            )
        # The tilings' edges together cut each input into tiles * tilings equal cells.
        last = tuple(count * tilings - 1 for count in tiles)
        per_unit = tuple(count * tilings / width for count, width in zip(tiles, widths, strict=True))
        vars(self).update(_cells=_Cells(last, per_unit, constant(_offsets(inputs, tilings))))

    @property
    def _sides(self) -> list[int]:
        return [count + (self.tilings > 1) for count in self.tiles]  # A shifted grid needs one more tile.

    @property
    def size(self) -> int:
        """The number of features, and so of weights."""
        return self.tilings * math.prod(self._sides)

    @traceable
    def __call__(self, x: Array) -> Sparse:
        """The features of points of shape (..., d), with shape (..., tilings). A point with a NaN has NaN values."""
        xp = namespace_of(x)
        x, dtype = xp.widen(x, "x")
        shape, inputs = xp.static_shape(x), len(self.low)
        x = xp.only_if(
            equal_sizes(xp.shape(x)[-1:], (inputs,)),
            xp.stop_gradient(x),
            lambda: f"This TileCoder takes points of shape (..., {inputs}), but x has shape {shape}.",
        )
        # A hair more than the true ratio, so that rounding never puts a point on an edge in the cell below.
        hair = 1 + (2.0**-52 if xp.is_double(x) else 2.0**-23)
        low, ratio, last = (
            xp.with_rank(xp.like(values, x), len(shape))
            for values in (self.low, [each * hair for each in self._cells.per_unit], self._cells.last)
        )
        zero = xp.like(0.0, x)
        with xp.ignoring_overflow():
            position = (x - low) * ratio
        cell = xp.as_index(xp.minimum(xp.where(position > 0, position, zero), last))
        offsets = xp.with_rank(xp.load(self._cells.offsets, cell), len(shape) + 1)
        tile = (cell[..., None, :] + offsets) // self.tilings
        place = tile[..., 0]
        for axis in range(1, inputs):
            place = place * self._sides[axis] + tile[..., axis]
        indices = place * self.tilings + xp.with_rank(xp.arange(self.tilings, place), len(shape))
        value = 1 + xp.sum(xp.where(xp.isnan(x), x, zero), axis=-1)
        return Sparse(indices, xp.cast(xp.astype(indices >= 0, x.dtype) * value[..., None], dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        return TileCoder, (self.low, self.high, self.tiles, self.tilings)
