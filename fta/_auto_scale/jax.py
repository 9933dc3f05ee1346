"""JAX. Its checkpointing repeats a pure function, and its sharded arrays sum globally, so neither needs help."""

from typing import Any

import jax

from fta._arrays import Array
from fta._auto_scale.loop import Loop


class _JaxLoop(Loop):
    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        return values if replicas is None else tuple(jax.lax.psum(values, replicas))  # type: ignore[no-untyped-call]


LOOP = _JaxLoop()
