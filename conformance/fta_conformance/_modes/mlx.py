"""MLX, eager and under mx.compile."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import mlx.core as mx
import numpy as np

from fta_conformance._modes.base import Differentiating, Function
from fta_conformance._reference.floats import FLOAT64, Format


class Backend(Differentiating):
    def __init__(self, backend: str, name: str, device: str) -> None:
        super().__init__(backend, name, device)
        self.device = mx.Device(mx.gpu if self.accelerated else mx.cpu, int(device.partition(":")[2] or 0))
        if not mx.is_available(self.device):
            raise RuntimeError(f"MLX has no device {device!r}.")
        if self.accelerated:
            self.formats = tuple(each for each in self.formats if each != FLOAT64)
        self.cost = 3 if name == "compiled" else 0  # On a CPU, each run of operations goes through a C++ compiler.

    def put(self, values: Any, dtype: Format | None) -> Any:
        return mx.array(np.array(values), getattr(mx, dtype.name) if dtype else None)

    def get(self, array: Any) -> Any:
        return np.array(array.astype(mx.float32) if array.dtype in (mx.float16, mx.bfloat16) else array)

    def owns(self, value: Any) -> bool:
        return isinstance(value, mx.array)

    def scope(self, dtype: Format) -> AbstractContextManager[Any]:
        return mx.stream(self.device)

    def transform(self, function: Any) -> Any:
        return mx.compile(function) if self.cost else function

    def pullback(self, function: Function) -> Any:
        return self.transform(lambda arrays, cotangent: mx.vjp(function, arrays, cotangent))

    def push(self, function: Function, array: Any) -> Sequence[Any]:
        return self.prepare(lambda z: mx.jvp(function, [z], [mx.ones_like(z)])[1])(array)
