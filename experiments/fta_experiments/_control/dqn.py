"""DQN, with or without a target network."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fta_experiments._compile import jit_network
from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, forward, pre_activations
from fta_experiments._control.learner import Learner
from fta_experiments._control.measures import SAMPLES, interference, sparsity
from fta_experiments._control.network import Network
from fta_experiments._control.replay import unpack
from fta_experiments._control.training import DqnTraining


class _Functions(NamedTuple):
    greedy: Any
    update: Any
    measure: Any


@lru_cache(maxsize=16)
def _compile(design: Design, *, stacked: bool = False) -> _Functions:
    """With `stacked`, every argument of `greedy` and `update` has a first axis of agents."""

    def losses(layers: Layers, target: Layers, rows: Any) -> tuple[Any, Any]:
        """The whole loss, and the squared TD error alone."""
        batch = unpack(rows)
        td_target = batch.reward + batch.discount * forward(design, target, batch.observation_next).outputs.max(axis=-1)
        q, _, cost = forward(design, layers, batch.observation, column=batch.action[..., 0].astype(int))
        error = jnp.mean((td_target - q) ** 2)
        return error + jnp.mean(cost), error

    def greedy(learner: Learner, observation: Any) -> Any:
        return forward(design, learner.layers, observation).outputs.argmax()

    def update(learner: Learner, target: Any, rows: Any, observation: Any, rate: Any) -> tuple[Learner, Any]:
        learner = learner.with_statistics(unpack(rows).observation)
        target = learner.layers if target is None else learner.unravel(target)
        learner = learner.step(lambda layers: losses(layers, target, rows)[0], rate)
        return learner, greedy(learner, observation)

    def measure(learner: Learner, target: Any, rows: Any) -> dict[str, Any]:
        layers = learner.layers
        target = layers if target is None else learner.unravel(target)
        gradients = jax.vmap(lambda row: jax.grad(lambda own: losses(own, target, row)[1])(layers))(rows[:SAMPLES])
        return sparsity(forward(design, layers, unpack(rows).observation).features) | interference(gradients)

    act, learn = (jax.vmap(each) if stacked else each for each in (greedy, update))
    return _Functions(jit_network(act), jit_network(learn, donate_argnums=0), jit_network(measure))


class Dqn:
    action_size = 1

    def __init__(self, training: DqnTraining, environment: Any, design: Design, seed: int, *, target: bool) -> None:
        self._training, self._actions = training, environment.action_space
        self._observation_shape = environment.observation_space.shape
        inputs, self._count = int(np.prod(self._observation_shape)), int(self._actions.n)
        self._learner = Learner.start(design, jax.random.key(seed), inputs, self._count)
        self._target = self._learner.weights.copy() if target else None
        self._compiled = _compile(design)
        self._rate = jnp.float32(training.learning_rate)  # An argument, so that all rates share one compilation.
        self._updates = 0

    def random(self, rng: np.random.Generator) -> Any:
        return rng.integers(self._count)

    def greedy(self, observation: Any) -> Any:
        return np.asarray(self._compiled.greedy(self._learner, observation)).item()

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
        return jax.device_get(self._compiled.measure(self._learner, self._target, rows))

    def pre_activations(self, rows: Any) -> Any:
        return pre_activations(self._learner.design, self._learner.layers, unpack(rows).observation)

    def diverged(self) -> bool:
        return bool(self._learner.diverged())

    def network(self) -> Network:
        return Network(self._learner.design, self._learner.layers, self._observation_shape, int(self._actions.start))


class Lockstep:
    """The networks of new agents with one design and no target network, which then act and learn in one call.

    For small networks that takes about half as long as a call for each. The agents' own weights stay as they were.
    """

    def __init__(self, agents: Sequence[Dqn]) -> None:
        first = agents[0]
        own = [(agent._learner, agent._rate) for agent in agents]
        self._learners, self._rates = jax.tree.map(lambda *parts: jnp.stack(parts), *own)
        self.parameters: int = first._learner.weights.size
        self._compiled = _compile(first._learner.design, stacked=True)

    def greedy(self, observations: Any) -> Any:
        return np.asarray(self._compiled.greedy(self._learners, observations)).tolist()

    def update(self, rows: Any, observations: Any) -> Any:
        self._learners, actions = self._compiled.update(self._learners, None, rows, observations, self._rates)
        return np.asarray(actions).tolist()

    def diverged(self) -> Any:
        return self._learners.diverged()
