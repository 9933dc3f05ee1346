"""TensorFlow 1's names, from `tf.compat.v1` and tf_keras."""

import importlib
import warnings
from functools import cache
from typing import Any

from fta_tf1._run import old_mnist
from fta_tf1._run.old_contrib import Contrib
from fta_tf1._run.stand_in import StandIn

_INTERNAL = ("core", "python")
UNCHANGED = tuple(f"tensorflow.{name}" for name in (*_INTERNAL, "compat"))
"""The modules that are imported as they are today."""


@cache
def tensorflow() -> StandIn:
    import tensorflow as tf

    logger = tf.get_logger()
    logger.addFilter(lambda record: "is deprecated" not in record.getMessage())  # All that the program uses is.
    warnings.filterwarnings("ignore", r"`(tf\.layers|tf\.nn\.rnn_cell|layer)\.\w+` is deprecated")
    importlib.import_module("tf_keras")  # Without it, the first tf.layers call would fail with an obscure error.
    tf.compat.v1.disable_v2_behavior()
    internal = {name: importlib.import_module(f"tensorflow.{name}") for name in _INTERNAL}
    # Many programs and libraries import this former name from TensorFlow's insides.
    vars(importlib.import_module("tensorflow.python.util.nest")).setdefault("is_sequence", tf.nest.is_nested)
    mnist = StandIn("tensorflow.examples.tutorials.mnist", input_data=old_mnist)
    examples = StandIn("tensorflow.examples", tutorials=StandIn("tensorflow.examples.tutorials", mnist=mnist))
    contrib = Contrib("tensorflow.contrib")
    return _TensorFlow("tensorflow", tf.compat.v1, compat=tf.compat, contrib=contrib, examples=examples, **internal)


class _TensorFlow(StandIn):
    @property
    def Tensor(self) -> Any:
        """A graph's tensors are now of a subclass, and programs ask whether `type(x) is tf.Tensor`."""
        import tensorflow as tf

        return tf.Tensor if tf.executing_eagerly() else _symbolic_tensor()


@cache
def _symbolic_tensor() -> type:
    import tensorflow as tf

    with tf.Graph().as_default():
        return type(tf.constant(0))


@cache
def keras() -> StandIn:
    """The separate Keras of that time also ran on TensorFlow 1's graphs."""
    return StandIn("keras", tensorflow().keras)
