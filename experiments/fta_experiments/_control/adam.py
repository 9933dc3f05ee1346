"""Adam on all of a network's weights as one vector: fewer arrays make each compiled call much cheaper."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import optax
from jax.flatten_util import ravel_pytree

from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, with_statistics

Unravel: TypeAlias = Callable[[Any], Layers]
"""Gives the vector of weights its layers back. Those of equal shapes are equal, so they share compiled code."""


class Learner(NamedTuple):
    weights: Any
    moments: Any


def flat(layers: Any) -> Any:
    return ravel_pytree(layers)[0]


def new_learner(layers: Layers) -> tuple[Learner, Unravel]:
    weights, unravel = ravel_pytree(layers)
    return Learner(weights, optax.scale_by_adam().init(weights)), unravel


def update_statistics(learner: Learner, design: Design, unravel: Unravel, x: Any, joined: Any = None) -> Learner:
    """The learner, with any running statistics brought up to date by a training batch."""
    if not design.scaling:
        return learner
    return learner._replace(weights=flat(with_statistics(design, unravel(learner.weights), x, joined)))


def adam_step(learner: Learner, gradient: Layers, rate: Any) -> Learner:
    direction, moments = optax.scale_by_adam().update(flat(gradient), learner.moments)
    return Learner(learner.weights - rate * direction, moments)
