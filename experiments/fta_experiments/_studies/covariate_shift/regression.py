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
from fta_experiments._data.walk import equilibrium_samples, target, trajectory
from fta_experiments._dense import Dense, glorot
from fta_experiments._scalings import observed, scaled


class Regression(NamedTuple):
    """What a batch of runs shares. Both hidden layers have `width` units, with FTA, or ReLU if there is no tiling.

    `scaling` names one of the `SCALINGS`, and `penalty` is the weight of the out-of-bounds penalty.
    """

    width: int
    tiling: fta.Tiling | None
    batch: int
    steps: int
    segments: int
    test_every: int
    test_size: int
    scaling: str | None = None
    penalty: float = 0.0


def initial_layers(seed: int, width: int, tiling: fta.Tiling | None) -> list[Dense]:
    features = tiling.out_features(width) if tiling else width
    shapes = (1, width), (features, width), (features, 1)
    return [glorot(own, *shape) for own, shape in zip(jax.random.split(jax.random.key(seed), 3), shapes, strict=True)]


def _activate(z: Any, tiling: fta.Tiling | None) -> Any:
    if tiling is None:
        return jax.nn.relu(z)
    # Reading the active rows alone halves a batch's time on a CPU. A GPU would sum their gradients in no fixed order.
    return (fta.active_tiles if len(z) > 1 and jax.default_backend() == "cpu" else fta.activate)(z, tiling)


def _pass(shared: Regression, scale: Any, layers: list[Any], x: Any, *, training: bool) -> tuple[Any, list[Any]]:
    """The loss, and the layers. Only training has the penalty, and changes their running statistics."""
    features, cost, after = scale * x[:, None], 0.0, []
    for layer in layers[:-1]:
        after.append(observed(layer, features) if training else layer)
        z = after[-1](features)
        if training and shared.tiling and shared.penalty:
            cost += shared.penalty * fta.out_of_bounds_penalty(z, shared.tiling)
        features = _activate(z, shared.tiling)
    return jnp.mean((layers[-1](features)[:, 0] - target(x)) ** 2 + cost), [*after, layers[-1]]


def _one_run(shared: Regression, scale: Any, layers: list[Any], testing: Any, training: Any, rate: Any) -> Any:
    adam, loss = optax.adam(rate), partial(_pass, shared, scale)

    def step(learner: Any, x: Any) -> tuple[Any, None]:
        gradient, layers = jax.grad(loss, has_aux=True)(learner[0], x, training=True)
        change, moments = adam.update(gradient, learner[1])
        return (optax.apply_updates(layers, change), moments), None

    def stretch(learner: Any, inputs: Any) -> tuple[Any, Any]:
        learner, _ = jax.lax.scan(step, learner, inputs[0])
        return learner, loss(learner[0], inputs[1], training=False)[0]

    stretches = training.reshape(len(testing), -1, training.shape[-1])
    return jax.lax.scan(stretch, (layers, adam.init(layers)), (stretches, testing))[1]


def _each(function: Callable[[Any], Any], values: Any) -> Any:
    # A GPU needs many runs at once to be busy. A CPU takes one after another, so that its weights stay in the cache.
    return jax.lax.map(function, values) if jax.default_backend() == "cpu" else jax.vmap(function)(values)


@partial(jit_network, static_argnums=0)
def _all_runs(shared: Regression, scale: Any, seeded: Any, rates: Any) -> Any:
    def one_seed(own: Any) -> Any:
        (*hidden, last), testing, walks = own
        layers = [*(scaled(Dense(scale * each.weight, each.bias), shared.scaling) for each in hidden), last]
        return _each(lambda training: _each(partial(_one_run, shared, scale, layers, testing, training), rates), walks)

    # By default a GPU rounds a product's operands to 10 bits.
    with jax.default_matmul_precision("highest"):
        return _each(one_seed, seeded)


def losses(
    shared: Regression, seeds: Sequence[int], difficulties: Sequence[float], rates: Sequence[float], scale: float = 1.0
) -> Any:
    """Mean squared errors on the equilibrium distribution, with shape (seeds, difficulties, rates, tests).

    A seed gives every network, rate and difficulty the same noise. `scale` multiplies the network's inputs and
    its hidden layers' initial weights.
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
    return np.asarray(_all_runs(shared, np.float32(scale), seeded, np.array(rates, np.float32)))
