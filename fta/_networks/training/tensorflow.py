"""TensorFlow's distribution strategies, and `tf.recompute_grad`."""

import traceback
from collections.abc import Hashable
from typing import Any

import tensorflow as tf

from fta._arrays import Array
from fta._training.loop import Loop


class _TensorFlowLoop(Loop):
    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        context = tf.distribute.get_replica_context()
        if context is None or context.num_replicas_in_sync == 1:
            return values
        return tuple(tf.unstack(context.all_reduce("SUM", tf.stack(values))))

    def is_recomputing(self) -> bool:
        # TensorFlow sets no flag. This is the function from which tf.recompute_grad repeats a call.
        return any(frame.f_code.co_name == "inner_recompute_grad" for frame, _ in traceback.walk_stack(None))

    def home(self, x: Array) -> Hashable | None:
        return x.graph if tf.is_symbolic_tensor(x) else None, x.dtype


LOOP = _TensorFlowLoop()
