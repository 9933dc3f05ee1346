"""Classical tile coding (Sutton and Barto 2018, section 9.5.4), as sparse features for the updates."""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fta._arrays import Array, Constant, Namespace, Sparse, constant, shared_namespace, traceable
from fta._arrays.arguments import equal_sizes, same_rank
from fta._linear import hashing
from fta._linear.kernels import kernels_for
from fta._linear.reader import nan_if_out_of_range, read_indices
from fta._plumbing.arguments import read_count, read_number

_MOST_FEATURES = 2**31 - 1  # JAX's indices have 32 bits.
_MOST_TILINGS = 2**12
_MOST_ACTIONS = 2**20
_UNBOUNDED = 3e38  # Environments mark an open side with inf, or with the largest float32.
_MOST_CELLS = 2**20  # Along one input. float32 could not tell many more apart.
_SHIFT = "Subtract a number near low from the inputs and from the box."


def _offsets(inputs: int, tilings: int) -> Array:
    """How many cells each tiling is shifted along each input, with shape (tilings, inputs).

    Equal shifts would line the tilings up along the diagonal, so the displacement vector is (1, 3, 5, ...). A number
    that shares a factor with `tilings` would repeat its shifts, and is skipped.
    """
    displacements = (odd for odd in itertools.count(1, 2) if math.gcd(odd, tilings) == 1)
    return np.arange(tilings)[::-1, None] * list(itertools.islice(displacements, inputs)) % tilings


class _Tables(NamedTuple):
    """What follows from a coder's settings. The tilings' edges together cut each input into equal cells."""

    scales: dict[bool, tuple[tuple[float, ...], ...]]
    """Each input's low end, its cells per unit of length and its last cell, by whether the dtype is float64."""
    whole_low: Constant
    """The low ends, rounded towards 0."""
    offsets: Constant
    keys: Constant
    fits_float32: bool
    """Whether float32 has a number in every tile."""
    is_near_zero: bool
    """Whether it also has every integer in the box."""
    for_loop: tuple[dict[Any, Array], Array]


def _tables(low: tuple[float, ...], high: tuple[float, ...], tiles: tuple[int, ...], tilings: int) -> _Tables:
    widths, cells = np.subtract(high, low), np.multiply(tiles, tilings)
    # One ulp more than the true ratio, so that rounding never puts a point on an edge in the cell below.
    margins = {True: 1 + 2.0**-52, False: 1 + 2.0**-23}
    scales = {is_double: np.array([low, cells / widths * up, cells - 1]) for is_double, up in margins.items()}
    whole_low = np.array([int(each) % 2**64 for each in low], np.uint64).view(np.int64)
    offsets, keys = _offsets(len(low), tilings), hashing.keys(tilings, len(low))
    farthest = np.maximum(np.abs(low), np.abs(high))
    fits_float32 = bool(np.all(farthest * 2.0**-23 <= widths / tiles))
    is_near_zero = fits_float32 and bool(np.all(farthest < 2**24))
    by_dtype: dict[Any, Array] = {np.dtype(np.float64): scales[True]}
    if fits_float32:
        by_dtype[np.dtype(np.float32)] = scales[False].astype(np.float32)
    grids = np.stack(np.broadcast_arrays(offsets, np.array(_sides(tiles, tilings)), keys))
    numbers = {is_double: tuple(map(tuple, each.tolist())) for is_double, each in scales.items()}
    constants = constant(whole_low), constant(offsets), constant(keys)
    return _Tables(numbers, *constants, fits_float32, is_near_zero, (by_dtype, grids))


def _sides(tiles: tuple[int, ...], tilings: int) -> list[int]:
    return [count + (tilings > 1) for count in tiles]  # A shifted grid needs one more tile.


def _read_bounds(name: str, bounds: list[Any]) -> tuple[float, ...]:
    if unbounded := [i for i, bound in enumerate(bounds) if isinstance(bound, float) and abs(bound) > _UNBOUNDED]:
        raise ValueError(
            f"{name} must be finite, but {name}={bounds} leaves the inputs {unbounded} unbounded. Choose a bound that "
            "each of them seldom passes: a point beyond it counts as the nearest one inside."
        )
    return tuple(read_number(name, bound) for bound in bounds)


