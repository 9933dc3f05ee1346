"""The Fuzzy Tiling Activation (Pan, Banman and White 2021) and its derivative."""

from fta._arrays import Array, ArrayLike, ArrayT, Namespace, as_fx_node, is_fx_proxy, namespace_of, traceable
from fta._tiles import kernels, methods
from fta._tiles.choice import Method, choose
from fta._tiles.layout import per_tile
from fta._tiles.listeners import announce
from fta._tiles.tables import Tables
from fta._tiles.tiling import Tilings


def _outputs(xp: Namespace, z: Array, tables: Tables) -> Array:
    method = choose(xp, z, tables)
    if method is Method.KERNEL:
        return kernels.for_namespace(xp).activate(z, tables)
    if method is Method.DEFINITION:
        return methods.by_definition(xp, z, tables)
    if method is Method.ROWS:
        return methods.by_rows(xp, z, tables)
    if method is Method.ARITHMETIC:
        return methods.by_arithmetic(xp, z, tables)
    return methods.by_windows(xp, z, tables)


def unannounced(xp: Namespace, z: Array, tiling: Tilings) -> Array:
    """`activate`, as part of a call that listeners already know of."""
    return per_tile(_outputs, xp, z, tiling, -1, True)


def _slopes(xp: Namespace, z: Array, tables: Tables) -> Array:
    method = choose(xp, z, tables)
    if method is Method.DEFINITION:
        return methods.slopes_by_definition(xp, z, tables)
    if method in (Method.ROWS, Method.ARITHMETIC):
        return methods.slopes_by_rows(xp, z, tables)
    return methods.slopes_by_windows(xp, z, tables)


@traceable
def activate(z: ArrayLike[ArrayT], tiling: Tilings, *, axis: int = -1, flatten: bool = True) -> ArrayT:
    """Turn each unit into one output per tile: 1 on the tile, a ramp within `eta` of it, and 0 elsewhere.

    Outputs and gradients have the same bits in every framework, eager or compiled. NaN gives NaN in that unit's
    outputs, and ±inf gives zeros; both have zero gradient.

    Parameters
    ----------
    z : array of shape (..., d)
        Pre-activations. Numbers and lists count as NumPy, and integers become the framework's default float.
    tiling : Tiling, or a tuple of them
        With a tuple, each unit goes through every tiling, and k is the sum of their tiles.
    axis : int
        The axis of the units. The tile axis goes directly after it.
    flatten : bool
        Whether to merge the two, so that unit i, tile j is at i * k + j.

    Returns
    -------
    array of shape (..., d * k), or (..., d, k) without `flatten`
        In the framework, dtype and device of `z`. A 0-d input gives (k,).

    Examples
    --------
    >>> import fta
    >>> fta.activate([0.375], fta.Tiling(0, 1, 4))
    array([0.875, 1.   , 0.875, 0.   ])
    """
    if is_fx_proxy(z):
        return as_fx_node(activate, z=z, tiling=tiling, axis=axis, flatten=flatten)
    xp = namespace_of(z)
    announce(xp, z, tiling, axis)
    return per_tile(_outputs, xp, z, tiling, axis, flatten)


@traceable
def derivative(z: ArrayLike[ArrayT], tiling: Tilings, *, axis: int = -1, flatten: bool = True) -> ArrayT:
    """The slope of each output of `activate` with respect to its own unit, in the same layout.

    It is what autodiff gives, so NumPy users can train too: multiply the outputs' gradient by it, and sum over tiles.

    Examples
    --------
    >>> import fta
    >>> fta.derivative([0.375], fta.Tiling(0, 1, 4))
    array([-1.,  0.,  1.,  0.])
    """
    return per_tile(_slopes, namespace_of(z), z, tiling, axis, flatten)
