"""Dense layers as plain arrays, for every network of the FTA paper."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import fta


class Dense(NamedTuple):
    weight: Any
    bias: Any

    def __call__(self, x: Any) -> Any:
        if isinstance(x, fta.Sparse):
            return jnp.einsum("bm,bmo->bo", x.values, self.weight[x.indices]) + self.bias
        return x @ self.weight + self.bias


def glorot(key: Any, *shape: int) -> Dense:
    """A layer whose weight has this shape, with the outputs last."""
    return Dense(jax.nn.initializers.glorot_uniform()(key, shape, jnp.float32), jnp.zeros(shape[-1], jnp.float32))
