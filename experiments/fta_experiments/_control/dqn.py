"""DQN, with or without a target network."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fta_experiments._compile import jit_network
from fta_experiments._control.adam import Learner, Unravel, adam_step, new_learner, update_statistics
from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, forward, initial, pre_activations
from fta_experiments._control.measures import SAMPLES, interference, sparsity
from fta_experiments._control.network import Network
from fta_experiments._control.replay import unpack
from fta_experiments._control.training import DqnTraining


class _Functions(NamedTuple):
    greedy: Any
    update: Any
    measure: Any


def _functions(design: Design, unravel: Unravel, inputs: int) -> _Functions:
    def losses(layers: Layers, target: Layers, rows: Any) -> tuple[Any, Any]:
        """The whole loss, and the squared TD error alone."""
        batch = unpack(rows, inputs)
        td_target = batch.reward + batch.discount * forward(design, target, batch.observation_next).outputs.max(axis=-1)
        q, _, cost = forward(design, layers, batch.observation, column=batch.action[..., 0].astype(int))
        error = jnp.mean((td_target - q) ** 2)
        return error + jnp.mean(cost), error

    def both(weights: Any, target: Any) -> tuple[Layers, Layers]:
        return unravel(weights), unravel(weights if target is None else target)

    def greedy(weights: Any, observation: Any) -> Any:
        return forward(design, unravel(weights), observation).outputs.argmax()

    def update(learner: Learner, target: Any, rows: Any, observation: Any, rate: Any) -> tuple[Learner, Any]:
        learner = update_statistics(learner, design, unravel, unpack(rows, inputs).observation)
        gradient, _ = jax.grad(losses, has_aux=True)(*both(learner.weights, target), rows)
        learner = adam_step(learner, gradient, rate)
        return learner, greedy(learner.weights, observation)

    def measure(weights: Any, target: Any, rows: Any) -> dict[str, Any]:
        layers, target = both(weights, target)
        gradients = jax.vmap(lambda row: jax.grad(lambda own: losses(own, target, row)[1])(layers))(rows[:SAMPLES])
        return sparsity(forward(design, layers, unpack(rows, inputs).observation).features) | interference(gradients)

    return _Functions(greedy, update, measure)


@lru_cache(maxsize=16)
def _compile(design: Design, unravel: Unravel, inputs: int, *, stacked: bool = False) -> _Functions:
    """With `stacked`, every argument has a first axis of agents."""
    greedy, update, measure = (jax.vmap(each) if stacked else each for each in _functions(design, unravel, inputs))
    return _Functions(jit_network(greedy), jit_network(update, donate_argnums=0), jit_network(measure))


class Dqn:
    action_size = 1

    def __init__(self, training: DqnTraining, environment: Any, design: Design, seed: int, *, target: bool) -> None:
        self._training, self._design, self._actions = training, design, environment.action_space
        self._observation_shape = environment.observation_space.shape
        self._inputs, self._count = int(np.prod(self._observation_shape)), int(self._actions.n)
        self._learner, self._unravel = new_learner(initial(design, jax.random.key(seed), self._inputs, self._count))
        self._target = self._learner.weights.copy() if target else None
        self._compiled = _compile(design, self._unravel, self._inputs)
        self._rate = jnp.float32(training.learning_rate)  # An argument, so that all rates share one compilation.
        self._updates = 0

    def random(self, rng: np.random.Generator) -> Any:
        return rng.integers(self._count)

    def greedy(self, observation: Any) -> Any:
        return np.asarray(self._compiled.greedy(self._learner.weights, observation)).item()

    def explore(self, action: Any, rng: np.random.Generator, *, evaluating: bool) -> Any:
        epsilon = self._training.eval_epsilon if evaluating else self._training.epsilon
        return self.random(rng) if rng.random() < epsilon else action

    def for_environment(self, action: Any) -> Any:
        return int(action) + int(self._actions.start)

    def end_episode(self) -> None:
        """DQN keeps nothing from step to step."""

    def update(self, rows: Any, observation: Any) -> Any:
        """Learn from a batch, and return the new greedy action: one compiled call a step serves for both."""
        self._learner, action = self._compiled.update(self._learner, self._target, rows, observation, self._rate)
        self._updates += 1
        if self._target is not None and self._updates % self._training.target_every == 0:
            self._target = self._learner.weights.copy()
        return np.asarray(action).item()

    def measure(self, rows: Any) -> Any:
        return jax.device_get(self._compiled.measure(self._learner.weights, self._target, rows))

    def pre_activations(self, rows: Any) -> Any:
        layers = self._unravel(self._learner.weights)
        return pre_activations(self._design, layers, unpack(rows, self._inputs).observation)

    def diverged(self) -> bool:
        return not np.isfinite(self._learner.weights).all()

    def network(self) -> Network:
        layers = self._unravel(self._learner.weights)
        return Network(self._design, layers, self._observation_shape, int(self._actions.start))


class Lockstep:
    """The networks of new agents with one design and no target network, which then act and learn in one call.

    For small networks that takes about half as long as a call for each. The agents' own weights stay as they were.
    """

    def __init__(self, agents: Sequence[Dqn]) -> None:
        first = agents[0]
        own = [(agent._learner, agent._rate) for agent in agents]
        self._learners, self._rates = jax.tree.map(lambda *parts: jnp.stack(parts), *own)
        self.parameters: int = first._learner.weights.size
        self._compiled = _compile(first._design, first._unravel, first._inputs, stacked=True)

    def greedy(self, observations: Any) -> Any:
        return np.asarray(self._compiled.greedy(self._learners.weights, observations)).tolist()

    def update(self, rows: Any, observations: Any) -> Any:
        self._learners, actions = self._compiled.update(self._learners, None, rows, observations, self._rates)
        return np.asarray(actions).tolist()

    def diverged(self) -> Any:
        return ~np.isfinite(self._learners.weights).all(axis=1)
