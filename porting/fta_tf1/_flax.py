"""A ported network in Flax NNX, and its msgpack file."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import optax
from flax import nnx, serialization

import fta_flax
from fta_tf1._adam import BETAS, AdamState, check_shapes, corrected_epsilon
from fta_tf1._steps import FILE_KEY, Dense, Elementwise, Network, Tile, Weightless, Weights

FORMAT = "msgpack"
_NATIVE = {"sigmoid": nnx.sigmoid, "sin": jnp.sin, "tanh": jnp.tanh}  # nnx.relu cannot be pickled.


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
        return _NATIVE[step.function] if isinstance(step, Elementwise) and step.function in _NATIVE else Apply(step)

    branches = [nnx.Sequential(*map(layer, steps)) for steps in network.branches]
    return branches[0] if len(branches) == 1 else Critic(*branches)


def serialize(model: nnx.Module, network: Network) -> bytes:
    return serialization.to_bytes({FILE_KEY: network.to_json(), "state": nnx.to_pure_dict(nnx.state(model))})


def restore(path: Path) -> nnx.Module:
    stored = serialization.msgpack_restore(path.read_bytes())
    state = nnx.restore_int_paths(stored["state"])
    branches = [state] if "layers" in state else [state["encoder"], state["head"]]
    layers = [layer for branch in branches for _, layer in sorted(branch["layers"].items())]
    return build(Network.from_json(stored[FILE_KEY]), [(layer["kernel"], layer["bias"]) for layer in layers])


def adam(model: nnx.Module, state: AdamState) -> Any:
    layers = sorted(path for path, node in nnx.iter_graph(model) if isinstance(node, nnx.Linear))
    paths = [(*layer, part) for layer in layers for part in ("kernel", "bias")]
    weights = dict(nnx.to_flat_state(nnx.state(model, nnx.Param)))
    check_shapes(state, [weights[path].shape for path in paths])

    def as_tree(arrays: list[Any]) -> Any:
        tree = nnx.state(nnx.clone(model), nnx.Param)
        nnx.replace_by_pure_dict(
            tree, nnx.traversals.unflatten_mapping(dict(zip(paths, map(jnp.asarray, arrays), strict=True)))
        )
        return tree

    def first_state(_: Any) -> Any:
        return optax.ScaleByAdamState(jnp.int32(state.steps), as_tree(state.mean), as_tree(state.square))

    def scale(gradients: Any, moments: Any, _: Any = None) -> Any:
        return optax.scale_by_adam(*BETAS, corrected_epsilon(moments.count + 1)).update(gradients, moments)

    continued = optax.GradientTransformation(first_state, scale)
    return nnx.Optimizer(model, optax.chain(continued, optax.scale(-state.learning_rate)), wrt=nnx.Param)
