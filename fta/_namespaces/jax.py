"""JAX. New arrays name no device: a tracer has none, and they follow the arrays that they meet."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fta._namespaces.standard import Array, QuietNamespace


class _Jax(QuietNamespace):
    def like(self, value: Any, other: Array) -> Array:
        return jnp.asarray(value, dtype=other.dtype)

    def from_host(self, values: Any, other: Array) -> Array:
        return jnp.asarray(values)

    def to_host(self, x: Array) -> Array:
        return np.asarray(x)

    def arange(self, stop: Any, other: Array) -> Array:
        return jnp.arange(stop, dtype=other.dtype)

    def as_index(self, x: Array) -> Array:
        return x.astype(int)

    def is_small(self, x: Array, outputs_each: int) -> bool:
        return False

    def stop_gradient(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)

    def dot(self, a: Array, b: Array) -> Array:
        if a.ndim > b.ndim == 1 and b.size > 16:
            return jnp.matmul(a, b, precision="highest")
        return jnp.sum(a * b, axis=-1)  # XLA fuses this with its neighbours.

    def rows(self, table: Array, index: Array) -> Array:
        return jnp.take(table, index, axis=0, mode="clip")

    def columns(self, table: Array, index: Array) -> Array:
        return jnp.take(table, index, axis=1, mode="clip")

    def entries(self, vector: Array, index: Array) -> Array:
        return jnp.take(vector, index, mode="fill")  # JAX cannot raise, so an index out of range gives NaN.

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        return base.at[(*jnp.indices(index.shape, sparse=True)[:-1], index)].add(values)


JAX = _Jax("JAX", jnp)
