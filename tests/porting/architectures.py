"""Seeded random networks, each written in PyTorch, Keras, NNX and Linen from one plan.

A plan is a list of nodes in the order of their calls. Each framework defines its layers in another order and under
other names, so that only the data can pair them.
"""

from typing import NamedTuple

import jax.numpy as jnp
import keras
import numpy as np
import torch
from flax import linen, nnx
from torch import nn

WIDTH, ACTIONS, IDS = 8, 3, 5
ZEROS = nnx.initializers.zeros
BOXED = linen.with_partitioning(ZEROS, (None, "model"))


class Node(NamedTuple):
    kind: str
    inputs: tuple[int, ...]
    """Positions among the values. The first three are the state, the ids and the mask, and each node adds one."""
    size: int = WIDTH
    bias: bool = True
    epsilon: float = 1e-5


def plan(seed, blocks=2, *, softmax=False):
    """The nodes, and the positions of the outputs."""
    random, nodes = np.random.default_rng(seed), []

    def add(kind, *inputs, **settings):
        nodes.append(Node(kind, inputs, **settings))
        return len(nodes) + 2

    def layer(x):
        z = add("dense", x)
        if random.random() < 0.5:
            z = add(str(random.choice(["layer norm", "batch norm", "rms norm", "group norm"])), z)
        return add(str(random.choice(["relu", "tanh"])), z)

    trunk = add("layer norm", add("sum", layer(0), add("embedding", 1)))
    for shape in random.choice(["plain", "residual", "branches", "gate"], blocks):
        if shape == "plain":
            trunk = layer(trunk)
        elif shape == "residual":
            trunk = add("sum", trunk, add("dense", layer(trunk)))
        else:
            trunk = add("sum" if shape == "branches" else "product", layer(layer(trunk)), layer(trunk))
    heads = [add("dense", layer(trunk) if random.random() < 0.5 else trunk, size=ACTIONS) for _ in range(3)]
    if softmax:
        heads = [add("softmax", each) for each in heads]
    return nodes, [add("mask", heads[0], 2), add("large", heads[1]), heads[2]]


def rows(count=192):
    random = np.random.default_rng(0)
    state = random.standard_normal((count, WIDTH), np.float32)
    return state, random.integers(IDS, size=count), random.random((count, ACTIONS)) < 0.3


def run(plan, layer_at, xp, inputs):
    functions = {
        "sum": lambda a, b: a + b,
        "product": lambda a, b: a * b,
        "mask": lambda logits, legal: xp.where(legal, logits, -1e9),
        "large": lambda value: 5000 * value,
        "relu": lambda z: xp.where(z > 0, z, 0.0),
        "tanh": xp.tanh,
        "nearly tanh": lambda z: xp.tanh(1.001 * z),
        "softmax": lambda z: xp.exp(z) / xp.sum(xp.exp(z), 1)[:, None],
        "nothing": lambda z: z,
    }
    values = list(inputs)
    for at, node in enumerate(plan[0]):
        values.append((layer_at(at) or functions[node.kind])(*(values[each] for each in node.inputs)))
    return tuple(values[at] for at in plan[1])


def shuffled(plan, seed):
    return [(int(at), plan[0][at]) for at in np.random.default_rng(seed).permutation(len(plan[0]))]


class InTorch(nn.Module):
    def __init__(self, plan, prefix="t"):
        super().__init__()
        self.plan, self.prefix = plan, prefix
        for at, node in shuffled(plan, ord(prefix)):
            make = {
                "dense": lambda node: nn.Linear(WIDTH, node.size, node.bias),
                "embedding": lambda _: nn.Embedding(IDS, WIDTH),
                "layer norm": lambda node: nn.LayerNorm(WIDTH, node.epsilon),
                "batch norm": lambda node: nn.BatchNorm1d(WIDTH, node.epsilon),
                "rms norm": lambda node: nn.RMSNorm(WIDTH, node.epsilon),
                "group norm": lambda node: nn.GroupNorm(2, WIDTH, node.epsilon),
                "relu": lambda _: nn.ReLU(),
                "tanh": lambda _: nn.Tanh(),
            }
            if node.kind in make:
                setattr(self, f"{prefix}{at}", make[node.kind](node))

    def forward(self, state, ids, legal):
        return run(self.plan, lambda at: getattr(self, f"{self.prefix}{at}", None), torch, (state, ids, legal))


