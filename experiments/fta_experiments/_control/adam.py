"""Adam on all of a network's weights as one vector: fewer arrays make each compiled call much cheaper."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fta_experiments._control.layers import Layers
from fta_experiments._dense import Dense

Shapes = tuple[tuple[int, int], ...]


class Learner(NamedTuple):
    weights: Any
    moments: Any


def flat(layers: Layers | Dense) -> Any:
    return jnp.concatenate([array.ravel() for array in jax.tree.leaves(layers)])


def shaped(weights: Any, shapes: Shapes) -> Layers:
    """The layers whose weight matrices have these shapes."""
    parts = jnp.split(weights, np.cumsum([(rows * columns, columns) for rows, columns in shapes])[:-1])
    first, second, third = (Dense(parts[2 * i].reshape(shape), parts[2 * i + 1]) for i, shape in enumerate(shapes))
    return first, second, third


def begin(layers: Layers) -> tuple[Learner, Shapes]:
    weights = flat(layers)
    return Learner(weights, optax.scale_by_adam().init(weights)), tuple(layer.weight.shape for layer in layers)


def descend(learner: Learner, gradient: Layers, rate: float) -> Learner:
    direction, moments = optax.scale_by_adam().update(flat(gradient), learner.moments)
    return Learner(learner.weights - rate * direction, moments)
