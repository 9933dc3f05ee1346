"""The loops on NumPy arrays of any leading shape. `out` is the caller's contiguous array of zeros."""

import math
from collections.abc import Callable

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


def _forward(
    loop: Callable[..., None], z: Array, tables: Tables, weights: tuple[Array, ...], out: Array
) -> tuple[Array, Array]:
    z = _as_rows(z)
    finite, cells = np.empty(z.shape, z.dtype), np.empty(z.shape, np.uint32)
    grid = tables.grid.host, tables.first_bucket.host, tables.earliest.host, tables.ends.host.ravel()
    loops.find_cells(z, *grid, tables.cells_per_bucket, finite, cells)
    loop(finite, cells, *_windows(tables), *weights, _as_rows(out))
    return finite, cells


def outputs(z: Array, tables: Tables, out: Array) -> tuple[Array, Array]:
    """Write the flattened outputs. It returns, as rows, a finite copy of `z` and its cells."""
    return _forward(loops.write_windows, z, tables, (), out)


def outputs_gradient(cells: Array, tables: Tables, out_gradient: Array) -> Array:
    first, _, slope, _ = _windows(tables)
    z_gradient = np.zeros(cells.shape, slope.dtype)
    loops.sum_windows(first, slope, cells, _as_rows(out_gradient), z_gradient)
    return _from_rows(z_gradient, out_gradient)


def product(z: Array, weight: Array, tables: Tables, out: Array) -> tuple[Array, Array]:
    """As `outputs`, with the outputs times `weight`."""
    sums = np.zeros(out.shape)  # A long sum, taken term by term, needs float64.
    found = _forward(loops.product_loops(weight.shape[1])[0], z, tables, (weight,), sums)
    out[...] = sums
    return found


def product_gradients(
    finite: Array, cells: Array, tables: Tables, weight: Array, out_gradient: Array
) -> tuple[Array, Array]:
    z_gradient, weight_gradient = np.zeros(cells.shape, finite.dtype), np.zeros_like(weight)
    arrays = finite, cells, *_windows(tables), weight, _as_rows(out_gradient), z_gradient, weight_gradient
    loops.product_loops(weight.shape[1])[1](*arrays)
    return _from_rows(z_gradient, out_gradient), weight_gradient


def activate(z: Array, tables: Tables) -> Array:
    out = np.zeros((*z.shape[:-1], z.shape[-1] * tables.tiles), z.dtype)
    outputs(z, tables, out)
    return out


def linear(z: Array, weight: Array, tables: Tables) -> Array:
    out = np.zeros((*z.shape[:-1], weight.shape[1]), z.dtype)
    product(z, weight, tables, out)
    return out
