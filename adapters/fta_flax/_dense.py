"""The call that the NNX and Linen `FTALinear` share."""

from typing import Any

import jax
import jax.numpy as jnp
from flax.linen.dtypes import promote_dtype

import fta
from fta._layer_support import Tilings


def dense(z: Any, tiling: Tilings, kernel: jax.Array, bias: jax.Array | None, dtype: Any) -> jax.Array:
    """`fta.linear` in the dtype that a Flax dense layer would use. FTA sees `z` before any rounding to it."""
    z = jnp.asarray(z)
    _, kernel, bias = promote_dtype(z, kernel, bias, dtype=dtype)
    out: jax.Array = fta.linear(z, tiling, kernel, bias).astype(kernel.dtype)
    return out
