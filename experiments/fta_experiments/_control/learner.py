"""A network and its Adam. The weights are one vector: fewer arrays make each compiled call much cheaper."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, initial, with_statistics


def flat(layers: Any) -> Any:
    return ravel_pytree(layers)[0]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Learner:
    """`unravel` gives a vector its layers back. Those of equal shapes are equal, so they share compiled code."""

    weights: Any
    moments: Any
    design: Design = field(metadata={"static": True})
    unravel: Callable[[Any], Layers] = field(metadata={"static": True})

    @classmethod
    def start(cls, design: Design, key: Any, inputs: int, outputs: int, joined: int = 0) -> "Learner":
        weights, unravel = ravel_pytree(initial(design, key, inputs, outputs, joined))
        return cls(weights, optax.scale_by_adam().init(weights), design, unravel)

    @property
    def layers(self) -> Layers:
        return self.unravel(self.weights)

    def with_statistics(self, x: Any, joined: Any = None) -> "Learner":
        """The learner, with any running statistics brought up to date by a training batch."""
        if not self.design.scaling:
            return self
        return replace(self, weights=flat(with_statistics(self.design, self.layers, x, joined)))

    def step(self, loss: Callable[..., Any], rate: Any, *arguments: Any) -> "Learner":
        """The learner after a step of Adam on `loss(layers, *arguments)`."""
        direction, moments = optax.scale_by_adam().update(flat(jax.grad(loss)(self.layers, *arguments)), self.moments)
        return replace(self, weights=self.weights - rate * direction, moments=moments)

    def diverged(self) -> Any:
        return ~np.isfinite(self.weights).all(axis=-1)
