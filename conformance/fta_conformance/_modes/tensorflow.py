"""TensorFlow, eager, in a graph, and under XLA."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from fta_conformance._modes.base import Differentiating, Function
from fta_conformance._modes.xla import fast_math
from fta_conformance._reference.floats import Format

# Each case is a new function, which TensorFlow takes for needless retracing.
tf.get_logger().addFilter(lambda record: "Backend.transform" not in record.getMessage())


class Backend(Differentiating):
    def __init__(self, backend: str, name: str, device: str) -> None:
        super().__init__(backend, name, device)
        kind, _, index = device.replace("cuda", "gpu").upper().partition(":")
        devices = tf.config.list_logical_devices(kind)
        if int(index or 0) >= len(devices):
            raise RuntimeError(f"TensorFlow has no device {device!r}.")
        self.device, self.on_gpu = devices[int(index or 0)].name, kind == "GPU"
        self.cost, self.loops_quickly = int(name != "eager"), name != "eager"

    def put(self, values: Any, dtype: Format | None) -> Any:
        return tf.identity(np.array(values, tf.as_dtype(dtype.name).as_numpy_dtype if dtype else None))

    def get(self, array: Any) -> Any:
        return np.asarray(array, np.float32 if array.dtype in (tf.float16, tf.bfloat16) else None)

    def owns(self, value: Any) -> bool:
        return isinstance(value, tf.Tensor)

    def dtype_name(self, array: Any) -> str:
        return str(array.dtype.name)

    def scope(self, dtype: Format) -> Any:
        return tf.device(self.device)

    def shortcuts(self) -> dict[str, str]:
        lowered = self.on_gpu and tf.config.experimental.tensor_float_32_execution_enabled()
        return (fast_math() if self.name == "xla" else {}) | ({"matmul": "TensorFloat-32"} if lowered else {})

    @contextmanager
    def exact_matmul(self) -> Iterator[None]:
        before = tf.config.experimental.tensor_float_32_execution_enabled()
        tf.config.experimental.enable_tensor_float_32_execution(False)
        try:
            yield
        finally:
            tf.config.experimental.enable_tensor_float_32_execution(before)

    def transform(self, function: Any) -> Any:
        if not self.cost:
            return function
        return tf.function(lambda *arrays: function(*arrays), jit_compile=self.name == "xla", autograph=False)

    def pullback(self, function: Function) -> Any:
        def both(arrays: Any, cotangent: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(arrays)
                outputs = function(*arrays)
            gradients = tape.gradient(list(outputs), arrays, cotangent)
            return outputs, [None if each is None else tf.convert_to_tensor(each) for each in gradients]

        return self.transform(both)

    def push(self, function: Function, array: Any) -> Sequence[Any]:
        def tangents(z: Any) -> Any:
            with tf.autodiff.ForwardAccumulator(z, tf.ones_like(z)) as accumulator:
                outputs = function(z)
            return accumulator.jvp(outputs, unconnected_gradients="zero")

        return self.prepare(tangents)(array)

    def loop(self, step: Function, w: Any, stream: Sequence[Any]) -> Any:
        if not self.cost:
            return super().loop(step, w, stream)
        return self.prepare(lambda w, *stream: tf.foldl(lambda w, items: step(w, *items)[0], stream, w))(w, *stream)
