"""MLX. Its arrays have no device, its types follow the standard only in part, and it checks no index."""

from typing import Any

import mlx.core as mx
import numpy as np

from fta._arrays.namespace import Array, Execution, QuietNamespace


def _along_last_axis(index: Array) -> tuple[Array, ...]:
    """An index along the last axis, as one for every axis."""
    *leading, _ = index.shape
    rows = [mx.arange(size).reshape(size, *[1] * (len(leading) - axis)) for axis, size in enumerate(leading)]
    return *rows, mx.stop_gradient(index)


class _Mlx(QuietNamespace):
    def execution(self, x: Array) -> Execution:
        return Execution.MLX

    def peek(self, x: Array) -> Array | None:
        try:
            mx.eval(x)
        except ValueError:  # Nothing else tells that mx.compile or mx.vmap is tracing.
            return None
        return self.to_host(x)

    def stop_gradient(self, x: Array) -> Array:
        return mx.stop_gradient(x)

    def is_boolean(self, dtype: Any) -> bool:
        return bool(dtype == mx.bool_)

    def _default_dtype(self, kind: str, other: Array) -> Any:
        return mx.int64 if kind == "indexing" else mx.float32

    def like(self, value: Any, other: Array) -> Array:
        return (
            self.cast(value, other.dtype) if isinstance(value, mx.array) else mx.array(np.asarray(value), other.dtype)
        )

    def from_host(self, values: Any, other: Array) -> Array:
        values = np.asarray(values)
        if values.dtype.kind == "i":
            return mx.array(values, mx.int64)
        return mx.array(values, mx.float64 if values.dtype == np.float64 else None)  # MLX would round it to float32.

    def to_host(self, x: Array) -> Array:
        return np.array(x.astype(mx.float32) if x.dtype == mx.bfloat16 else x)

    def unstack(self, table: Array) -> list[Array]:
        return [self.from_host(row, table) for row in np.array(table)]  # mx.compile would slice it on every call.

    def arange(self, stop: Any, other: Array) -> Array:
        return mx.arange(stop, dtype=other.dtype)

    def sum(self, x: Array, *, axis: int | None = None) -> Array:
        if axis is None and x.ndim > 1:  # The CPU adds term by term, which is 3% off after two million terms.
            return self.sum(mx.sum(x, -1))
        return mx.sum(x, axis)

    # MLX refuses to differentiate anything that gathers or scatters, if the index depends on the argument.

    def argsort(self, x: Array, *, axis: int, stable: bool) -> Array:
        return mx.argsort(mx.stop_gradient(x), axis)  # It is always stable.

    def take_rows(self, table: Array, index: Array) -> Array:
        return mx.take(table, mx.stop_gradient(index), axis=0)

    def take_columns(self, table: Array, index: Array) -> Array:
        return mx.take(table, mx.stop_gradient(index), axis=1)

    def take_along_axis(self, x: Array, index: Array, *, axis: int) -> Array:
        return mx.take_along_axis(x, mx.stop_gradient(index), axis)

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        return base.at[_along_last_axis(index)].add(values)


MLX = _Mlx("MLX", mx)
