"""Train a network online on the piecewise random walk."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import fta
from fta_experiments._compile import jit_network
from fta_experiments._dense import Dense, glorot
from fta_experiments._shift.walk import equilibrium_samples, target, trajectory


class Regression(NamedTuple):
    """What a batch of runs shares. Both hidden layers have `width` units, with FTA, or ReLU if there is no tiling."""

    width: int
    tiling: fta.Tiling | None
    batch: int
    steps: int
    segments: int
    test_every: int
    test_size: int


def initial_layers(seed: int, width: int, tiling: fta.Tiling | None) -> list[Dense]:
    features = tiling.out_features(width) if tiling else width
    shapes = (1, width), (features, width), (features, 1)
    return [glorot(own, *shape) for own, shape in zip(jax.random.split(jax.random.key(seed), 3), shapes, strict=True)]


def _after_activation(layer: Dense, z: Any, tiling: fta.Tiling | None) -> Any:
    if tiling is None:
        return layer(jax.nn.relu(z))
    # Reading the active rows alone halves a batch's time on a CPU. A GPU would sum their gradients in no fixed order.
    if len(z) > 1 and jax.default_backend() == "cpu":
        indices, values = fta.active_tiles(z, tiling)
        return jnp.einsum("bm,bmo->bo", values, layer.weight[indices]) + layer.bias
    return layer(fta.activate(z, tiling))


def _loss(layers: list[Dense], x: Any, tiling: fta.Tiling | None) -> Any:
    z = layers[0](x[:, None])
    for layer in layers[1:]:
        z = _after_activation(layer, z, tiling)
    return jnp.mean((z[:, 0] - target(x)) ** 2)


def _one_run(tiling: fta.Tiling | None, layers: list[Dense], testing: Any, training: Any, rate: Any) -> Any:
    adam = optax.adam(rate)

    def step(learner: Any, x: Any) -> tuple[Any, None]:
        layers, moments = learner
        change, moments = adam.update(jax.grad(_loss)(layers, x, tiling), moments)
        return (optax.apply_updates(layers, change), moments), None

    def stretch(learner: Any, inputs: Any) -> tuple[Any, Any]:
        learner, _ = jax.lax.scan(step, learner, inputs[0])
        return learner, _loss(learner[0], inputs[1], tiling)

    stretches = training.reshape(len(testing), -1, training.shape[-1])
    return jax.lax.scan(stretch, (layers, adam.init(layers)), (stretches, testing))[1]


def _each(function: Callable[[Any], Any], values: Any) -> Any:
    # A GPU needs many runs at once to be busy. A CPU takes one after another, so that its weights stay in the cache.
    return jax.lax.map(function, values) if jax.default_backend() == "cpu" else jax.vmap(function)(values)


@partial(jit_network, static_argnums=0)
def _all_runs(tiling: fta.Tiling | None, seeded: Any, rates: Any) -> Any:
    def one_seed(own: Any) -> Any:
        layers, testing, walks = own
        return _each(lambda training: _each(partial(_one_run, tiling, layers, testing, training), rates), walks)

    # By default a GPU rounds a product's operands to 10 bits.
    with jax.default_matmul_precision("highest"):
        return _each(one_seed, seeded)


def losses(shared: Regression, seeds: Sequence[int], difficulties: Sequence[float], rates: Sequence[float]) -> Any:
    """Mean squared errors on the equilibrium distribution, with shape (seeds, difficulties, rates, tests).

    A seed gives every network, rate and difficulty the same noise.
    """
    each = [
        (
            initial_layers(seed, shared.width, shared.tiling),
            equilibrium_samples(seed, shared.steps // shared.test_every, shared.test_size),
            np.stack([trajectory(seed, d, shared.steps, shared.segments, shared.batch)[1] for d in difficulties]),
        )
        for seed in seeds
    ]
    seeded = jax.tree.map(lambda *parts: np.stack(parts), *each)
    return np.asarray(_all_runs(shared.tiling, seeded, np.array(rates, np.float32)))
