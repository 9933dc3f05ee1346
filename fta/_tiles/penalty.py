"""A loss that pulls pre-activations back into a tiling's range."""

from fta._arrays import Array, ArrayLike, ArrayT, Namespace, namespace_of, traceable
from fta._tiles.layout import units_last
from fta._tiles.tiling import Tiling, Tilings, each_tiling, tables_for


def out_of_range(xp: Namespace, z: Array, tilings: tuple[Tiling, ...]) -> tuple[Array, Array]:
    """Whether each input is below every tiling's range, and whether it is above."""
    below = above = z == z
    flushed = xp.where(xp.is_zero(z), 0.0, z)
    for tiling in tilings:
        edges = xp.load(tables_for(xp, z, tiling).edges, z)
        low, high = xp.with_rank(edges[..., 0], z.ndim), xp.with_rank(edges[..., -1], z.ndim)
        below, above = below & (flushed < low), above & (flushed > high)
    return below, above


@traceable
def out_of_bounds_penalty(z: ArrayLike[ArrayT], tiling: Tilings, *, axis: int = -1) -> ArrayT:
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
