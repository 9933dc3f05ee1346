"""FTA without its dense output: the active tiles alone, and their product with a weight matrix."""

from fta._activation import activate
from fta._arguments import floats
from fta._layout import Tilings, each_tiling, units_last
from fta._lookup import window_values
from fta._namespaces import Array, Namespace, namespace_of, shared_namespace, traceable
from fta._sparse import Sparse
from fta._tiling import Tiling

_COMPILED_TILES = 256


def _windows(xp: Namespace, z: Array, tilings: tuple[Tiling, ...]) -> Sparse:
    """Flat indices and values, each with shape (window, ..., units)."""
    z, dtype = xp.widen(z, "z")
    z, _ = units_last(xp, z, tilings, -1)
    tiles, before, parts = sum(tiling.tiles for tiling in tilings), 0, []
    for tiling in tilings:
        first, values = window_values(xp, z, tiling)
        within = xp.reshape(xp.arange(values.shape[0], first) + before, (-1, *[1] * len(z.shape)))
        parts.append(Sparse(first + xp.arange(xp.shape(z)[-1], first) * tiles + within, xp.cast(values, dtype)))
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
    indices, values = _windows(xp, z, each_tiling(tiling))
    return Sparse(xp.interleave(indices), xp.interleave(values))


def _gathers_faster(xp: Namespace, z: Array, tilings: tuple[Tiling, ...], tiles: int, outputs: int | None) -> bool:
    # Gathering depends on eta, so torch.compile would compile it for each tiling. Only many tiles are worth that.
    if outputs is None or not xp.gathers_faster(z, tiles, 1, outputs) or (xp.fuses(z) and tiles < _COMPILED_TILES):
        return False
    return xp.gathers_faster(z, tiles, sum(each.max_active for each in tilings), outputs)


def _in_one_dtype(xp: Namespace, z: Array, weight: Array) -> tuple[Array, Array]:
    """`z` as floats, and `weight` in the dtype of their product."""
    wide, dtype = xp.widen(z, "z")
    z = xp.cast(wide, dtype)
    if not xp.owns(weight):
        return z, xp.cast(xp.like(weight, wide), dtype)
    return z, xp.cast(xp.as_array(weight), floats(z=z, weight=weight)[2])


@traceable
def linear(z: Array, tiling: Tilings, weight: Array, bias: Array | None = None) -> Array:
    """activate(z, tiling) @ weight + bias, from the active rows of `weight` alone where that is faster.

    Parameters
    ----------
    z : array of shape (..., d)
    tiling : Tiling, or a tuple of them
    weight : array of shape (d * k, out)
    bias : array of shape (out,), optional

    Returns
    -------
    array of shape (..., out)
        In the wider dtype of `z` and `weight`. It equals the dense product up to the order of the sum.

    Examples
    --------
    >>> import fta
    >>> fta.linear([0.375], fta.Tiling(0, 1, 4), [[1.0], [10.0], [1.0], [100.0]], [0.25])
    array([12.])
    """
    xp, tilings = shared_namespace({"z": z, "weight": weight, "bias": bias}), each_tiling(tiling)
    if not (xp.owns(z) and xp.owns(weight) and z.dtype == weight.dtype == xp.float32):
        z, weight = _in_one_dtype(xp, z, weight)
    z, tiles = xp.as_array(z), sum([each.tiles for each in tilings])
    (units,), shape = xp.static_shape(z)[-1:] or (1,), xp.static_shape(weight)
    if len(shape) != 2 or (units is not None and shape[0] is not None and shape[0] != units * tiles):
        raise ValueError(
            f"weight has shape {shape}, but z has shape {xp.static_shape(z)} and each unit has {tiles} tiles. "
            "weight must have shape (units * tiles, outputs)."
        )
    if _gathers_faster(xp, z, tilings, tiles, shape[1]):
        indices, values = _windows(xp, z, tilings)
        out = xp.weighted_rows(weight, indices, xp.cast(values, weight.dtype))
    else:
        out = xp.matmul(xp.cast(activate(z, tiling), weight.dtype), weight)
    if bias is None:
        return out
    bias = xp.like(bias, out)
    if xp.static_shape(bias) not in ((), shape[1:]):
        raise ValueError(f"bias has shape {xp.static_shape(bias)}, but weight has shape {shape}. Pass one per output.")
    return out + bias
