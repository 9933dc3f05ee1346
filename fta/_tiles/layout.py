"""Where the unit and tile axes go."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from fta._arrays import Array, Namespace
from fta._tiles.tables import Tables
from fta._tiles.tiling import Tiling, Tilings, each_tiling, tables_for

PerTile: TypeAlias = Callable[[Namespace, Array, Tables], Array]
"""A function from shape (..., units) to (..., units * tiles)."""


def _with_units(xp: Namespace, z: Array, units: int, axis: int) -> Array:
    def message() -> str:
        return (
            f"Tiling has bounds for {units} units, but z has shape {xp.static_shape(z)} and axis={axis}. "
            "Pass one bound per unit, or a single number."
        )

    return xp.only_if((xp.shape(z) or (1,))[axis] == units, z, message)


def units_last(xp: Namespace, z: Array, tilings: tuple[Tiling, ...], axis: int) -> tuple[Array, int]:
    """`z` with its units along the last axis, and `axis` counted from the front. A 0-d input is one unit."""
    axes = z.ndim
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


def per_tile(function: PerTile, xp: Namespace, z: Any, tiling: Tilings, axis: int, flatten: bool) -> Array:
    """Apply the function for each tiling, and lay the results out as the caller asked."""
    tilings = each_tiling(tiling)
    given, dtype = xp.widen(z, "z")
    rank = given.ndim
    z, axis = units_last(xp, given, tilings, axis)
    moved = axis < rank - 1
    if len(tilings) == 1 and flatten and not moved:  # The function's own layout.
        return xp.cast(function(xp, z, tables_for(xp, z, tilings[0])), dtype)

    parts = [xp.reshape(function(xp, z, tables_for(xp, z, each)), (*xp.shape(z), each.tiles)) for each in tilings]
    out = xp.cast(parts[0] if len(parts) == 1 else xp.concat(parts, axis=-1), dtype)
    if moved:
        out = xp.moveaxis(xp.moveaxis(out, -2, axis), -1, axis + 1)
    if flatten or rank == 0:
        shape = xp.shape(out)
        out = xp.reshape(out, (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]))
    return xp.in_memory_order_of(out, given) if moved else out
