"""The loops. `z` and `cells` have shape (rows, units), and the tables are those of `Tables`.

Numba compiles each on its first use. Nothing is cached on disk, so no install has to be writable, and processes that
start together cannot disturb each other. Indices are unsigned, which spares a check for negative ones.
"""

import numba
import numpy as np

from fta._arrays import Array
from fta._tiles.definition import BEYOND

_compiled = numba.njit(nogil=True)
_index = np.uintp


@_compiled
def find_cells(z: Array, ends: Array, cells: Array) -> None:
    """A binary search, taken one step at a time for a whole row, so that no input waits for its last comparison."""
    count = ends.shape[1]
    flat, stride = ends.reshape(-1), count if len(ends) > 1 else 0
    for row in range(z.shape[0]):
        for unit in range(z.shape[1]):
            cells[row, unit] = unit * stride
        size = count
        while size > 1:
            half = size >> 1
            for unit in range(z.shape[1]):
                cells[row, unit] += half * (z[row, unit] >= flat[_index(cells[row, unit] + half - 1)])
            size -= half


@_compiled
def _value(z: Array, anchor: Array, slope: Array, offset: Array) -> Array:
    if abs(z) > BEYOND:
        return offset
    return (z - anchor) * slope + offset


@_compiled
def write_windows(z: Array, cells: Array, first: Array, anchor: Array, slope: Array, offset: Array, out: Array) -> None:
    """`out` has shape (rows, units, tiles), and starts as zeros."""
    for row in range(z.shape[0]):
        for unit in range(z.shape[1]):
            x, cell = z[row, unit], _index(cells[row, unit])
            for i in range(len(slope)):
                out[row, unit, _index(first[cell] + i)] = _value(x, anchor[i, cell], slope[i, cell], offset[i, cell])
            if x != x:
                for tile in range(out.shape[2]):
                    out[row, unit, tile] = x


@_compiled
def sum_windows(cells: Array, first: Array, slope: Array, out_gradient: Array, z_gradient: Array) -> None:
    """The gradient of `write_windows`. `z_gradient` starts as zeros."""
    for row in range(cells.shape[0]):
        for unit in range(cells.shape[1]):
            cell, total = _index(cells[row, unit]), z_gradient[row, unit]
            for i in range(len(slope)):
                total += slope[i, cell] * out_gradient[row, unit, _index(first[cell] + i)]
            z_gradient[row, unit] = total


@_compiled
def window_values(
    z: Array,
    cells: Array,
    first: Array,
    anchor: Array,
    slope: Array,
    offset: Array,
    tiles: int,
    at: Array,
    values: Array,
) -> None:
    """One row's active outputs and their places among the flattened outputs. Both have shape (units * window,)."""
    for unit in range(len(z)):
        cell = _index(cells[unit])
        for i in range(len(slope)):
            at[_index(unit * len(slope) + i)] = unit * tiles + first[cell] + i
            values[_index(unit * len(slope) + i)] = _value(z[unit], anchor[i, cell], slope[i, cell], offset[i, cell])


@_compiled
def multiply_windows(
    z: Array, cells: Array, first: Array, anchor: Array, slope: Array, offset: Array, weight: Array, out: Array
) -> None:
    """`weight` has shape (units * tiles, outputs), and `out` (rows, outputs)."""
    tiles = len(weight) // z.shape[1]
    at, values = np.empty(z.shape[1] * len(slope), np.uintp), np.empty(z.shape[1] * len(slope), z.dtype)
    for row in range(z.shape[0]):
        window_values(z[row], cells[row], first, anchor, slope, offset, tiles, at, values)
        for output in range(weight.shape[1]):
            total = 0.0
            for i in range(len(at)):
                total += values[i] * weight[at[i], output]
            out[row, output] = total


@_compiled
def multiply_windows_gradients(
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
    """The gradients of `multiply_windows`. Both start as zeros."""
    tiles = len(weight) // z.shape[1]
    at, values = np.empty(z.shape[1] * len(slope), np.uintp), np.empty(z.shape[1] * len(slope), z.dtype)
    pulled = np.empty(len(at), z.dtype)
    for row in range(z.shape[0]):
        window_values(z[row], cells[row], first, anchor, slope, offset, tiles, at, values)
        for i in range(len(at)):
            pulled[i] = 0
        for output in range(weight.shape[1]):
            gradient = out_gradient[row, output]
            for i in range(len(at)):
                pulled[i] += gradient * weight[at[i], output]
                weight_gradient[at[i], output] += gradient * values[i]
        for unit in range(z.shape[1]):
            for i in range(len(slope)):
                z_gradient[row, unit] += slope[i, _index(cells[row, unit])] * pulled[_index(unit * len(slope) + i)]
