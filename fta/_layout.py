"""Where the unit and tile axes go."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from fta._namespaces import Array, Namespace, namespace_of
from fta._tiling import Tiling

Tilings: TypeAlias = Tiling | tuple[Tiling, ...]


def each_tiling(tiling: Tilings) -> tuple[Tiling, ...]:
    if isinstance(tiling, Tiling):
        return (tiling,)
    if isinstance(tiling, tuple | list) and len(tiling) > 0 and all(isinstance(each, Tiling) for each in tiling):
        return tuple(tiling)
    raise TypeError(f"tiling must be an fta.Tiling or a tuple of them, but got tiling={tiling!r}.")


def feature_count(tiling: Tilings, in_features: int) -> int:
    return sum(each.out_features(in_features) for each in each_tiling(tiling))


def frozen(tiling: Tilings) -> Tilings:
    """A checked, hashable form of `tiling`, for a layer to keep."""
    return tiling if isinstance(tiling, Tiling) else each_tiling(tiling)


def units_last(xp: Namespace, z: Array, tilings: tuple[Tiling, ...], axis: int) -> tuple[Array, int]:
    """`z` with its units along the last axis, and `axis` counted from the front. A 0-d input is one unit."""
    shape = xp.static_shape(z)
    rank = len(shape) or 1
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"axis={axis} is out of range for z of shape {shape}.")
    if not shape:
        z = xp.reshape(z, (1,))
    for tiling in tilings:
        if tiling._units is not None and (shape or (1,))[axis] not in (tiling._units, None):
            raise ValueError(
                f"Tiling has bounds for {tiling._units} units, but z has shape {shape} and axis={axis}. "
                "Pass one bound per unit, or a single number."
            )
    axis %= rank
    return (z if axis == rank - 1 else xp.moveaxis(z, axis, -1)), axis


def per_tile(
    function: Callable[[Namespace, Array, Tiling], Array], z: Any, tiling: Tilings, axis: int, flatten: bool
) -> Array:
    """Apply a function from (..., units) to (..., units, tiles), and lay its result out as the caller asked."""
    xp, tilings = namespace_of(z), each_tiling(tiling)
    z, dtype = xp.widen(z, "z")
    rank = len(z.shape)
    z, axis = units_last(xp, z, tilings, axis)
    if len(tilings) == 1:
        out = function(xp, z, tilings[0])
    else:
        out = xp.concat([function(xp, z, each) for each in tilings], axis=-1)
    out = xp.cast(out, dtype)
    if axis < rank - 1:
        out = xp.moveaxis(xp.moveaxis(out, -2, axis), -1, axis + 1)
    if flatten or rank == 0:
        shape = xp.shape(out)
        out = xp.reshape(out, (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]))
    return out
