"""FTA without its dense output: the active tiles alone."""

from fta._arrays import Array, Namespace, Sparse, namespace_of, traceable
from fta._tiles.layout import units_last
from fta._tiles.listeners import announce
from fta._tiles.methods import window_outputs
from fta._tiles.tiling import Tiling, Tilings, each_tiling, tables_for


def flat_windows(xp: Namespace, z: Array, tilings: tuple[Tiling, ...]) -> Sparse:
    """The windows' places among the flattened outputs, and their values. Both have shape (window, ..., units)."""
    z, dtype = xp.widen(z, "z")
    z, _ = units_last(xp, z, tilings, -1)
    tiles, before, parts = sum(tiling.tiles for tiling in tilings), 0, []
    for tiling in tilings:
        tile, values = window_outputs(xp, z, tables_for(xp, z, tiling))
        if (xp.static_shape(z)[-1] or 0) * tiles - 1 > xp.largest_index(tile):
            raise ValueError(
                f"z has shape {xp.static_shape(z)} and each unit has {tiles} tiles, which is more outputs than "
                f"{xp.name}'s {tile.dtype} indices can count. Use fewer, or in JAX turn on jax_enable_x64."
            )
        unit_start = xp.arange(xp.shape(z)[-1], tile) * tiles + before
        parts.append(Sparse(tile + xp.with_rank(unit_start, len(tile.shape)), xp.cast(values, dtype)))
        before += tiling.tiles
    if len(parts) == 1:
        return parts[0]
    return Sparse(
        xp.concat([part.indices for part in parts], axis=0), xp.concat([part.values for part in parts], axis=0)
    )


@traceable
def active_tiles(z: Array, tiling: Tilings) -> Sparse:
    """The outputs of `activate` that can be non-zero, at a cost that does not depend on the number of tiles.

    Parameters
    ----------
    z : array of shape (..., d)
    tiling : Tiling, or a tuple of them

    Returns
    -------
    Sparse
        Rising indices into the d * k outputs, and their values, each of shape (..., d * m). m is at most
        `max_active`, summed over the tilings. The values have the bits and gradients of `activate`; some are 0.

    Examples
    --------
    >>> import fta
    >>> fta.active_tiles([0.5, 7.25], fta.Tiling(0, 10, 10, eta=0.25))
    Sparse(indices=array([ 0,  1, 16, 17]), values=array([1.  , 0.  , 0.75, 1.  ]))
    """
    xp = namespace_of(z)
    announce(xp, z, tiling)
    indices, values = flat_windows(xp, z, each_tiling(tiling))
    return Sparse(xp.interleave(indices), xp.interleave(values))
