"""The one network behind every variant of DQN and DDPG."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import fta
from fta_experiments._compile import jit_network
from fta_experiments._control.design import Design
from fta_experiments._dense import Dense, glorot
from fta_experiments._scalings import Scaled, observed, scaled

Layers = tuple[Dense, Dense | Scaled, Dense]

_ELEMENTWISE: dict[str, Callable[[Any], Any]] = {
    "linear": lambda z: z,
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "sin": jnp.sin,
}
_LAST_WEIGHTS = 0.003


class Pass(NamedTuple):
    """The outputs, the last hidden layer's features, and each sample's extra loss. `jit` drops what is not used."""

    outputs: Any
    features: Any
    cost: Any


def initial(design: Design, key: Any, inputs: int, outputs: int, joined: int = 0) -> Layers:
    """New weights. `joined` more inputs enter at the second layer, as a critic's actions do."""
    first, second, third = jax.random.split(key, 3)
    last = jax.random.uniform(third, (design.features(1), outputs), jnp.float32, -_LAST_WEIGHTS, _LAST_WEIGHTS)
    return (
        glorot(first, design.input_bins.out_features(inputs) if design.input_bins else inputs, design.hidden[0]),
        scaled(glorot(second, design.features(0) + joined, design.hidden[1]), design.scaling),
        Dense(last, jnp.zeros(outputs, jnp.float32)),
    )


def _clipped(z: Any, tiling: fta.Tiling) -> Any:
    return jnp.clip(z, jnp.asarray(tiling.low, z.dtype), jnp.asarray(tiling.high, z.dtype))


def _squashed(design: Design, layer: int, z: Any) -> Any:
    if design.squash == "soft-clip":
        bound = design.tilings[layer][0].high
        return bound * jnp.tanh(z / bound)
    return _clipped(z, design.tilings[layer][0]) if design.squash == "clip" else _ELEMENTWISE[design.squash](z)


def _with_overflow(tiles: Any, z: Any, tiling: fta.Tiling) -> Any:
    """FTA's outputs as the package `fuzzy-tiling-activation` has them: above the range, only a linear tile is on."""
    inside = jnp.repeat(z <= tiling.high, tiles.shape[-1] // z.shape[-1], axis=-1)
    return jnp.concatenate([tiles * inside, jax.nn.relu(z - tiling.high)], axis=-1)


def _activate(design: Design, layer: int, z: Any) -> tuple[Any, Any]:
    """A hidden layer's features, and its out-of-bounds cost."""
    kind, tilings = design.activations[layer], design.tilings[layer]
    if kind == "elephant":  # Lan and Mahmood (2023), with d = 4.
        return 1 / (1 + (z / design.sigma) ** 4), 0.0
    if not tilings:
        return _ELEMENTWISE[kind](z), 0.0
    z = _squashed(design, layer, z)
    cost = design.penalty * fta.out_of_bounds_penalty(z, tilings) if design.penalty else 0.0
    if kind == "overflow":
        return _with_overflow(fta.activate(z, tilings), z, tilings[0]), cost
    return fta.rbf(z, tilings, design.sigma) if kind == "rbf" else fta.activate(z, tilings), cost


def _active(design: Design, z: Any) -> fta.Sparse:
    """The last hidden layer's features that can be non-zero."""
    z, tilings = _squashed(design, 1, z), design.tilings[1]
    active = fta.active_tiles(z, tilings)
    if design.activations[1] == "fta":
        return active
    linear = jnp.broadcast_to(jnp.arange(design.features(1))[-z.shape[-1] :], z.shape)
    return fta.Sparse(jnp.concatenate([active.indices, linear], axis=-1), _with_overflow(active.values, z, tilings[0]))


def _sparse_outputs(last: Dense, active: fta.Sparse, column: Any) -> Any:
    """The last layer's outputs from the active tiles. With `fta.linear`, DQN's update takes almost twice as long."""
    if column is None:
        return (active.values[..., None] * last.weight[active.indices]).sum(axis=-2) + last.bias
    # The gradient then touches only the weights of the action that was taken.
    weights = last.weight.ravel()[active.indices * len(last.bias) + column[..., None]]
    return (active.values * weights).sum(axis=-1) + last.bias[column]


def _first_hidden(design: Design, first: Dense, x: Any, joined: Any) -> tuple[Any, Any]:
    """What the second layer gets, and the first's out-of-bounds cost."""
    if bins := design.input_bins:
        x = fta.activate(_clipped(x, bins), bins)
    hidden, cost = _activate(design, 0, first(x))
    return hidden if joined is None else jnp.concatenate([hidden, joined], axis=-1), cost


def with_statistics(design: Design, layers: Layers, x: Any, joined: Any = None) -> Layers:
    """The layers, with any running statistics brought up to date by a training batch."""
    return layers[0], observed(layers[1], _first_hidden(design, layers[0], x, joined)[0]), layers[2]


@partial(jit_network, static_argnums=0)
def pre_activations(design: Design, layers: Layers, x: Any, joined: Any = None) -> Any:
    """The inputs of the last hidden layer's activation, after any scaling and squashing."""
    return _squashed(design, 1, layers[1](_first_hidden(design, layers[0], x, joined)[0]))


def forward(design: Design, layers: Layers, x: Any, joined: Any = None, column: Any = None) -> Pass:
    """With `column`, each sample has just that one of its outputs."""
    hidden, first_cost = _first_hidden(design, layers[0], x, joined)
    z = layers[1](hidden)
    features, cost = _activate(design, 1, z)
    if design.l1:
        cost += design.l1 * jnp.abs(features).sum(axis=-1)
    if design.l2:
        cost += design.l2 * jnp.square(features).sum(axis=-1)
    if design.activations[1] in ("fta", "overflow"):
        outputs = _sparse_outputs(layers[2], _active(design, z), column)
    elif column is None:
        outputs = layers[2](features)
    else:
        outputs = (layers[2](features) * jax.nn.one_hot(column, len(layers[2].bias))).sum(axis=-1)
    return Pass(outputs, features, first_cost + cost)


def rescaled(action: Any, low: Any, high: Any) -> Any:
    """A NumPy action from -1 to 1, as one between the bounds."""
    return ((high + low) / 2 + (high - low) / 2 * action).clip(low, high)


@partial(jit_network, static_argnums=0)
def outputs(design: Design, layers: Layers, x: Any) -> Any:
    return forward(design, layers, x).outputs
