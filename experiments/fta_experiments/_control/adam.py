"""Adam on all of a network's weights as one vector: fewer arrays make each compiled call much cheaper."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, observing

Shapes = Layers
"""Layers with a `jax.ShapeDtypeStruct` in place of each array."""


class Learner(NamedTuple):
    weights: Any
    moments: Any


def flat(layers: Any) -> Any:
    return jnp.concatenate([array.ravel() for array in jax.tree.leaves(layers)])


def shaped(weights: Any, shapes: Shapes) -> Layers:
    leaves, structure = jax.tree.flatten(shapes)
    parts = jnp.split(weights, np.cumsum([leaf.size for leaf in leaves])[:-1])
    arrays = [part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)]
    layers: Layers = jax.tree.unflatten(structure, arrays)
    return layers


def begin(layers: Layers) -> tuple[Learner, Shapes]:
    weights = flat(layers)
    return Learner(weights, optax.scale_by_adam().init(weights)), jax.eval_shape(lambda: layers)


def having_seen(learner: Learner, design: Design, shapes: Shapes, x: Any, joined: Any = None) -> Learner:
    """The learner, with any running statistics brought up to date by a training batch."""
    if not design.scaling:
        return learner
    return learner._replace(weights=flat(observing(design, shaped(learner.weights, shapes), x, joined)))


def descend(learner: Learner, gradient: Layers, rate: Any) -> Learner:
    direction, moments = optax.scale_by_adam().update(flat(gradient), learner.moments)
    return Learner(learner.weights - rate * direction, moments)
