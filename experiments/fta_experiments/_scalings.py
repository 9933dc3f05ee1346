"""Ways to bring a dense layer's outputs into a fixed tiling's range, so that its bounds need no tuning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import fta
from fta_experiments._dense import Dense

_TINY = 1e-30
# Adam moves a weight by about its rate in a step, which would never change a scale a hundredfold.
_LOG_SCALE_GAIN = 100.0


class _Scaling(NamedTuple):
    """The state starts as zeros, with a `shape` that depends on the units. `observe` changes it without a gradient.

    `penalty` is the weight of the out-of-bounds penalty that goes with the scaling.
    """

    shape: Callable[[int], tuple[int, ...]]
    apply: Callable[[Any, Any], Any]
    observe: Callable[[Any, Any], Any] | None = None
    penalty: float = 0.0


def _across(state: Any, z: Any, epsilon: float = _TINY) -> Any:
    return jax.nn.standardize(z, variance=z.var(axis=-1, keepdims=True), epsilon=epsilon)


def _standardized(state: Any, z: Any) -> Any:
    _, mean, variance = jax.lax.stop_gradient(state)
    return (z - mean) / jnp.sqrt(jnp.where(variance > 0, variance, 1))


def _moments(state: Any, z: Any) -> Any:
    """Each unit's count of batches, mean and variance, after one more batch."""
    count, before, variance = state[0] + 1, state[1], state[2]
    mean = before + (z.mean(axis=0) - before) / count
    earlier = variance + (mean - before) ** 2
    return jnp.stack([count, mean, earlier + (((z - mean) ** 2).mean(axis=0) - earlier) / count])


SCALINGS = {
    "across": _Scaling(lambda _: (0,), _across),
    # LayerNorm without weights, with the epsilon that PyTorch gives it.
    "norm": _Scaling(lambda _: (0,), partial(_across, epsilon=1e-5)),
    "unit": _Scaling(lambda units: (3, units), _standardized, _moments),
    "layer": _Scaling(
        lambda _: (2,),
        lambda state, z: fta.rescale(z, state, training=False)[0],
        lambda state, z: fta.rescale(z, state)[1],
    ),
    # Out of range FTA has no gradient, so only the penalty can widen the bounds.
    "learned": _Scaling(lambda units: (units,), lambda state, z: z * jnp.exp(-_LOG_SCALE_GAIN * state), penalty=0.01),
}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scaled:
    """A dense layer, and then one of the `SCALINGS`."""

    dense: Dense
    state: Any
    scaling: str = field(metadata={"static": True})

    def __call__(self, x: Any) -> Any:
        return SCALINGS[self.scaling].apply(self.state, self.dense(x))


def scaled(dense: Dense, scaling: str | None) -> Dense | Scaled:
    if scaling is None:
        return dense
    return Scaled(dense, jnp.zeros(SCALINGS[scaling].shape(len(dense.bias)), jnp.float32), scaling)


def observed(layer: Dense | Scaled, x: Any) -> Dense | Scaled:
    """The layer, with any running statistics brought up to date by a training batch."""
    if isinstance(layer, Dense) or (observe := SCALINGS[layer.scaling].observe) is None:
        return layer
    return replace(layer, state=observe(layer.state, layer.dense(x)))
