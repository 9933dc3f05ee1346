"""TensorFlow 1's names, from `tf.compat.v1` and tf_keras."""

import importlib
import re
import warnings
from contextlib import suppress
from functools import cache, partial
from typing import Any

from fta_tf1._run import old_mnist
from fta_tf1._run.old_contrib import Contrib
from fta_tf1._run.stand_in import StandIn

_OF_BEING_OLD = re.compile("is deprecated|Please fix your imports")
_INTERNAL = ("core", "python")
UNCHANGED = tuple(f"tensorflow.{name}" for name in (*_INTERNAL, "compat"))
"""The modules that are imported as they are today."""


@cache
def tensorflow() -> StandIn:
    import tensorflow as tf

    logger = tf.get_logger()
    logger.addFilter(lambda record: not _OF_BEING_OLD.search(record.getMessage()))
    warnings.filterwarnings("ignore", r"`(tf\.layers|tf\.nn\.rnn_cell|layer)\.\w+` is deprecated")
    importlib.import_module("tf_keras")  # Without it, the first tf.layers call would fail with an obscure error.
    tf.compat.v1.disable_v2_behavior()
    internal = {name: importlib.import_module(f"tensorflow.{name}") for name in _INTERNAL}
    _put_back_internal_names(tf.compat.v1)
    _put_back_keras_defaults(tf.compat.v1.keras)
    mnist = StandIn("tensorflow.examples.tutorials.mnist", input_data=old_mnist)
    examples = StandIn("tensorflow.examples", tutorials=StandIn("tensorflow.examples.tutorials", mnist=mnist))
    contrib = Contrib("tensorflow.contrib")
    return _TensorFlow("tensorflow", tf.compat.v1, compat=tf.compat, contrib=contrib, examples=examples, **internal)


def _put_back_internal_names(v1: Any) -> None:
    """tf-slim and many programs take these from TensorFlow's insides, where they have since moved."""
    former = {
        "framework.ops": {"IndexedSlices": v1.IndexedSlices, "Tensor": v1.Tensor},
        "layers.normalization": {"BatchNormalization": v1.layers.BatchNormalization},
        "ops.array_ops": {"stack": v1.stack, "unstack": v1.unstack},
        "ops.control_flow_ops": {"Assert": v1.Assert, "case": v1.case, "cond": v1.cond, "while_loop": v1.while_loop},
        "ops.variable_scope": {"variable": v1.Variable},
        "util.nest": {"is_sequence": v1.nest.is_nested},
    }
    for module, names in former.items():
        with suppress(ImportError):  # Whatever needs a module that is gone fails by itself, and names it.
            found = vars(importlib.import_module(f"tensorflow.python.{module}"))
            found.update(names | found)


def _put_back_keras_defaults(keras: Any) -> None:
    """The optimizer "adagrad" started from zero, and a recurrent layer's kernel was lstm/kernel, outside any cell."""

    def build(layer: Any, input_shape: Any) -> None:
        if not layer.cell.built:
            shape = input_shape[0] if isinstance(input_shape, list) else input_shape  # The others are initial states.
            layer.cell.build((None, shape[-1]))
        keras.layers.RNN.build(layer, input_shape)

    keras.layers.GRU.build = keras.layers.LSTM.build = keras.layers.SimpleRNN.build = build
    keras.utils.get_custom_objects()["adagrad"] = partial(keras.optimizers.Adagrad, initial_accumulator_value=0.0)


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
