"""A ported network in Flax NNX, and its msgpack file."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
from flax import nnx, serialization

import fta_flax
from fta_tf1._steps import FILE_KEY, Dense, Elementwise, Network, Tile, Weightless, Weights

FORMAT = "msgpack"
_NATIVE = {"relu": nnx.relu, "sigmoid": nnx.sigmoid, "sin": jnp.sin, "tanh": jnp.tanh}


class Apply(nnx.Module):
    """A step for which Flax has no layer."""

    def __init__(self, step: Weightless) -> None:
        self.step = step

    def __call__(self, z: Any) -> Any:
        return self.step(jnp.asarray(z))


class Critic(nnx.Module):
    """`head` takes the output of `encoder` with the action appended."""

    def __init__(self, encoder: nnx.Sequential, head: nnx.Sequential) -> None:
        self.encoder, self.head = encoder, head

    def __call__(self, state: Any, action: Any) -> Any:
        return self.head(jnp.concatenate([self.encoder(state), action], axis=-1))


def build(network: Network, weights: Weights) -> nnx.Module:
    remaining = iter(weights)

    def layer(step: Dense | Weightless) -> Any:
        if isinstance(step, Dense):
            linear = nnx.Linear(step.inputs, step.outputs, kernel_init=nnx.initializers.zeros, rngs=nnx.Rngs(0))
            kernel, bias = map(jnp.asarray, next(remaining))
            nnx.update(linear, {"kernel": kernel, "bias": bias})
            return linear
        if isinstance(step, Tile):
            return fta_flax.FTA.from_tiling(step.tiling)
        return _NATIVE[step.function] if isinstance(step, Elementwise) else Apply(step)

    branches = [nnx.Sequential(*map(layer, steps)) for steps in network.branches]
    return branches[0] if len(branches) == 1 else Critic(*branches)


def save(model: nnx.Module, network: Network, path: Path) -> None:
    path.write_bytes(serialization.to_bytes({FILE_KEY: network.to_json(), "state": nnx.to_pure_dict(nnx.state(model))}))


def restore(path: Path) -> nnx.Module:
    stored = serialization.msgpack_restore(path.read_bytes())
    state = nnx.restore_int_paths(stored["state"])
    branches = [state] if "layers" in state else [state["encoder"], state["head"]]
    layers = [layer for branch in branches for _, layer in sorted(branch["layers"].items())]
    return build(Network.from_json(stored[FILE_KEY]), [(layer["kernel"], layer["bias"]) for layer in layers])


def evaluate(model: Any, inputs: list[Any]) -> Any:
    return model(*inputs)
