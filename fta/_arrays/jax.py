"""JAX. New arrays name no device: a tracer has none, and they follow the arrays that they meet."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from fta._arrays.namespace import MOST_UNROLLED, Array, Constant, Execution, Namespace


def _is_sharded(x: Array) -> bool:
    """Whether `x` is split over a mesh's explicit axes. A gather then has to be told how to split its result."""
    return any(jax.typeof(x).sharding.spec)


def _on_mesh_of(like: Array, *axes: Any) -> Any:
    mesh = (jax.typeof(like) if isinstance(like, jax.core.Tracer) else like).sharding.mesh
    return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))  # type: ignore[no-untyped-call]


def _sharding(like: Array, before: int = 0, after: int = 0) -> Any:
    """The sharding of `like` with further axes around it, or None if it has none."""
    if not _is_sharded(like):
        return None
    return _on_mesh_of(like, *[None] * before, *jax.typeof(like).sharding.spec, *[None] * after)


def _row_sharding(like: Array) -> Any:
    """The sharding of the leading axes of `like`, with a last axis that is whole."""
    return _on_mesh_of(like, *jax.typeof(like).sharding.spec[:-1], None)


def _positions(index: Array) -> tuple[Array, ...]:
    """An index along the last axis, as one for every axis."""
    return *jnp.indices(index.shape, sparse=True)[:-1], index


class _Jax(Namespace):
    def execution(self, x: Array) -> Execution:
        return Execution.UNKNOWN if _is_sharded(x) else Execution.XLA

    def peek(self, x: Array) -> Array | None:
        x = jax.lax.stop_gradient(x)  # Under an eager jax.grad, this leaves the plain array.
        return None if isinstance(x, jax.core.Tracer) else np.asarray(x)

    def ignoring_overflow(self) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any] = jax.debug_infs(False)
        return context

    def stop_gradient(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)

    def default_float(self, other: Array) -> Any:
        return jnp.result_type(float)

    def like(self, value: Any, other: Array) -> Array:
        return jnp.asarray(value, dtype=other.dtype)

    def from_host(self, values: Any, other: Array) -> Array:
        return jnp.asarray(values)

    def load(self, constant: Constant, other: Array) -> Array:
        with jax.debug_nans(False):  # A NaN that a table holds on purpose is no fault of the caller's.
            return jnp.asarray(constant.host)

    def to_host(self, x: Array) -> Array:
        return np.asarray(x)

    def arange(self, stop: Any, other: Array) -> Array:
        return jnp.arange(stop, dtype=other.dtype)

    def as_index(self, x: Array) -> Array:
        return x.astype(int)

    def with_rank(self, x: Array, rank: int) -> Array:
        return jax.lax.broadcast_to_rank(x, rank) if 0 < x.ndim < rank else x

    def broadcast_rows(self, x: Array, other: Array) -> Array:
        shape = *other.shape[:-1], x.shape[-1]
        if not _is_sharded(other):
            return jnp.broadcast_to(x, shape)
        return jax.sharding.reshard(jnp.broadcast_to(x, shape), _row_sharding(other))  # type: ignore[no-untyped-call]

    def broadcast_last(self, x: Array, size: int) -> Array:
        return jnp.concat([x] * size, axis=-1) if size <= MOST_UNROLLED and jax.default_backend() == "cpu" else x

    @partial(jax.jit, static_argnums=(0, 1))
    def expand(self, function: Callable[..., Array], x: Array, table: Array) -> Array:
        if jax.default_backend() != "cpu":
            return super().expand(function, x, table)
        out = function(self, x[..., None], table)
        # Fused with the reshape, the loop would divide each index by k, and take up to ten times as long.
        with set_xla_metadata(inlineable="false"):  # type: ignore[no-untyped-call]
            return jax.jit(self.merge_last_axes)(out)

    def dot(self, a: Array, b: Array) -> Array:
        if a.ndim > b.ndim == 1 and b.size > 16 and not _is_sharded(a):
            return jnp.matmul(a, b, precision="highest")
        return jnp.sum(self.with_rank(a, b.ndim) * self.with_rank(b, a.ndim), axis=-1)  # XLA fuses this.

    def take_rows(self, table: Array, index: Array) -> Array:
        whole = _on_mesh_of(table) if _is_sharded(table) else None
        return table.at[index].get(mode="clip", out_sharding=_sharding(index, after=table.ndim - 1) or whole)

    def take_columns(self, table: Array, index: Array) -> Array:
        return table.at[:, index].get(mode="clip", out_sharding=_sharding(index, before=1))

    def take_along_axis(self, x: Array, index: Array, *, axis: int) -> Array:
        if not _is_sharded(x):
            return jnp.take_along_axis(x, index, axis)
        return x.at[_positions(index)].get(mode="clip", out_sharding=_row_sharding(x))

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        return base.at[_positions(index)].add(values, out_sharding=_sharding(base))


JAX = _Jax("JAX", jnp)
