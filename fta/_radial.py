"""Radial basis functions on a tiling's edges: the FTA paper's smooth but dense baseline."""

from fta._arguments import NUMBERS
from fta._layout import Tilings, per_tile
from fta._lookup import edges
from fta._namespaces import Array, Namespace, traceable
from fta._tiling import Tiling

_FAR = 30.0  # exp(-30 ** 2) is 0 in every dtype.


@traceable
def rbf(z: Array, tiling: Tilings, sigma: float, *, axis: int = -1, flatten: bool = True) -> Array:
    """exp(-(z - left edge) ** 2 / sigma) for each tile, laid out as by `activate`. The tiling's eta plays no part.

    NaN gives NaN, and ±inf gives zeros with zero gradient.

    Examples
    --------
    >>> import fta
    >>> fta.rbf([0.0], fta.Tiling(0, 2, 2), sigma=1.0).round(4)
    array([1.    , 0.3679])
    """
    if isinstance(sigma, bool) or not isinstance(sigma, NUMBERS) or not 1e-30 <= sigma <= 1e30:
        raise ValueError(f"sigma must be a number from 1e-30 to 1e30, but got sigma={sigma!r}.")
    reach = _FAR * float(sigma) ** 0.5

    def bumps(xp: Namespace, z: Array, tiling: Tiling) -> Array:
        distance = xp.clip(z[..., None] - edges(xp, z, tiling)[..., :-1], -reach, reach)
        return xp.exp(distance * distance * (-1 / float(sigma)))

    return per_tile(bumps, z, tiling, axis, flatten)
