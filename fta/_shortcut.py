"""The look-up for the commonest call: the paper's ramp, shared settings, and finite inputs on the CPU.

A look-up has no gradient, so NumPy does it, in a fraction of a framework's time. The framework records only the
product with `z`, and its own autodiff takes that from there. At a small batch, the number of calls is most of the cost.
"""

import numpy as np

from fta._namespaces import NUMPY, Array, Namespace
from fta._tiling import Tiling

_FEW_INPUTS = 600
_MOST_OUTPUTS = 8_000_000  # Past this, a framework's own threads can beat NumPy's one.


def _cell(z: Array, arrays: dict[str, Array]) -> Array:
    """Read each cell off a fine grid, and search only for the few inputs that lie beside a threshold."""
    low, high, scale = arrays["fine_grid"]
    cell = arrays["fine_cell"].take(NUMPY.bucket(z, low, high, scale))
    unsure = np.flatnonzero(cell < 0)
    cell.put(unsure, arrays["thresholds"].searchsorted(z.take(unsure), "right"))
    return cell


def shortcut(xp: Namespace, z: Array, tiling: Tiling) -> Array | None:
    """The flattened outputs, or None if this is not such a call."""
    host = xp.host_view(z)
    if host is None:
        return None
    constants, size, tiles = tiling._double if host.itemsize == 8 else tiling._single, host.size, tiling.tiles
    if not constants.has_ramps or size * tiles > _MOST_OUTPUTS or np.count_nonzero(np.isfinite(host)) < size:
        return None
    arrays, shape = constants.arrays, (*host.shape[:-1], host.shape[-1] * tiles)
    if size <= _FEW_INPUTS:
        cell = arrays["thresholds"].searchsorted(host, "right")
        return xp.add_row_products(arrays["row_offset"].take(cell, 0), arrays["row_slope"].take(cell, 0), z, shape)
    # Copy each cell's row of offsets, and add only the few ramps to it.
    cell = _cell(host, arrays)
    offsets = arrays["row_offset"].take(cell, 0).reshape(shape)
    return xp.add_products_at(offsets, arrays["ramp_tile"].take(cell, 1), arrays["ramp_slope"].take(cell, 1), z)
