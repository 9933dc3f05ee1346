"""NumPy. Array methods and scalars stand in for functions whose Python wrappers cost more than a small array's work."""

from operator import attrgetter
from typing import Any

import numpy as np

from fta._arrays.namespace import Array, Constant, Execution, Namespace
from fta._arrays.sparse import is_scipy_sparse

_ARRAYS = (np.ndarray, np.generic)


class _NumPy(Namespace):
    values_are_readable = True
    float32 = np.dtype(np.float32)
    float64 = np.dtype(np.float64)
    abs = staticmethod(abs)
    shape = static_shape = staticmethod(attrgetter("shape"))  # type: ignore[assignment]

    def execution(self, x: Array) -> Execution:
        return Execution.HOST_MEMORY

    def known_to_hold(self, condition: Array) -> bool:
        return bool(condition if type(condition) is np.bool_ else np.count_nonzero(condition) == condition.size)

    def owns(self, x: Any) -> bool:
        return isinstance(x, _ARRAYS)

    def as_array(self, x: Any) -> Array:
        array = np.asarray(x)
        if array.dtype.hasobject and hasattr(x, "to_numpy"):  # Columns of mixed or nullable types.
            return x.to_numpy(float, na_value=np.nan)
        if array.dtype.hasobject and is_scipy_sparse(x):
            return x.toarray()
        return array

    def kind(self, dtype: Any) -> str:
        return "integer" if dtype.kind in "iub" else str(dtype.name)

    def is_boolean(self, dtype: Any) -> bool:
        return bool(dtype.kind == "b")

    def default_float(self, other: Array) -> Any:
        return self.float64

    def like(self, value: Any, other: Array) -> Array:
        if type(value) is float:
            return other.dtype.type(value)
        if type(value) is np.ndarray and value.dtype == other.dtype and value.ndim:
            return value
        return self.as_array(value).astype(other.dtype, casting="same_kind", copy=False)[()]

    def from_host(self, values: Any, other: Array) -> Array:
        return np.asarray(values)

    def to_host(self, x: Array) -> Array:
        return np.asarray(x)

    def load(self, constant: Constant, other: Array) -> Array:
        return constant.host

    def astype(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype)

    def as_index(self, x: Array) -> Array:
        return x.astype(np.intp)

    def reshape(self, x: Array, shape: tuple[int, ...]) -> Array:
        return x.reshape(shape)

    def broadcast_rows(self, x: Array, other: Array) -> Array:
        return x if x.shape[:-1] == other.shape[:-1] else super().broadcast_rows(x, other)

    def argsort(self, x: Array, *, axis: int, stable: bool) -> Array:
        return x.argsort(axis, stable=stable)

    def take_along_axis(self, x: Array, index: Array, *, axis: int) -> Array:
        return x[index] if x.ndim == 1 else np.take_along_axis(x, index, axis)

    def minimum(self, a: Array, b: Array) -> Array:
        if type(a) is type(b) is not np.ndarray and a <= b:
            return a
        return np.minimum(a, b)

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        if type(condition) is np.bool_ and type(a) is type(b) is not np.ndarray:
            return a if condition else b
        chosen: Array = np.where(condition, a, b)
        return chosen[()]

    def clip(self, x: Array, low: float, high: float) -> Array:
        return np.minimum(np.maximum(x, low), high)

    def saturate(self, x: Array, limit: float, *, nan: float) -> Array:
        return np.fmin(self.clip(x, -limit, limit), nan)

    def dot(self, a: Array, b: Array) -> Array:
        return a.dot(b) if a.ndim == b.ndim == 1 else np.vecdot(a, b)

    def search(self, ends: Array, x: Array) -> Array | None:
        return ends[0].searchsorted(x, "right") if len(ends) == 1 else None

    def take_rows(self, table: Array, index: Array) -> Array:
        return table.take(index, 0)

    def take_columns(self, table: Array, index: Array) -> Array:
        return table.take(index, 1)

    def weighted_rows(self, table: Array, index: Array, weights: Array) -> Array:
        rows = table.take(index, 0) if table.flags.c_contiguous else table[index]  # `take` would copy all of it.
        return np.matmul(weights[..., None, :], rows).sum(0)[..., 0, :]

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        total = np.array(base)
        self.add_into(total, index, values)
        return total

    def is_writable(self, x: Any, values: Array) -> bool:
        return isinstance(x, np.ndarray) and x.flags.writeable

    def add_into(self, x: Array, index: Array | None, values: Array) -> None:
        if index is None:
            x += values
        else:
            np.add.at(x, index if x.ndim == 1 else (*np.indices(index.shape, sparse=True)[:-1], index), values)

    def spread(self, background: Array, size: int, index: Array, values: Array) -> Array:
        out = np.zeros((*background.shape, size), values.dtype)
        out.reshape(-1)[index + np.arange(0, out.size, size).reshape(background.shape)] = values
        out[np.isnan(background)] = np.nan
        return out


NUMPY: Namespace = _NumPy("NumPy", np)
