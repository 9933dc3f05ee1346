"""Radial basis functions on a tiling's edges: the FTA paper's smooth but dense baseline."""

from fta._arrays import Array, ArrayLike, ArrayT, Namespace, namespace_of, traceable
from fta._plumbing.arguments import read_number
from fta._tiles.layout import per_tile
from fta._tiles.tables import Tables
from fta._tiles.tiling import Tilings

_FAR = 30.0  # exp(-30 ** 2) is 0 in every dtype.


@traceable
def rbf(z: ArrayLike[ArrayT], tiling: Tilings, sigma: float, *, axis: int = -1, flatten: bool = True) -> ArrayT:
    """exp(-(z - left edge) ** 2 / sigma) for each tile, laid out as by `activate`. The tiling's eta plays no part.

    NaN gives NaN, and ±inf gives zeros with zero gradient.

    Examples
    --------
    >>> import fta
    >>> fta.rbf([0.0], fta.Tiling(0, 2, 2), sigma=1.0).round(4)
    array([1.    , 0.3679])
    """
    sigma = read_number("sigma", sigma, 1e-30, 1e30)
    reach = _FAR * sigma**0.5

    def bumps(xp: Namespace, z: Array, tables: Tables) -> Array:
        left_edges = xp.with_rank(xp.load(tables.edges, z)[..., :-1], len(z.shape) + 1)
        distance = xp.clip(z[..., None] - left_edges, -reach, reach)
        return xp.merge_last_axes(xp.exp(distance * distance * (-1 / sigma)))

    return per_tile(bumps, namespace_of(z), z, tiling, axis, flatten)
