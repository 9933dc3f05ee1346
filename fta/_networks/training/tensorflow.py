"""TensorFlow's distribution strategies, and `tf.recompute_grad`."""

import inspect
import traceback
from collections.abc import Hashable
from typing import Any

import tensorflow as tf

from fta._arrays import Array, private_names
from fta._networks.training.loop import Loop


class _TensorFlowLoop(Loop):
    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        context = tf.distribute.get_replica_context()
        if context is None or context.num_replicas_in_sync == 1:
            return values
        return tuple(tf.unstack(context.all_reduce("SUM", tf.stack(values))))

    def is_recomputing(self) -> bool:
        # TensorFlow sets no flag, so look for the function from which tf.recompute_grad repeats a call.
        file = inspect.unwrap(tf.recompute_grad).__code__.co_filename
        callers = [frame.f_code.co_name for frame, _ in traceback.walk_stack(None) if frame.f_code.co_filename == file]
        if callers:
            private_names.require("seeing tf.recompute_grad repeat a call", "Call AutoFTA outside of it.")
        return "inner_recompute_grad" in callers

    def home(self, x: Array) -> Hashable | None:
        return x.graph if tf.is_symbolic_tensor(x) else None, x.dtype


LOOP = _TensorFlowLoop()
