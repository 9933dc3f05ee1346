"""TensorFlow's distribution strategies, and `tf.recompute_grad`."""

import inspect
from collections import deque
from typing import Any
from weakref import WeakValueDictionary

import tensorflow as tf

from fta._arrays import Array, private_names
from fta._auto_scale.checkpoints import Checkpoint, callers
from fta._auto_scale.loop import Loop

_FILE = inspect.unwrap(tf.recompute_grad).__code__.co_filename
_CHECKPOINTS: WeakValueDictionary[int, Checkpoint] = WeakValueDictionary()
_RECENT: deque[object] = deque(maxlen=4096)


def _checkpoint_of(keywords: dict[str, Any]) -> Checkpoint:
    """A call of `tf.recompute_grad` is known by its dict of keywords, to which nothing can be attached."""
    checkpoint = _CHECKPOINTS.get(id(keywords))
    if checkpoint is None:
        checkpoint = _CHECKPOINTS[id(keywords)] = Checkpoint()
        kept = keywords, checkpoint  # While the dict is kept, no other can have its id.
        if tf.executing_eagerly():
            _RECENT.append(kept)
        else:
            graph = tf.compat.v1.get_default_graph()
            graph._fta_checkpoints = [*getattr(graph, "_fta_checkpoints", ()), kept]
    return checkpoint


class _TensorFlowLoop(Loop):
    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        context = tf.distribute.get_replica_context()
        if context is None or context.num_replicas_in_sync == 1:
            return values
        return tuple(tf.unstack(context.all_reduce("SUM", tf.stack(values))))

    def checkpoints(self) -> tuple[list[Checkpoint], Checkpoint | None]:
        first_runs = []
        for frame in callers():
            if frame.f_code.co_filename == _FILE:
                private_names.require("seeing tf.recompute_grad repeat a call", "Call AutoFTA outside of it.")
                if frame.f_code.co_name == "inner":
                    first_runs.append(_checkpoint_of(frame.f_locals["kwargs"]))
                elif frame.f_code.co_name == "inner_recompute_grad":
                    return first_runs, _checkpoint_of(frame.f_locals["kwargs"])
        return first_runs, None


LOOP = _TensorFlowLoop()
