"""DDPG, with or without target networks. Actions run from -1 to 1 until they reach the environment."""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fta_experiments._compile import jit_network
from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, forward, pre_activations, rescaled
from fta_experiments._control.learner import Learner
from fta_experiments._control.measures import sparsity
from fta_experiments._control.network import Network
from fta_experiments._control.replay import unpack
from fta_experiments._control.training import DdpgTraining


class _State(NamedTuple):
    actor: Learner
    critic: Learner
    targets: tuple[Any, Any] | None


@lru_cache(maxsize=16)
def _compile(tau: float, actor: Design, critic: Design, action_size: int) -> tuple[Any, Any, Any]:
    def policy(layers: Layers, observation: Any) -> Any:
        return jnp.tanh(forward(actor, layers, observation).outputs)

    def value(layers: Layers, observation: Any, action: Any) -> Any:
        return forward(critic, layers, observation, action).outputs[:, 0]

    def greedy(learner: Learner, observation: Any) -> Any:
        return policy(learner.layers, observation)

    def update(state: _State, rows: Any, observation: Any, rates: Any) -> tuple[_State, Any]:
        batch = unpack(rows, action_size)
        old_actor = state.actor.with_statistics(batch.observation)
        old_critic = state.critic.with_statistics(batch.observation, batch.action)
        target_actor, target_critic = state.targets or (old_actor.weights, old_critic.weights)
        action_next = policy(old_actor.unravel(target_actor), batch.observation_next)
        q_next = value(old_critic.unravel(target_critic), batch.observation_next, action_next)

        def critic_loss(layers: Layers) -> Any:
            q, _, cost = forward(critic, layers, batch.observation, batch.action)
            return jnp.mean((batch.reward + batch.discount * q_next - q[:, 0]) ** 2 + cost)

        def actor_loss(layers: Layers) -> Any:
            raw, _, cost = forward(actor, layers, batch.observation)
            return jnp.mean(cost - value(new_critic.layers, batch.observation, jnp.tanh(raw)))

        new_critic = old_critic.step(critic_loss, rates[1])
        new_actor = old_actor.step(actor_loss, rates[0])
        newest = new_actor.weights, new_critic.weights
        targets = state.targets and optax.incremental_update(newest, state.targets, tau)
        return _State(new_actor, new_critic, targets), greedy(new_actor, observation)

    def measure(learner: Learner, rows: Any) -> dict[str, Any]:
        batch = unpack(rows, action_size)
        return sparsity(forward(critic, learner.layers, batch.observation, batch.action).features)

    return jit_network(greedy), jit_network(update, donate_argnums=0), jit_network(measure)


class Ddpg:
    def __init__(
        self, training: DdpgTraining, environment: Any, actor: Design, critic: Design, seed: int, *, target: bool
    ) -> None:
        self._training, self._actions = training, environment.action_space
        self._observation_shape = environment.observation_space.shape
        inputs, self.action_size = int(np.prod(self._observation_shape)), self._actions.low.size
        actor_key, critic_key = jax.random.split(jax.random.key(seed))
        actor_learner = Learner.start(actor, actor_key, inputs, self.action_size)
        critic_learner = Learner.start(critic, critic_key, inputs, 1, joined=self.action_size)
        targets = (actor_learner.weights.copy(), critic_learner.weights.copy()) if target else None
        self._state = _State(actor_learner, critic_learner, targets)
        self._rates = jnp.array([training.learning_rate, training.learning_rate * training.critic_factor], jnp.float32)
        self._greedy, self._update, self._measure = _compile(training.tau, actor, critic, self.action_size)
        self.end_episode()

    def random(self, rng: np.random.Generator) -> Any:
        return rng.uniform(-1, 1, self.action_size)

    def greedy(self, observation: Any) -> Any:
        return np.asarray(self._greedy(self._state.actor, observation))

    def explore(self, action: Any, rng: np.random.Generator, *, evaluating: bool) -> Any:
        if evaluating:
            return action
        self._noise += rng.normal(-self._training.noise_theta * self._noise, self._training.noise_sigma)
        return np.clip(action + self._noise, -1, 1)

    def for_environment(self, action: Any) -> Any:
        # A diverged run goes on and is counted, but a simulator cannot take NaN.
        action = np.where(np.isnan(action), 0, action).reshape(self._actions.shape)
        return rescaled(action, self._actions.low, self._actions.high).astype(self._actions.dtype)

    def end_episode(self) -> None:
        self._noise = np.zeros(self.action_size)

    def update(self, rows: Any, observation: Any) -> Any:
        self._state, action = self._update(self._state, rows, observation, self._rates)
        return np.asarray(action)

    def measure(self, rows: Any) -> Any:
        return jax.device_get(self._measure(self._state.critic, rows))

    def pre_activations(self, rows: Any) -> Any:
        """The critic's."""
        critic, batch = self._state.critic, unpack(rows, self.action_size)
        return pre_activations(critic.design, critic.layers, batch.observation, batch.action)

    def diverged(self) -> bool:
        return bool(self._state.actor.diverged() or self._state.critic.diverged())

    def network(self) -> Network:
        bounds = [self._actions.low.tolist(), self._actions.high.tolist()]
        return Network(
            self._state.actor.design, self._state.actor.layers, self._observation_shape, _action_bounds=bounds
        )
