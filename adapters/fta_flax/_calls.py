"""The calls that the NNX and Linen layers share."""

from typing import Any

import jax
import jax.numpy as jnp
from flax.linen.dtypes import promote_dtype

import fta
from fta._auto_scale import rescale_in_layer
from fta._tiles import Tilings


def dense(z: Any, tiling: Tilings, kernel: jax.Array, bias: jax.Array | None, dtype: Any) -> jax.Array:
    """`fta.linear` in the dtype that a Flax dense layer would use. FTA sees `z` before any rounding to it."""
    z = jnp.asarray(z)
    _, kernel, bias = promote_dtype(z, kernel, bias, dtype=dtype)
    out: jax.Array = fta.linear(z, tiling, kernel, bias).astype(kernel.dtype)
    return out


def rescaled(layer: Any, z: Any, state: Any, training: bool, mask: Any) -> tuple[jax.Array, jax.Array | None]:
    """The scaled `z`, and the state to store if it has changed. A restored checkpoint may hold NumPy arrays."""
    mask = None if mask is None else jnp.asarray(mask, bool)
    return rescale_in_layer(
        layer, jnp.asarray(z), jnp.asarray(state), training=training, mask=mask, replicas=layer.axis_name
    )
