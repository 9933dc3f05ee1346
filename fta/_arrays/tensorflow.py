"""TensorFlow, which has no Array API namespace. This is as much of one as the core calls."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fta._arrays import private_names
from fta._arrays.namespace import MOST_UNROLLED, Array, Execution, QuietNamespace


class _TensorFlow(QuietNamespace):
    float32, float64 = tf.float32, tf.float64
    astype = staticmethod(tf.cast)
    isfinite, isnan = staticmethod(tf.math.is_finite), staticmethod(tf.math.is_nan)
    log, log1p = staticmethod(tf.math.log), staticmethod(tf.math.log1p)
    any, max, sum = staticmethod(tf.reduce_any), staticmethod(tf.reduce_max), staticmethod(tf.reduce_sum)
    cumulative_sum = staticmethod(tf.cumsum)
    stop_gradient = staticmethod(tf.stop_gradient)

    def execution(self, x: Array) -> Execution:
        in_xla = private_names.has("seeing jit_compile") and tf.__internal__.get_enclosing_xla_context() is not None
        return Execution.XLA if in_xla else Execution.TENSORFLOW

    def peek(self, x: Array) -> Array | None:
        return None if tf.is_symbolic_tensor(x) else x.numpy()

    def as_array(self, x: Any) -> Array:
        x = tf.convert_to_tensor(x)
        if x.shape.rank is None:
            raise ValueError("A tensor's rank is unknown. Give it a shape such as [None, 64] with tf.ensure_shape.")
        return x

    def kind(self, dtype: Any) -> str:
        dtype = tf.as_dtype(dtype)  # A Keras variable gives its dtype as text.
        return "integer" if dtype.is_integer or dtype.is_bool else str(dtype.name)

    def default_float(self, other: Array) -> Any:
        return tf.float32

    def like(self, value: Any, other: Array) -> Array:
        if tf.is_tensor(value):
            return self.cast(self.as_array(value), other.dtype)
        # tf.cast would take a Python number through float32.
        return tf.constant(np.asarray(value, other.dtype.as_numpy_dtype))

    def from_host(self, values: Any, other: Array) -> Array:
        return tf.constant(np.asarray(values))

    def to_host(self, x: Array) -> Array:
        return x.numpy()

    def arange(self, stop: Any, other: Array) -> Array:
        return tf.cast(tf.range(stop), other.dtype)

    def as_index(self, x: Array) -> Array:
        return tf.cast(x, tf.int64)

    def largest_index(self, index: Array) -> int:
        return int(index.dtype.max)

    def shape(self, x: Array) -> tuple[Any, ...]:
        return tuple(tf.shape(x)[axis] if size is None else size for axis, size in enumerate(self.static_shape(x)))

    def static_shape(self, x: Array) -> tuple[Any, ...]:
        return tuple(tf.TensorShape(x.shape).as_list())  # With TensorFlow 1's behaviour on, each size is a Dimension.

    def only_if(self, sizes_fit: Any, x: Array, message: Callable[[], str]) -> Array:
        if not tf.is_tensor(sizes_fit):
            return super().only_if(sizes_fit, x, message)
        with tf.control_dependencies([tf.debugging.Assert(sizes_fit, [message()])]):
            # XLA drops assertions. It knows all sizes when it compiles, and refuses this reshape if they do not fit.
            one = tf.reshape(tf.ones([tf.cast(sizes_fit, tf.int32)], x.dtype), [], name="shapes_must_fit")
        return x * one

    def moveaxis(self, x: Array, source: int, destination: int) -> Array:
        order = list(range(x.shape.rank))
        order.insert(destination % x.shape.rank, order.pop(source))
        return tf.transpose(x, order)

    def _is_xla_on_cpu(self, x: Array) -> bool:
        devices = tf.config.get_visible_devices()
        return self.execution(x) is Execution.XLA and all(device.device_type == "CPU" for device in devices)

    def broadcast_last(self, x: Array, size: int) -> Array:
        return tf.concat([x] * size, -1) if size <= MOST_UNROLLED and self._is_xla_on_cpu(x) else x

    def expand(self, function: Callable[..., Array], x: Array, table: Array) -> Array:
        x = x[..., None]
        out = function(self, x, table)
        out = tf.where(self.isnan(x), tf.stop_gradient(out), out)  # Forward mode would multiply NaN by a tangent of 0.
        if self._is_xla_on_cpu(x):
            # Fused with the reshape, the loop would divide each index by k. A scatter of zeros keeps them apart.
            count = 2 * tf.reduce_min(tf.minimum(tf.shape(out), 1))  # XLA would fuse one. An empty array takes none.
            origin = tf.zeros([count, out.shape.rank], tf.int32)
            out = tf.tensor_scatter_nd_add(out, origin, tf.zeros([count], out.dtype))
        return self.merge_last_axes(out)

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        if not tf.is_tensor(a):
            a = self.like(a, b)
        return tf.where(condition, a, self.like(b, a))

    def matmul(self, a: Array, b: Array) -> Array:
        return tf.matmul(a, b) if a.shape.rank > 1 else tf.matmul(a[None], b)[0]

    def take_rows(self, table: Array, index: Array) -> Array:
        return tf.gather(table, index)

    def take_columns(self, table: Array, index: Array) -> Array:
        return tf.gather(table, index, axis=1)

    def take_along_axis(self, x: Array, index: Array, *, axis: int) -> Array:
        return tf.gather(x, index, axis=axis, batch_dims=x.shape.rank - 1)

    def refuses_bad_indices(self, index: Array) -> bool:
        return bool(tf.executing_eagerly() and "CPU" in index.device)

    def _positions(self, index: Array) -> Array:
        """An index along the last axis, with the place on every other axis stacked before it."""
        *rows, _ = sizes = self.shape(index)
        places = [self.arange(size, index)[(..., *[None] * (len(rows) - axis))] for axis, size in enumerate(rows)]
        return tf.stack([*(tf.broadcast_to(place, sizes) for place in places), index], axis=-1)

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        return tf.tensor_scatter_nd_add(base, self._positions(index), values)

    def is_writable(self, x: Any, values: Array) -> bool:
        return isinstance(x, tf.Variable)

    def add_into(self, x: Array, index: Array | None, values: Array) -> None:
        if index is None:
            x.assign_add(values)
        else:
            x.gather_nd(self._positions(index))  # This refuses a bad index before anything is added.
            x.scatter_nd_add(self._positions(index), values)


TENSORFLOW = _TensorFlow("TensorFlow", tf)
