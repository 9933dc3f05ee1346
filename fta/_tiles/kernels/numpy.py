"""The loops on NumPy arrays of any leading shape."""

import math

import numpy as np

from fta._arrays import Array
from fta._tiles.kernels import loops
from fta._tiles.tables import Tables


def _as_rows(x: Array) -> Array:
    return np.ascontiguousarray(x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1]))


def _from_rows(rows: Array, like: Array) -> Array:
    return rows if like.ndim == 2 else rows.reshape(*like.shape[:-1], rows.shape[1])


def _windows(tables: Tables) -> tuple[Array, Array, Array, Array]:
    assert tables.windows is not None
    anchor, slope, offset = tables.windows
    return tables.first.host, anchor.host, slope.host, offset.host


def _find_cells(z: Array, tables: Tables) -> tuple[Array, Array]:
    rows = _as_rows(z)
    finite, cells = np.empty(rows.shape, rows.dtype), np.empty(rows.shape, np.uint32)
    grid = tables.grid.host, tables.first_bucket.host, tables.earliest.host
    loops.find_cells(rows, *grid, tables.ends.host.ravel(), tables.cells_per_bucket, finite, cells)
    return finite, cells


def outputs(z: Array, tables: Tables) -> tuple[Array, Array, Array]:
    """The flattened outputs; and as rows, a finite copy of `z` and its cells."""
    finite, cells = _find_cells(z, tables)
    out = np.zeros((len(finite), z.shape[-1] * tables.tiles), z.dtype)
    loops.write_windows(finite, cells, *_windows(tables), out)
    return _from_rows(out, z), finite, cells


def outputs_gradient(cells: Array, tables: Tables, out_gradient: Array) -> Array:
    first, _, slope, _ = _windows(tables)
    z_gradient = np.zeros(cells.shape, slope.dtype)
    loops.sum_windows(cells, first, slope, _as_rows(out_gradient), z_gradient)
    return _from_rows(z_gradient, out_gradient)


def product(z: Array, weight: Array, tables: Tables) -> tuple[Array, Array, Array]:
    """As `outputs`, with the outputs times `weight`."""
    finite, cells = _find_cells(z, tables)
    out = np.zeros((len(finite), weight.shape[1]))  # A long sum, taken term by term, needs float64.
    loops.product_loops(weight.shape[1])[0](finite, cells, *_windows(tables), weight, out)
    return _from_rows(out.astype(z.dtype), z), finite, cells


def product_gradients(
    finite: Array, cells: Array, tables: Tables, weight: Array, out_gradient: Array
) -> tuple[Array, Array]:
    z_gradient, weight_gradient = np.zeros(cells.shape, finite.dtype), np.zeros_like(weight)
    arrays = weight, _as_rows(out_gradient), z_gradient, weight_gradient
    loops.product_loops(weight.shape[1])[1](finite, cells, *_windows(tables), *arrays)
    return _from_rows(z_gradient, out_gradient), weight_gradient


def activate(z: Array, tables: Tables) -> Array:
    return outputs(z, tables)[0]


def linear(z: Array, weight: Array, tables: Tables) -> Array:
    return product(z, weight, tables)[0]
