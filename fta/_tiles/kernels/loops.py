"""The loops. `z` and `cells` have shape (rows, units), and the other arrays are those of `Tables`."""

from functools import cache
from typing import Any

import numpy as np

from fta._arrays import Array
from fta._arrays.numba import compiled, unsigned
from fta._tiles.cells import NOT_A_NUMBER
from fta._tiles.definition import BEYOND

_compiled = compiled(nogil=True)


@_compiled
def find_cells(
    given: Array, grid: Array, first_bucket: Array, earliest: Array, ends: Array, count: int, z: Array, cells: Array
) -> None:
    """Fill `z` with finite inputs, and search for each among the `count` cells of its bucket. `ends` is flat."""
    per_unit = unsigned(len(first_bucket) > 1)
    for row in range(len(z)):
        for unit in range(unsigned(z.shape[1])):
            x, own = given[row, unit], unit * per_unit
            z[row, unit] = x if abs(x) < BEYOND else BEYOND if x > 0 else -BEYOND if x < 0 else NOT_A_NUMBER
            bucket = (min(max(z[row, unit], grid[0, own]), grid[1, own]) - grid[0, own]) * grid[2, own]
            cells[row, unit] = earliest[unsigned(first_bucket[own] + int(bucket))]
        size = count
        while size > 1:  # A whole row takes each step, so that no input waits for its last comparison.
            half = size >> 1
            for unit in range(unsigned(z.shape[1])):
                cells[row, unit] += half * (z[row, unit] >= ends[cells[row, unit] + unsigned(half - 1)])
            size -= half


@_compiled
def write_windows(z: Array, cells: Array, first: Array, anchor: Array, slope: Array, offset: Array, out: Array) -> None:
    """`out` has shape (rows, units * tiles), and starts as zeros."""
    tiles = unsigned(out.shape[1] // max(z.shape[1], 1))
    for row in range(len(z)):
        for i in range(unsigned(len(slope))):
            for unit in range(unsigned(z.shape[1])):
                cell = cells[row, unit]
                value = (z[row, unit] - anchor[i, cell]) * slope[i, cell] + offset[i, cell]
                out[row, unit * tiles + unsigned(first[cell]) + i] = value
        for unit in range(unsigned(z.shape[1])):
            if z[row, unit] > 1.5 * BEYOND:
                for tile in range(tiles):
                    out[row, unit * tiles + tile] = np.nan


@_compiled
def sum_windows(first: Array, slope: Array, cells: Array, out_gradient: Array, z_gradient: Array) -> None:
    """The gradient of `write_windows`. `z_gradient` starts as zeros."""
    tiles = unsigned(out_gradient.shape[1] // max(cells.shape[1], 1))
    for row in range(len(cells)):
        for unit in range(unsigned(cells.shape[1])):
            cell, total = cells[row, unit], z_gradient[row, unit]
            start = unit * tiles + unsigned(first[cell])
            for i in range(unsigned(len(slope))):
                total += slope[i, cell] * out_gradient[row, start + i]
            z_gradient[row, unit] = total


@cache
def product_loops(outputs: int) -> tuple[Any, Any]:
    """The loop for a product with a weight of shape (units * tiles, outputs), and the loop for its gradients.

    They are compiled for each number of outputs, which unrolls the innermost loop and halves their time.
    """

    @_compiled
    def multiply(
        z: Array, cells: Array, first: Array, anchor: Array, slope: Array, offset: Array, weight: Array, out: Array
    ) -> None:
        tiles = unsigned(len(weight) // max(z.shape[1], 1))
        for row in range(len(z)):
            for unit in range(unsigned(z.shape[1])):
                x, cell = z[row, unit], cells[row, unit]
                start = unit * tiles + unsigned(first[cell])
                for i in range(unsigned(len(slope))):
                    value = (x - anchor[i, cell]) * slope[i, cell] + offset[i, cell]
                    for output in range(outputs):
                        out[row, output] += value * weight[start + i, output]

    @_compiled
    def gradients(
        z: Array,
        cells: Array,
        first: Array,
        anchor: Array,
        slope: Array,
        offset: Array,
        weight: Array,
        out_gradient: Array,
        z_gradient: Array,
        weight_gradient: Array,
    ) -> None:
        tiles = unsigned(len(weight) // max(z.shape[1], 1))
        for row in range(len(z)):
            for unit in range(unsigned(z.shape[1])):
                x, cell, total = z[row, unit], cells[row, unit], z_gradient[row, unit]
                start = unit * tiles + unsigned(first[cell])
                for i in range(unsigned(len(slope))):
                    tile_slope = slope[i, cell]
                    value = (x - anchor[i, cell]) * tile_slope + offset[i, cell]
                    if value != 0:
                        for output in range(outputs):
                            weight_gradient[start + i, output] += value * out_gradient[row, output]
                    if tile_slope != 0:
                        for output in range(outputs):
                            total += tile_slope * (out_gradient[row, output] * weight[start + i, output])
                z_gradient[row, unit] = total

    return multiply, gradients