def trained(model, seed=0):
    """Give every weight of a PyTorch model a value of its own."""
    random = np.random.default_rng(seed)
    for name, tensor in model.state_dict().items():
        if torch.is_tensor(tensor) and tensor.is_floating_point():
            deviation = tensor[0].numel() ** -0.5 if tensor.ndim > 1 else 0.3
            is_scale = tensor.ndim == 1 and name.endswith(("weight", "running_var"))
            values = random.uniform(0.5, 1.5, tensor.shape) if is_scale else random.normal(0, deviation, tensor.shape)
            tensor.copy_(torch.tensor(values))
    return model


def fresh(model, seed=0):
    """As a policy starts: orthogonal kernels, zero biases, norms that do nothing yet, and heads of gain 0.01."""
    torch.manual_seed(seed)
    for layer in model.children():
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, 0.01 if layer.out_features == ACTIONS else 2**0.5)
            nn.init.zeros_(layer.bias)
        elif isinstance(layer, nn.Embedding):
            layer.reset_parameters()
    return model


def in_keras(plan):
    make = {
        "dense": lambda node: keras.layers.Dense(node.size, use_bias=node.bias, kernel_initializer="zeros"),
        "embedding": lambda _: keras.layers.Embedding(IDS, WIDTH),
        "layer norm": lambda node: keras.layers.LayerNormalization(epsilon=node.epsilon),
        "batch norm": lambda node: keras.layers.BatchNormalization(epsilon=node.epsilon),
        "rms norm": lambda node: keras.layers.RMSNormalization(epsilon=node.epsilon),
        "group norm": lambda node: keras.layers.GroupNormalization(2, epsilon=node.epsilon),
        "relu": lambda _: keras.layers.ReLU(),
    }
    layers = {at: make[node.kind](node) for at, node in shuffled(plan, 1) if node.kind in make}
    inputs = keras.Input((WIDTH,)), keras.Input((), dtype="int32"), keras.Input((ACTIONS,), dtype="bool")
    return keras.Model(inputs, run(plan, layers.get, keras.ops, inputs))


class InNNX(nnx.Module):
    def __init__(self, plan):
        self.plan, rngs = nnx.static(plan), nnx.Rngs(0)
        make = {
            "dense": lambda node: nnx.Linear(WIDTH, node.size, use_bias=node.bias, kernel_init=ZEROS, rngs=rngs),
            "embedding": lambda _: nnx.Embed(IDS, WIDTH, embedding_init=ZEROS, rngs=rngs),
            "layer norm": lambda node: nnx.LayerNorm(WIDTH, epsilon=node.epsilon, rngs=rngs),
            "batch norm": lambda node: nnx.BatchNorm(WIDTH, epsilon=node.epsilon, rngs=rngs),
            "rms norm": lambda node: nnx.RMSNorm(WIDTH, epsilon=node.epsilon, rngs=rngs),
            "group norm": lambda node: nnx.GroupNorm(WIDTH, 2, epsilon=node.epsilon, rngs=rngs),
        }
        for at, node in shuffled(plan, 2):
            if node.kind in make:
                setattr(self, f"n{at}", make[node.kind](node))

    def __call__(self, state, ids, legal):
        return run(self.plan, lambda at: getattr(self, f"n{at}", None), jnp, (state, ids, legal))


class InLinen(linen.Module):
    plan: tuple

    @linen.compact
    def __call__(self, state, ids, legal, train):
        make = {
            "dense": lambda node: linen.Dense(node.size, node.bias, kernel_init=BOXED),
            "embedding": lambda _: linen.Embed(IDS, WIDTH, embedding_init=ZEROS),
            "layer norm": lambda node: linen.LayerNorm(node.epsilon),
            "batch norm": lambda node: linen.BatchNorm(not train, epsilon=node.epsilon),
            "rms norm": lambda node: linen.RMSNorm(node.epsilon),
            "group norm": lambda node: linen.GroupNorm(2, epsilon=node.epsilon),
        }
        layers = {at: make[node.kind](node) for at, node in shuffled(self.plan, 3) if node.kind in make}
        return run(self.plan, layers.get, jnp, (state, ids, legal))


def in_linen(plan):
    module = InLinen(plan)
    return module.bind(module.init(nnx.Rngs(0)(), *rows(), train=False))


BUILDERS = {"torch": lambda plan: InTorch(plan, "u"), "keras": in_keras, "nnx": InNNX, "linen": in_linen}
