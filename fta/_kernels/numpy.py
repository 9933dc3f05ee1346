"""The loops on NumPy arrays of any leading shape."""

import math

import numpy as np

from fta._arrays import Array
from fta._kernels import loops
from fta._tiles.tables import Tables


def _rows(x: Array) -> Array:
    return np.ascontiguousarray(x).reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _windows(tables: Tables) -> tuple[Array, Array, Array, Array]:
    assert tables.windows is not None
    anchor, slope, offset = tables.windows
    return tables.first.host, anchor.host, slope.host, offset.host


def find_cells(z: Array, tables: Tables) -> tuple[Array, Array]:
    """`z` as rows, and each input's cell."""
    rows = _rows(z)
    cells = np.empty(rows.shape, np.int32)
    loops.find_cells(rows, tables.ends.host, cells)
    return rows, cells


def outputs(rows: Array, cells: Array, tables: Tables, shape: tuple[int, ...]) -> Array:
    out = np.zeros((*rows.shape, tables.tiles), rows.dtype)
    loops.write_windows(rows, cells, *_windows(tables), out)
    return out.reshape(*shape, tables.tiles)


def outputs_gradient(cells: Array, tables: Tables, out_gradient: Array) -> Array:
    first, _, slope, _ = _windows(tables)
    z_gradient = np.zeros(cells.shape, slope.dtype)
    loops.sum_windows(cells, first, slope, out_gradient.reshape(*cells.shape, tables.tiles), z_gradient)
    return z_gradient.reshape(out_gradient.shape[:-1])


def product(rows: Array, cells: Array, tables: Tables, weight: Array, shape: tuple[int, ...]) -> Array:
    out = np.empty((len(rows), weight.shape[1]), rows.dtype)
    loops.multiply_windows(rows, cells, *_windows(tables), weight, out)
    return out.reshape(*shape[:-1], weight.shape[1])


def product_gradients(
    z: Array, cells: Array, tables: Tables, weight: Array, out_gradient: Array
) -> tuple[Array, Array]:
    z_gradient, weight_gradient = np.zeros(cells.shape, z.dtype), np.zeros_like(weight)
    arrays = weight, _rows(out_gradient), z_gradient, weight_gradient
    loops.multiply_windows_gradients(_rows(z), cells, *_windows(tables), *arrays)
    return z_gradient.reshape(z.shape), weight_gradient


def activate(z: Array, tables: Tables, plain: object) -> Array:
    return outputs(*find_cells(z, tables), tables, z.shape)


def linear(z: Array, weight: Array, tables: Tables, plain: object) -> Array:
    return product(*find_cells(z, tables), tables, weight, z.shape)
