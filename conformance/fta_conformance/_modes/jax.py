"""JAX, eager and under jit and vmap."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fta_conformance._modes.base import Differentiating, Function
from fta_conformance._modes.xla import fast_math
from fta_conformance._reference.floats import FLOAT64, Format


def _mapped(function: Function) -> Function:
    """Run under vmap, as the second of two different members of a batch."""

    def second(*arrays: Any) -> Any:
        outputs = jax.vmap(function)(*[jnp.stack([jnp.zeros_like(array), array]) for array in arrays])
        return tuple(output[1] for output in outputs)

    return second


class Backend(Differentiating):
    def __init__(self, backend: str, name: str, device: str) -> None:
        super().__init__(backend, name, device)
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Other backends share the device.
        platform, _, index = device.partition(":")
        self.device = jax.devices(platform)[int(index or 0)]
        # Run eagerly, each operation is compiled by itself, for each new shape.
        self.cost, self.loops_quickly = 1 if name == "jit" else 2, name != "eager"

    def put(self, values: Any, dtype: Format | None) -> Any:
        return jax.device_put(np.array(values, jnp.dtype(dtype.name) if dtype else None), self.device)

    def get(self, array: Any) -> Any:
        return np.asarray(array, np.float32 if array.dtype in (jnp.float16, jnp.bfloat16) else None)

    def owns(self, value: Any) -> bool:
        return isinstance(value, jax.Array) and value.devices() == {self.device}

    @contextmanager
    def scope(self, dtype: Format) -> Iterator[None]:
        with jax.enable_x64(dtype == FLOAT64), jax.default_device(self.device):
            yield

    def shortcuts(self) -> dict[str, str]:
        precision = getattr(jax.config, "jax_default_matmul_precision", None)
        lowered = self.device.platform != "cpu" and precision not in ("highest", "float32")
        return fast_math() | ({"matmul": f"jax_default_matmul_precision={precision}"} if lowered else {})

    def exact_matmul(self) -> Any:
        return jax.default_matmul_precision("highest")

    def _in_batch(self, function: Function) -> Function:
        return _mapped(function) if self.name == "vmap" else function

    def _compile(self, function: Any) -> Any:
        return function if self.name == "eager" else jax.jit(function)

    def transform(self, function: Function) -> Any:
        return self._compile(self._in_batch(function))

    def pullback(self, function: Function) -> Any:
        def both(arrays: Any, cotangent: Any) -> Any:
            outputs, pullback = jax.vjp(self._in_batch(function), *arrays)
            return outputs, pullback(tuple(cotangent))

        return self._compile(both)

    def push(self, function: Function, array: Any) -> Sequence[Any]:
        return self.prepare(lambda z: jax.jvp(function, (z,), (jnp.ones_like(z),))[1])(array)

    def loop(self, step: Function, w: Any, stream: Sequence[Any]) -> Any:
        if self.name == "eager":
            return super().loop(step, w, stream)
        return jax.lax.scan(lambda w, items: (self._in_batch(step)(w, *items)[0], None), w, tuple(stream))[0]
