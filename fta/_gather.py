"""FTA without its dense output: the active tiles alone, and their product with a weight matrix."""

from fta._activation import activate
from fta._layout import Tilings, each_tiling, units_last
from fta._lookup import window_values
from fta._namespaces import Array, Namespace, namespace_of, shared_namespace, traceable
from fta._sparse import Sparse
from fta._tiling import Tiling


def _windows(xp: Namespace, z: Array, tilings: tuple[Tiling, ...]) -> Sparse:
    """Flat indices and values, each with shape (window, ..., units)."""
    tiles, before, parts = sum(tiling.tiles for tiling in tilings), 0, []
    for tiling in tilings:
        first, values = window_values(xp, z, tiling)
        within = xp.reshape(xp.arange(values.shape[0], first) + before, (-1, *[1] * len(z.shape)))
        parts.append(Sparse(first + xp.arange(xp.shape(z)[-1], first) * tiles + within, values))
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
    xp, tilings = namespace_of(z), each_tiling(tiling)
    z, dtype = xp.widen(z, "z")
    z, _ = units_last(xp, z, tilings, -1)
    indices, values = _windows(xp, z, tilings)
    *batch, units = xp.shape(z)
    shape = (*batch, units * values.shape[0])
    return Sparse(*[xp.reshape(xp.moveaxis(each, 0, -1), shape) for each in (indices, xp.cast(values, dtype))])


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
        In the dtype of `z`. It equals the dense product up to the order of the sum.

    Examples
    --------
    >>> import fta
    >>> fta.linear([0.375], fta.Tiling(0, 1, 4), [[1.0], [10.0], [1.0], [100.0]], [0.25])
    array([12.])
    """
    xp, tilings = shared_namespace({"z": z, "weight": weight, "bias": bias}), each_tiling(tiling)
    z = xp.as_array(z)
    wide, dtype = xp.widen(z, "z")
    shape = xp.static_shape(wide)
    wide, _ = units_last(xp, wide, tilings, -1)
    weight = xp.like(weight, wide)
    tiles, units, weights = sum(each.tiles for each in tilings), xp.static_shape(wide)[-1], xp.static_shape(weight)
    if len(weights) != 2 or (units is not None and weights[0] != units * tiles):
        raise ValueError(
            f"weight has shape {weights}, but z has shape {shape} and each unit has {tiles} tiles. "
            f"weight must have shape ({'units * ' + str(tiles) if units is None else units * tiles}, outputs)."
        )
    if xp.gathers_faster(wide, tiles, sum(each.max_active for each in tilings), weights[1]):
        out = xp.weighted_rows(weight, *_windows(xp, wide, tilings))
    else:
        out = xp.matmul(activate(wide, tilings), weight)
    if bias is not None:
        bias = xp.like(bias, out)
        if xp.static_shape(bias) not in ((), weights[1:]):
            raise ValueError(f"bias has shape {xp.static_shape(bias)}, but weight has shape {weights}.")
        out = out + bias
    return xp.cast(out, dtype)
