"""FTA and the dense layer after it, in one call."""

from fta._arrays import Array, ArrayLike, ArrayT, Namespace, as_fx_node, is_fx_proxy, shared_namespace, traceable
from fta._arrays.arguments import floats
from fta._tiles import kernels
from fta._tiles.activation import unannounced
from fta._tiles.active import flat_windows
from fta._tiles.choice import Method, choose_product
from fta._tiles.layout import units_last
from fta._tiles.listeners import announce
from fta._tiles.tiling import Tiling, Tilings, each_tiling, tables_for


def _in_one_dtype(xp: Namespace, z: Array, weight: Array) -> tuple[Array, Array]:
    """`z` as floats, and `weight` in the dtype of their product."""
    wide, dtype = xp.widen(z, "z")
    z = xp.cast(wide, dtype)
    if not xp.owns(weight):
        return z, xp.cast(xp.like(weight, wide), dtype)
    return z, xp.cast(xp.as_array(weight), floats(z=z, weight=weight)[2])


def _checked_weight(xp: Namespace, z: Array, weight: Array, tiles: int) -> Array:
    def message() -> str:
        return (
            f"weight has shape {xp.static_shape(weight)}, but z has shape {xp.static_shape(z)} and each unit has "
            f"{tiles} tiles. weight must have shape (units * tiles, outputs)."
        )

    (units,), shape = xp.shape(z)[-1:] or (1,), xp.shape(weight)
    return xp.only_if(len(shape) == 2 and shape[0] == units * tiles, weight, message)


def _product(xp: Namespace, z: Array, tilings: tuple[Tiling, ...], weight: Array) -> Array:
    tables = [tables_for(xp, z, each) for each in tilings]
    method = choose_product(xp, z, tables, weight)
    if method is Method.KERNEL:
        z, _ = units_last(xp, z, tilings, -1)
        return kernels.for_namespace(xp).linear(z, weight, tables[0])
    if method is Method.WINDOWS:
        indices, values = flat_windows(xp, z, tilings)
        return xp.weighted_rows(weight, indices, xp.cast(values, weight.dtype))
    return xp.matmul(xp.cast(unannounced(xp, z, tilings), weight.dtype), weight)


@traceable
def linear(z: ArrayLike[ArrayT], tiling: Tilings, weight: Array, bias: Array | None = None) -> ArrayT:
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
    if is_fx_proxy(z):
        return as_fx_node(linear, z=z, tiling=tiling, weight=weight, bias=bias)
    xp, tilings = shared_namespace({"z": z, "weight": weight, "bias": bias}), each_tiling(tiling)
    if not (xp.owns(z) and xp.owns(weight) and z.dtype == weight.dtype == xp.float32):  # type: ignore[union-attr]
        z, weight = _in_one_dtype(xp, z, weight)
    z, weight = xp.as_array(z), xp.as_array(weight)
    announce(xp, z, tilings)
    out = _product(xp, z, tilings, _checked_weight(xp, z, weight, sum([each.tiles for each in tilings])))
    if bias is None:
        return out
    bias, shape = xp.like(bias, out), xp.static_shape(weight)
    if xp.static_shape(bias) not in ((), shape[1:]):
        raise ValueError(f"bias has shape {xp.static_shape(bias)}, but weight has shape {shape}. Pass one per output.")
    return out + xp.with_rank(bias, len(out.shape))
