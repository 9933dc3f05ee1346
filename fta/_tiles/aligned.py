"""Aligned tilings: the width and eta are one power of two, and the bounds are multiples of it.

Scaling by a power of two is exact. So arithmetic finds an input's cell with no search, and `z * slope + intercept`
rounds once, to the same number as the definition's `(z - anchor) * slope + offset`.
"""

import numpy as np

from fta._arrays import NUMPY, Array, Namespace, constant
from fta._tiles.breakpoints import Geometry, breakpoints
from fta._tiles.definition import Breakpoints, flushed, line_at


def is_aligned(geometry: Geometry, unit: Breakpoints) -> bool:
    low, width, tiles, eta, _ = geometry
    if eta != width or low % width or (width.numerator * width.denominator).bit_count() != 1:
        return False
    halves_are_exact = abs(low) / width + tiles < 2**20
    return halves_are_exact and np.array_equal(unit, breakpoints(geometry, unit.left.dtype.type))  # None is moved.


class Aligned:
    """The lines of an aligned tiling.

    Cell 0 is for NaN. The others are in turn an edge, and the open interval up to the next. They go on past the ramps.
    """

    def __init__(self, geometry: Geometry, unit: Breakpoints) -> None:
        self.width, self.zero_below = float(geometry.width), float(unit.zero_below[0])
        points = float(geometry.low) + self.width / 2 * np.arange(-5, 2 * geometry.tiles + 5)  # One in each cell.
        self.lowest, self.highest = float(points[1]), float(points[-1])
        line = line_at(NUMPY, points.astype(unit.left.dtype)[:, None], unit)
        intercept = line.offset - line.anchor * line.slope
        intercept[0] = np.nan  # In the product instead, NaN would reach the tangents of TensorFlow's forward mode.
        self.slope, self.intercept = constant(line.slope), constant(intercept)

    def _cells(self, xp: Namespace, z: Array) -> Array:
        z = xp.where(xp.is_zero(z), 0.0, z)
        z = xp.minimum(xp.maximum(z, xp.like(self.lowest, z)), xp.like(self.highest, z))
        edge = xp.floor(z * (1 / self.width))
        # If that product is flushed to 0, a negative z is below its edge, and the sign still gives the right cell.
        return 2 * edge + xp.sign(z - edge * self.width) + (1 - 2 * self.lowest / self.width)

    def outputs(self, xp: Namespace, z: Array) -> Array:
        """Shape (..., units) gives (..., units, tiles)."""
        is_nan = xp.isnan(z)
        z = xp.where(is_nan, 0.0, z)
        cell = xp.as_index(xp.where(is_nan, 0.0, self._cells(xp, xp.stop_gradient(z))))
        out = flushed(xp, z, self.zero_below)[..., None] * xp.take_rows(xp.load(self.slope, z), cell)
        out += xp.take_rows(xp.load(self.intercept, z), cell)
        return out