@dataclass(frozen=True, init=False, repr=False)
class TileCoder:
    """Binary features from several grids over a box, each shifted by a fraction of a tile.

    A point turns on one tile in each grid. Unlike FTA, which tiles each input alone, the grids cover the inputs
    jointly, and no gradient passes through them.

    Parameters
    ----------
    low, high : number, or one for each of the d inputs
        The box, which must be finite. A point outside it gets the features of the nearest point inside.
    tiles : int, or one for each input
        How many tile widths span the box. If these three are all numbers, d is 1.
    tilings : int
        The number of grids, and so of active features.
    size : int, optional
        Hash the tiles into this many features, up to 2 ** 31 - 1. Without it there are
        tilings * (tiles + 1) ** d features for each action.
    actions : int, optional
        The number of actions, for action values: call `coder(x, action)`. Each action has its own block of
        size // actions features. Two hashed tiles share a feature with a probability of one over that.

    Examples
    --------
    >>> import fta
    >>> coder = fta.TileCoder([0, 0], [1, 10], tiles=4, tilings=2)
    >>> coder.size, coder([0.3, 9.0])
    (50, Sparse(indices=array([18, 17]), values=array([1., 1.])))
    >>> coder = fta.TileCoder([0] * 30, 1, tiles=4, tilings=2, size=1000, actions=3)
    >>> fta.predict([0.0] * coder.size, coder([0.5] * 30, [0, 1, 2]))  # One state's action values.
    array([0., 0., 0.])
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    tiles: tuple[int, ...]
    tilings: int
    _hashed_size: int | None
    actions: int | None
    if TYPE_CHECKING:  # These follow from the others, and are no fields.
        _tables: _Tables
        _block_starts: Constant

    def __init__(
        self, low: Any, high: Any, tiles: Any, tilings: int, *, size: int | None = None, actions: int | None = None
    ) -> None:
        given = [np.atleast_1d(np.asarray(each)) for each in (low, high, tiles)]
        inputs = max(len(each) for each in given)
        if any(each.shape not in ((1,), (inputs,)) or not each.size for each in given):
            shapes = ", ".join(str(each.shape) for each in given)
            raise ValueError(f"low, high and tiles must each be a number or one per input, but have shapes {shapes}.")
        low, high, tiles = (np.broadcast_to(each, inputs).tolist() for each in given)
        tilings = read_count("tilings", tilings, 1, _MOST_TILINGS)
        actions = None if actions is None else read_count("actions", actions, 1, _MOST_ACTIONS)
        size = None if size is None else read_count("size", size, actions or 1, _MOST_FEATURES)
        exact = low
        low, high = _read_bounds("low", low), _read_bounds("high", high)
        tiles = tuple(read_count("tiles", count, 1, _MOST_CELLS // tilings) for count in tiles)
        widths = [stop - start for start, stop in zip(low, high, strict=True)]
        if not all(1e-30 < width < 1e30 for width in widths):
            raise ValueError(f"high must be above low, by 1e-30 to 1e30, but got low={low} and high={high}.")
        for given_low, start, width, count in zip(exact, low, widths, tiles, strict=True):
            if isinstance(given_low, int) and abs(given_low - int(start)) > width / (count * tilings) / 100:
                raise ValueError(f"float64 cannot hold low={given_low} closely enough. {_SHIFT}")
        vars(self).update(low=low, high=high, tiles=tiles, tilings=tilings, _hashed_size=size, actions=actions)
        if self.size > _MOST_FEATURES:
            raise ValueError(
                f"tiles={tiles} and tilings={tilings} make more than the limit of {_MOST_FEATURES:,} features. "
                "Pass size= to hash them into fewer."
            )
        starts = np.arange(actions or 1) * (self.size // (actions or 1))
        vars(self).update(_tables=_tables(low, high, tiles, tilings), _block_starts=constant(starts))

    @property
    def size(self) -> int:
        """The number of features, and so of weights."""
        return self._hashed_size or (self.actions or 1) * self.tilings * math.prod(_sides(self.tiles, self.tilings))

    def _above_low(self, xp: Namespace, given: Array, x: Array, low: Array) -> Array:
        """x - low, where `x` is the caller's `given` in floating point."""
        if self._tables.is_near_zero:
            return x - low
        if xp.kind(given.dtype) != "integer":
            if not (self._tables.fits_float32 or xp.is_double(x)):
                raise ValueError(
                    f"float32 cannot tell apart the tiles from low={self.low} to high={self.high}. "
                    f"{_SHIFT} Integers and float64 work as they are."
                )
            return x - low
        # Large integers, such as times, lose digits as floats. Their difference keeps them, unless it overflows.
        whole, rank = xp.as_index(given), len(x.shape)
        difference = xp.astype(whole - xp.with_rank(xp.load(self._tables.whole_low, whole), rank), x.dtype)
        exact = difference - xp.with_rank(xp.like([each - int(each) for each in self.low], x), rank)
        return xp.where(xp.abs(x - low) < xp.largest_index(whole) / 2, exact, x - low)

    @traceable
    def __call__(self, x: Array, action: Array | None = None) -> Sparse:
        """The features of points of shape (..., d), with shape (..., tilings). A point with a NaN has NaN values.

        If d is 1, `x` may be a number. `action` holds integers from 0, and broadcasts against the points' leading axes:
        one point and all the actions give shape (actions, tilings). A bad action is treated as `Sparse` treats a bad
        index.
        """
        if (action is None) != (self.actions is None):
            raise TypeError(
                f"This TileCoder has actions={self.actions}, but got action={action}. Give both, as in "
                "TileCoder(..., actions=3)(x, action), or neither."
            )
        xp = shared_namespace({"x": x, "action": action})
        x = xp.as_array(x)
        features = self._code_points(xp, x[None] if len(self.low) == 1 and not len(x.shape) else x)
        return features if action is None else self._for_action(xp, features, action)

    def _for_action(self, xp: Namespace, features: Sparse, action: Array) -> Sparse:
        """The first action's features, moved to the block of `action`."""
        indices, values = features
        action = read_indices(xp, "action", action, indices, self.actions, lambda: f"actions={self.actions}")
        points, shape = xp.static_shape(indices)[:-1], xp.static_shape(action)
        if any(len({*pair} - {1, None}) > 1 for pair in zip(points[::-1], shape[::-1], strict=False)):
            raise ValueError(
                f"action has shape {shape}, which does not broadcast against points with the leading axes {points}. "
                "For every action at every point, pass x[..., None, :]."
            )
        indices, action = same_rank(xp, indices, action[..., None])
        chosen = Sparse(action, xp.astype(action == action, values.dtype))
        action, one_or_nan = nan_if_out_of_range(xp, chosen, self.actions)
        starts = xp.take_rows(xp.load(self._block_starts, indices), action)
        return Sparse(indices + starts, xp.with_rank(values, len(action.shape)) * one_or_nan)

    def _code_points(self, xp: Namespace, given: Array) -> Sparse:
        tables, hashed_size = self._tables, (self._hashed_size or 0) // (self.actions or 1)
        if (kernels := kernels_for(given)) and (done := kernels.code_tiles(given, *tables.for_loop, hashed_size)):
            return done
        x, dtype = xp.widen(given, "x")
        shape, inputs = xp.static_shape(x), len(self.low)
        x = xp.only_if(
            equal_sizes(xp.shape(x)[-1:], (inputs,)),
            xp.stop_gradient(x),
            lambda: f"This TileCoder takes points of shape (..., {inputs}), but x has shape {shape}.",
        )
        low, ratio, last = (xp.with_rank(xp.like(values, x), len(shape)) for values in tables.scales[xp.is_double(x)])
        zero = xp.like(0.0, x)
        with xp.ignoring_overflow():
            position = self._above_low(xp, given, x, low) * ratio
        cell = xp.as_index(xp.minimum(xp.where(position > 0, position, zero), last))
        tile = (cell[..., None, :] + xp.with_rank(xp.load(tables.offsets, cell), len(shape) + 1)) // self.tilings
        if hashed_size:
            parts = hashing.scramble(tile + xp.with_rank(xp.load(tables.keys, cell), len(shape) + 1))
            indices = hashing.scramble(xp.sum(parts, axis=-1)) % hashed_size
        else:
            place, sides = tile[..., 0], _sides(self.tiles, self.tilings)
            for axis in range(1, inputs):
                place = place * sides[axis] + tile[..., axis]
            indices = place * self.tilings + xp.with_rank(xp.arange(self.tilings, place), len(shape))
        value = 1 + xp.sum(xp.where(xp.isnan(x), x, zero), axis=-1)
        return Sparse(indices, xp.cast(xp.astype(indices >= 0, x.dtype) * value[..., None], dtype))

    def _options(self) -> dict[str, int]:
        return {name: value for name, value in [("size", self._hashed_size), ("actions", self.actions)] if value}

    def __repr__(self) -> str:
        options = "".join(f", {name}={value}" for name, value in self._options().items())
        return f"TileCoder(low={self.low}, high={self.high}, tiles={self.tiles}, tilings={self.tilings}{options})"

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(TileCoder, **self._options()) if self._options() else TileCoder
        return make, (self.low, self.high, self.tiles, self.tilings)
