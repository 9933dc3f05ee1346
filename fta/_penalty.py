"""A loss that pulls pre-activations back into a tiling's range."""

from fta._layout import Tilings, each_tiling, units_last
from fta._lookup import out_of_range
from fta._namespaces import Array, namespace_of, traceable


@traceable
def out_of_bounds_penalty(z: Array, tiling: Tilings, *, axis: int = -1) -> Array:
    """The sum over units of z where z > high, and of -z where z < low (Pan, Banman and White 2021, eq. 8).

    Equation 8 has abs(z), which pushes the wrong way when the range excludes 0. This is the authors' program's form.

    Parameters
    ----------
    z : array of shape (..., d)
    tiling : Tiling, or a tuple of them
        With a tuple, the range runs from the lowest `low` to the highest `high`.
    axis : int
        The axis of the units.

    Returns
    -------
    array of shape (...)
        One value per sample. Take its mean, and weigh that into the loss.

    Examples
    --------
    >>> import fta
    >>> fta.out_of_bounds_penalty([[0.5, 3.0, -2.0], [1.0, 0.0, -1.0]], fta.Tiling(-1, 1, 4))
    array([5., 0.])
    """
    xp, tilings = namespace_of(z), each_tiling(tiling)
    z, dtype = xp.widen(z, "z")
    z, _ = units_last(xp, z, tilings, axis)
    below, above = out_of_range(xp, z, tilings)
    return xp.cast(xp.sum(z * (xp.astype(above, z.dtype) - xp.astype(below, z.dtype)), axis=-1), dtype)
