"""Small models for the tests, each made from a function and its parts."""

import keras
import numpy as np
import torch
from flax import linen, nnx
from keras import layers
from numpy.testing import assert_allclose
from torch import nn

from tests.porting.architectures import trained

RANDOM = np.random.default_rng(0)
X, ACTION = RANDOM.standard_normal((23, 4), np.float32), RANDOM.standard_normal((23, 2), np.float32)
BOARDS = np.float32(RANDOM.random((23, 4, 10, 10)) < 0.1)
SEQUENCES = RANDOM.standard_normal((23, 3, 4), np.float32)
ZEROS = {"kernel_init": nnx.initializers.zeros}


class Torch(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)
        trained(self).eval()

    def forward(self, *inputs):
        return self.function(self, *inputs)


class NNX(nnx.Module):
    def __init__(self, function, **parts):
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def __call__(self, *inputs):
        return self.function(self, *inputs)


def linear(inputs, outputs):
    return nnx.Linear(inputs, outputs, rngs=nnx.Rngs(0), **ZEROS)


def functional(function, *shapes):
    inputs = [keras.Input(shape) for shape in shapes]
    return keras.Model(inputs if len(inputs) > 1 else inputs[0], function(*inputs))


def bound(function, *inputs):
    module = type("Net", (linen.Module,), {"__call__": linen.compact(function)})()
    return module.bind(module.init(nnx.Rngs(0)(), *inputs))


def called(model, *inputs):
    if isinstance(model, nn.Module):
        with torch.no_grad():
            outputs = model(*map(torch.tensor, inputs))
    elif isinstance(model, linen.Module):
        outputs = model.unbind()[0].apply(model.variables, *inputs)
    else:
        outputs = model(list(inputs)) if isinstance(model, keras.Model) and len(inputs) > 1 else model(*inputs)
    return np.concatenate(outputs, axis=1) if isinstance(outputs, tuple | list) else np.asarray(outputs)


def assert_same(a, b, *inputs):
    assert_allclose(called(a, *inputs), called(b, *inputs), atol=2e-5)


def attention_pair(*, filled):
    """One model in PyTorch and Keras, with dense layers of one shape around its attention. Only that can be filled."""

    def in_torch(self, x):
        hidden = self.embed(x)
        return self.last(self.middle(self.attention(hidden, hidden, hidden)[0]).tanh())

    def in_keras(x):
        hidden = layers.Dense(4)(x)
        return layers.Dense(4)(layers.Dense(4, "tanh")(mixer(hidden, hidden)))

    dense = {name: nn.Linear(4, 4) for name in ("last", "embed", "middle")}
    mixer = layers.MultiHeadAttention(2, 2, name="mixer")
    a, b = (
        Torch(in_torch, attention=nn.MultiheadAttention(4, 2, batch_first=True), **dense),
        functional(in_keras, (3, 4)),
    )
    if filled:
        kernels, biases, *last = (each.detach().numpy().T for each in a.attention.parameters())
        thirds = [each for both in zip(np.split(kernels, 3, 1), np.split(biases, 3), strict=True) for each in both]
        mixer.set_weights([each.reshape(own.shape) for each, own in zip([*thirds, *last], mixer.weights, strict=True)])
    return a, b
