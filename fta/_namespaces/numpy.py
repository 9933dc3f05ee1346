"""NumPy. Array methods and scalars stand in for functions whose Python wrappers cost more than a small array's work."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fta._namespaces.standard import SMALL, Array, Namespace

if TYPE_CHECKING:
    from fta._constants import Constants


class _NumPy(Namespace):
    can_spread = can_look = True
    float32 = np.dtype(np.float32)
    float64 = np.dtype(np.float64)
    abs = staticmethod(abs)
    as_array = to_host = staticmethod(np.asarray)  # type: ignore[assignment]

    def owns(self, x: Any) -> bool:
        return isinstance(x, np.ndarray | np.generic)

    def column(self, x: Array) -> Array:
        return x[..., None] if x.ndim else x

    def minimum(self, a: Array, b: Array) -> Array:
        if type(a) is type(b) is not np.ndarray and a <= b:
            return a
        return np.minimum(a, b)

    def kind(self, dtype: Any) -> str:
        return "integer" if dtype.kind in "iub" else str(dtype.name)

    def like(self, value: Any, other: Array) -> Array:
        if type(value) is float:
            return other.dtype.type(value)
        if type(value) is np.ndarray and value.dtype == other.dtype and value.ndim:
            return value
        return np.asarray(value).astype(other.dtype, casting="same_kind", copy=False)[()]

    def from_host(self, values: Any, other: Array) -> Array:
        return np.asarray(values)

    def host_view(self, x: Array) -> Array | None:
        return x if type(x) is np.ndarray and x.ndim and x.dtype.char in "fd" and x.dtype.isnative else None

    def add_row_products(self, base: Array, slopes: Array, z: Array, shape: tuple[int, ...]) -> Array:
        """`base + slopes * z[..., None]`, reshaped. All but `z` are NumPy arrays, and may be overwritten."""
        slopes *= z[..., None]
        slopes += base
        return slopes.reshape(shape)

    def add_products_at(self, base: Array, tile: Array, slopes: Array, z: Array) -> Array:
        """Add each `slopes[i] * z` at `tile[i]` of flattened outputs. All but `z` are NumPy's, and get overwritten."""
        slopes *= z
        tile += np.arange(0, base.size, base.size // z.size).reshape(z.shape)
        np.add.at(base.reshape(-1), tile.reshape(-1), slopes.reshape(-1))
        return base

    def constant(self, constants: Constants, name: str, other: Array) -> Array:
        return constants.arrays[name]

    def astype(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype)

    def as_index(self, x: Array) -> Array:
        return x.astype(np.intp)

    def reshape(self, x: Array, shape: tuple[int, ...]) -> Array:
        return x.reshape(shape)

    def searchsorted(self, edges: Array, x: Array, *, side: str) -> Array:
        return edges.searchsorted(x, side)

    def is_small(self, x: Array, outputs_each: int) -> bool:
        return bool(x.size * outputs_each <= SMALL)

    def all_known(self, condition: Array) -> bool:
        return bool(condition if type(condition) is np.bool_ else condition.all())

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        if type(condition) is np.bool_ and type(a) is type(b) is not np.ndarray:
            return a if condition else b
        chosen: Array = np.where(condition, a, b)
        return chosen[()]

    def clip(self, x: Array, low: float, high: float) -> Array:
        return x.clip(low, high)

    def bucket(self, x: Array, low: Array, high: Array, scale: Array) -> Array:
        position = x.clip(low, high)
        position -= low
        position *= scale
        position[np.isnan(position)] = 0
        return position.astype(np.intp)

    def multiply(self, scratch: Array, factor: Array) -> Array:
        if factor.ndim == scratch.ndim and factor.shape != scratch.shape:
            factor = factor.repeat(scratch.shape[-1], -1)  # NumPy broadcasts slowly along a short last axis.
        scratch *= factor
        return scratch

    def count(self, total: Array, condition: Array) -> Array:
        total += condition
        return total

    def dot(self, a: Array, b: Array) -> Array:
        return a.dot(b) if a.ndim == b.ndim == 1 else np.vecdot(a, b)

    def rows(self, table: Array, index: Array) -> Array:
        return table.take(index, 0)

    def columns(self, table: Array, index: Array) -> Array:
        return table.take(index, 1)

    def gathers_faster(self, z: Array, tiles: int, active: int, outputs: int) -> bool:
        return active * (outputs + 24) <= 2 * tiles and not self.is_small(z, tiles * (1 + outputs // 8))

    def weighted_rows(self, table: Array, index: Array, weights: Array) -> Array:
        rows = table.take(index, 0) if table.flags.c_contiguous else table[index]  # `take` would copy all of it.
        return np.matmul(weights[..., None, :], rows).sum(0)[..., 0, :]

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        total = np.array(base)
        np.add.at(total, (*np.indices(index.shape, sparse=True)[:-1], index), values)
        return total

    def spread(self, z: Array, first: Array, window: Array, tiles: int) -> Array:
        """Shape (*z.shape, tiles): `window[i]` at tile `first + i`, elsewhere 0, or NaN where `z` is NaN."""
        size = math.prod(z.shape)
        out = np.zeros(size * tiles, z.dtype)
        starts = first.reshape(size) + np.arange(0, size * tiles, tiles)
        for offset, values in enumerate(window):
            out[offset:][starts] = values.reshape(size)
        dense = out.reshape(*z.shape, tiles)
        dense[np.isnan(z)] = np.nan
        return dense


NUMPY: Namespace = _NumPy("NumPy", np)
