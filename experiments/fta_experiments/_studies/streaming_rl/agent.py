"""Watkins' Q(λ) on a small network. The functions are for one run, and `jax.vmap` puts runs side by side."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

import fta

_ZERO_SHARE = 0.9
_LEAST_EPSILON = 0.01


class Network(NamedTuple):
    """Two hidden layers with LayerNorm and leaky ReLU. With a tiling, FTA takes the place of the second ReLU."""

    inputs: int
    units: int
    actions: int
    tiling: fta.Tiling | None

    def _zeros(self) -> list[tuple[Any, Any]]:
        """Each layer's weights and biases."""
        features = self.tiling.out_features(self.units) if self.tiling else self.units
        shapes = (self.units, self.inputs), (self.units, self.units), (self.actions, features)
        return [(np.zeros(shape, np.float32), np.zeros(shape[0], np.float32)) for shape in shapes]

    def initial(self, rng: np.random.Generator) -> Any:
        """All weights and biases as one vector. Most start at 0, and after FTA all do."""
        layers = self._zeros()
        for weight, _ in layers:
            inputs = weight.shape[1]
            kept = rng.random(weight.shape).argsort() < max(1, inputs - math.ceil(_ZERO_SHARE * inputs))
            weight[:] = kept * rng.uniform(-1, 1, kept.shape) / math.sqrt(inputs)
        if self.tiling:
            layers[-1][0][:] = 0
        return np.array(ravel_pytree(layers)[0])

    def __call__(self, weights: Any, x: Any) -> Any:
        layers = ravel_pytree(self._zeros())[1](weights)

        def layer(number: int, features: Any) -> Any:
            weight, bias = layers[number]
            return weight @ features + bias

        def normalized(z: Any) -> Any:
            centred = z - z.mean()
            return centred * jax.lax.rsqrt(jnp.mean(centred**2) + 1e-5)

        z = normalized(layer(1, jax.nn.leaky_relu(normalized(layer(0, x)))))
        return layer(2, fta.activate(z, self.tiling) if self.tiling else jax.nn.leaky_relu(z))


class Moments(NamedTuple):
    """The mean and variance of everything seen so far."""

    count: Any
    mean: Any
    variance: Any

    def including(self, x: Any) -> "Moments":
        count, offset = self.count + 1, x - self.mean
        mean = self.mean + offset / count
        return Moments(count, mean, self.variance + (offset * (x - mean) - self.variance) / count)

    def standardized(self, x: Any) -> Any:
        return (x - self.mean) / jnp.sqrt(self.variance + 1e-8)


class Choice(NamedTuple):
    """An action, its value and that value's gradient, and how much of the trace it keeps."""

    action: Any
    value: Any
    gradient: Any
    decay: Any


class Learner(NamedTuple):
    weights: Any
    optimizer_state: Any
    observations: Moments
    returns: Moments
    discounted_return: Any
    choice: Choice


class Agent(NamedTuple):
    """`uniforms` are random numbers: for whether to explore, for the random action, and one for each action."""

    network: Network
    optimizer: Any
    gamma: float
    lam: float
    exploring_steps: float

    def _choose(self, weights: Any, observations: Moments, observation: Any, first: Any, uniforms: Any) -> Choice:
        values, pull = jax.vjp(lambda w: self.network(w, observations.standardized(observation)), weights)
        tied = values == values.max()
        greedy = jnp.argmax(tied * (1 + uniforms[2:]))
        epsilon = jnp.maximum(1 - observations.count / self.exploring_steps, _LEAST_EPSILON)
        action = jnp.where(uniforms[0] < epsilon, (uniforms[1] * len(values)).astype(int), greedy)
        picked = jax.nn.one_hot(action, len(values))
        decay = jnp.where(tied[action] & ~first, self.gamma * self.lam, 0.0).astype(weights.dtype)
        return Choice(action, values[action], pull(picked)[0], decay)

    def start(self, weights: Any, observation: Any, uniforms: Any) -> Learner:
        zero = jnp.zeros(())
        observations = Moments(zero, zero, zero).including(observation)
        choice = self._choose(weights, observations, observation, jnp.array(True), uniforms)
        return Learner(weights, self.optimizer.init(weights), observations, Moments(zero, zero, zero), zero, choice)

    def step(self, learner: Learner, outcome: Any, arrived: Any, observation: Any, uniforms: Any) -> Learner:
        """Learn from the last choice, and make the next. `observation` differs from `arrived` after a reset."""
        (reward, terminated, over), choice = outcome, learner.choice
        observations = learner.observations.including(arrived)
        discounted_return = self.gamma * (1 - over) * learner.discounted_return + reward
        returns = learner.returns.including(discounted_return)
        reward /= jnp.sqrt(jnp.where(returns.variance > 1e-8, returns.variance, 1))
        # A time limit is no part of the task, so only termination stops the bootstrap.
        ahead = (1 - terminated) * self.network(learner.weights, observations.standardized(arrived)).max()
        change, optimizer_state = self.optimizer.update(
            choice.gradient,
            learner.optimizer_state,
            error=reward + self.gamma * ahead - choice.value,
            decay=choice.decay,
        )
        weights = learner.weights + change
        choice = self._choose(weights, observations, observation, over > 0, uniforms)
        return Learner(weights, optimizer_state, observations, returns, discounted_return, choice)
