"""The Keras layers, on whichever backend Keras has. A step of plain SGD shows the gradients on all of them."""

import tempfile
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import keras
import numpy as np
from keras import layers

from fta_conformance._findings import Skip
from fta_conformance._reference.floats import BFLOAT16
from fta_conformance._trials.situations import LATER, OUTPUTS, TILING, UNITS, Observed, Situation, X, observed, weight
from fta_keras import FTA, AutoFTA, FTALinear

_PENALTY = 0.5


def _branches(ours: bool, dtype: str) -> list[list[Any]]:
    dense = partial(layers.Dense, OUTPUTS, dtype=dtype, kernel_initializer="zeros")
    if ours:
        return [
            [FTA.from_tiling(TILING, dtype=dtype), dense()],
            [FTALinear(OUTPUTS, TILING, penalty=_PENALTY, dtype=dtype, kernel_initializer="zeros")],
            [AutoFTA(ramp="continuous", dtype=dtype), dense()],
        ]
    with keras.RematScope(None):  # On JAX it cannot be rematerialized, and `AutoFTA` leaves itself out.
        normalization = layers.BatchNormalization(dtype=dtype)
    return [[first, dense()] for first in (layers.ReLU(dtype=dtype), layers.ReLU(dtype=dtype), normalization)]


def _model(ours: bool, dtype: str = "float32", masked: bool = False, scope: Any = nullcontext) -> Any:
    inputs = keras.Input((None, UNITS), dtype="float32")
    # The gradient of this layer's weights holds that of the branches' input. Its bias puts padding outside the tiling.
    front = layers.Dense(UNITS, kernel_initializer="zeros", dtype="float32")
    z = front(layers.Masking(dtype="float32")(inputs) if masked else inputs)
    with scope():
        branches = _branches(ours, dtype)
    outputs = []
    for branch in branches:
        out = z
        for layer in branch:
            out = layer(out)
        outputs.append(out)
    model = keras.Model(inputs, layers.Concatenate(dtype="float32")(outputs))
    for variable in model.trainable_weights:
        variable.assign(weight(*variable.shape))
    front.set_weights([np.eye(UNITS), np.array([5.0, 0, 0, 0])])
    return model


def _trained(ours: bool, compiled: bool = False, **options: Any) -> Observed:
    model = _model(ours, **options)
    for variable in model.non_trainable_weights:  # So that the state depends on how often a batch is counted.
        variable.assign(np.ones(variable.shape))
    x = np.concatenate([X, np.zeros_like(X)], axis=1) if options.get("masked") else X
    # JAX compiles each operation when it runs them one by one.
    eager = not compiled and keras.backend.backend() != "jax"
    model.compile(keras.optimizers.SGD(1.0), "mse", run_eagerly=eager, jit_compile=not eager, auto_scale_loss=False)
    out, before = model.predict_on_batch(x), [each.numpy() for each in model.trainable_weights]
    loss = model.train_on_batch(x, np.zeros_like(out))
    state = [each.numpy() for each in model.non_trainable_weights]
    gradients = [old - new.numpy() for old, new in zip(before, model.trainable_weights, strict=True)]
    return observed(out[:, : X.shape[1]], state, weights=gradients) | {"the loss": np.float32(loss)}


def _frozen(ours: bool) -> Any:
    model = _model(ours)
    model(LATER, training=True)
    return model


def _evaluated(ours: bool) -> Observed:
    return observed(keras.ops.convert_to_numpy(_frozen(ours)(X)))


def _exported(ours: bool) -> Observed:
    if keras.backend.backend() == "torch":
        raise Skip("Keras needs torch_xla to write a SavedModel from PyTorch.")
    try:
        import tensorflow as tf
    except ImportError:
        raise Skip("TensorFlow is not installed.") from None
    with tempfile.TemporaryDirectory() as folder:
        _frozen(ours).export(folder, verbose=False)
        loaded = tf.saved_model.load(folder)
        return observed(loaded.serve(X))


_plain = cache(_trained)

SITUATIONS = (
    Situation("a RematScope in Keras", partial(_trained, scope=keras.RematScope), _plain),
    Situation("a mask in Keras", partial(_trained, masked=True), _plain),
    Situation("mixed_bfloat16 in Keras", partial(_trained, dtype="mixed_bfloat16"), _plain, precision=BFLOAT16),
    Situation("jit_compile in Keras", partial(_trained, compiled=True), _plain, slow=True),
    Situation("a SavedModel from Keras", _exported, _evaluated, slow=True),
)
