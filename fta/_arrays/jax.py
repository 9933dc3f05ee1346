"""JAX. New arrays name no device: a tracer has none, and they follow the arrays that they meet."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fta._arrays.namespace import Array, Constant, Execution, QuietNamespace


def _sharding(like: Array, before: int = 0, after: int = 0) -> Any:
    """The sharding of `like` with further axes around it. On a mesh with explicit axes, a gather has to be told."""
    sharding = jax.typeof(like).sharding
    if not any(sharding.spec):
        return None
    spec = jax.sharding.PartitionSpec(*[None] * before, *sharding.spec, *[None] * after)  # type: ignore[no-untyped-call]
    return jax.sharding.NamedSharding(sharding.mesh if isinstance(like, jax.core.Tracer) else like.sharding.mesh, spec)


class _Jax(QuietNamespace):
    def execution(self, x: Array) -> Execution:
        return Execution.GRAPH if _sharding(x) is None else Execution.UNKNOWN

    def peek(self, x: Array) -> Array | None:
        x = jax.lax.stop_gradient(x)  # Under an eager jax.grad, this leaves the plain array.
        return None if isinstance(x, jax.core.Tracer) else np.asarray(x)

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

    def dot(self, a: Array, b: Array) -> Array:
        if a.ndim > b.ndim == 1 and b.size > 16:
            return jnp.matmul(a, b, precision="highest")
        return jnp.sum(self.with_rank(a, b.ndim) * self.with_rank(b, a.ndim), axis=-1)  # XLA fuses this.

    def take_rows(self, table: Array, index: Array) -> Array:
        return table.at[index].get(mode="clip", out_sharding=_sharding(index, after=table.ndim - 1))

    def take_columns(self, table: Array, index: Array) -> Array:
        return table.at[:, index].get(mode="clip", out_sharding=_sharding(index, before=1))

    def take_unchecked(self, vector: Array, index: Array) -> Array:
        return jnp.take(vector, index, mode="fill")  # JAX cannot raise, so an index out of range gives NaN.

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        where = (*jnp.indices(index.shape, sparse=True)[:-1], index)
        return base.at[where].add(values)


JAX = _Jax("JAX", jnp)
