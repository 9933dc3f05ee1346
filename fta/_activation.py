"""The Fuzzy Tiling Activation (Pan, Banman and White 2021) and its derivative."""

from fta._layout import Tilings, per_tile
from fta._lookup import dense_slopes, dense_values
from fta._namespaces import Array, namespace_of, traceable
from fta._shortcut import shortcut
from fta._tiling import Tiling


@traceable
def activate(z: Array, tiling: Tilings, *, axis: int = -1, flatten: bool = True) -> Array:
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
    if axis == -1 and flatten and type(tiling) is Tiling:
        out = shortcut(namespace_of(z), z, tiling)
        if out is not None:
            return out
    return per_tile(dense_values, z, tiling, axis, flatten)


@traceable
def derivative(z: Array, tiling: Tilings, *, axis: int = -1, flatten: bool = True) -> Array:
    """The slope of each output of `activate` with respect to its own unit, in the same layout.

    It is what autodiff gives, so NumPy users can train too: multiply the outputs' gradient by it, and sum over tiles.

    Examples
    --------
    >>> import fta
    >>> fta.derivative([0.375], fta.Tiling(0, 1, 4))
    array([-1.,  0.,  1.,  0.])
    """
    return per_tile(dense_slopes, z, tiling, axis, flatten)
