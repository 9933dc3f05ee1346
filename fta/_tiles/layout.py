"""Where the unit and tile axes go."""

import operator
from collections.abc import Callable
from typing import Any

from fta._arrays import Array, Namespace, namespace_of
from fta._tiles.tables import Tables
from fta._tiles.tiling import Tiling, Tilings, each_tiling, tables_for


def _with_units(xp: Namespace, z: Array, units: int, axis: int) -> Array:
    def message() -> str:
        return (
            f"Tiling has bounds for {units} units, but z has shape {xp.static_shape(z)} and axis={axis}. "
            "Pass one bound per unit, or a single number."
        )

    return xp.only_if((xp.shape(z) or (1,))[axis] == units, z, message)


def units_last(xp: Namespace, z: Array, tilings: tuple[Tiling, ...], axis: int) -> tuple[Array, int]:
    """`z` with its units along the last axis, and `axis` counted from the front. A 0-d input is one unit."""
    axes = len(z.shape)
    rank = axes or 1
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"axis={axis} is out of range for z of shape {xp.static_shape(z)}.")
    for tiling in tilings:
        if tiling._units is not None:
            z = _with_units(xp, z, tiling._units, axis)
    if not axes:
        z = xp.reshape(z, (1,))
    axis %= rank
    return (z if axis == rank - 1 else xp.moveaxis(z, axis, -1)), axis


def per_tile(
    function: Callable[[Namespace, Array, Tables], Array], z: Any, tiling: Tilings, axis: int, flatten: bool
) -> Array:
    """Apply a function from (..., units) to (..., units, tiles), and lay its result out as the caller asked."""
    xp, tilings = namespace_of(z), each_tiling(tiling)
    given, dtype = xp.widen(z, "z")
    rank = len(given.shape)
    z, axis = units_last(xp, given, tilings, axis)
    parts = [function(xp, z, tables_for(xp, z, each)) for each in tilings]
    out = xp.cast(parts[0] if len(parts) == 1 else xp.concat(parts, axis=-1), dtype)
    moved = axis < rank - 1
    if moved:
        out = xp.moveaxis(xp.moveaxis(out, -2, axis), -1, axis + 1)
    if flatten or rank == 0:
        shape = xp.shape(out)
        out = xp.reshape(out, (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]))
    return xp.in_memory_order_of(out, given) if moved else out
