"""DDPG, with or without target networks. Actions run from -1 to 1 until they reach the environment."""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fta_experiments._compile import jit_network
from fta_experiments._control.adam import Learner, Unravel, adam_step, new_learner, update_statistics
from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, forward, initial, pre_activations, rescaled
from fta_experiments._control.measures import sparsity
from fta_experiments._control.network import Network
from fta_experiments._control.replay import unpack
from fta_experiments._control.training import DdpgTraining


class _State(NamedTuple):
    actor: Learner
    critic: Learner
    targets: tuple[Any, Any] | None


@lru_cache(maxsize=16)
def _compile(
    tau: float, actor: Design, critic: Design, actor_unravel: Unravel, critic_unravel: Unravel, inputs: int
) -> tuple[Any, Any, Any]:
    def greedy(weights: Any, observation: Any) -> Any:
        return jnp.tanh(forward(actor, actor_unravel(weights), observation).outputs)

    def value(weights: Any, observation: Any, action: Any) -> Any:
        return forward(critic, critic_unravel(weights), observation, action).outputs[:, 0]

    def update(state: _State, rows: Any, observation: Any, rates: Any) -> tuple[_State, Any]:
        batch = unpack(rows, inputs)
        state = state._replace(
            actor=update_statistics(state.actor, actor, actor_unravel, batch.observation),
            critic=update_statistics(state.critic, critic, critic_unravel, batch.observation, batch.action),
        )
        target_actor, target_critic = state.targets or (state.actor.weights, state.critic.weights)
        q_next = value(target_critic, batch.observation_next, greedy(target_actor, batch.observation_next))

        def critic_loss(layers: Layers) -> Any:
            q, _, cost = forward(critic, layers, batch.observation, batch.action)
            return jnp.mean((batch.reward + batch.discount * q_next - q[:, 0]) ** 2 + cost)

        def actor_loss(layers: Layers) -> Any:
            raw, _, cost = forward(actor, layers, batch.observation)
            return jnp.mean(cost - value(new_critic.weights, batch.observation, jnp.tanh(raw)))

        gradient = jax.grad(critic_loss)(critic_unravel(state.critic.weights))
        new_critic = adam_step(state.critic, gradient, rates[1])
        new_actor = adam_step(state.actor, jax.grad(actor_loss)(actor_unravel(state.actor.weights)), rates[0])
        newest = new_actor.weights, new_critic.weights
        targets = state.targets and optax.incremental_update(newest, state.targets, tau)
        return _State(new_actor, new_critic, targets), greedy(new_actor.weights, observation)

    def measure(weights: Any, rows: Any) -> dict[str, Any]:
        batch = unpack(rows, inputs)
        return sparsity(forward(critic, critic_unravel(weights), batch.observation, batch.action).features)

    return jit_network(greedy), jit_network(update, donate_argnums=0), jit_network(measure)


class Ddpg:
    def __init__(
        self, training: DdpgTraining, environment: Any, actor: Design, critic: Design, seed: int, *, target: bool
    ) -> None:
        self._training, self._design, self._actions = training, actor, environment.action_space
        self._observation_shape = environment.observation_space.shape
        inputs, self.action_size = int(np.prod(self._observation_shape)), self._actions.low.size
        actor_key, critic_key = jax.random.split(jax.random.key(seed))
        actor_learner, self._unravel = new_learner(initial(actor, actor_key, inputs, self.action_size))
        critic_layers = initial(critic, critic_key, inputs, 1, joined=self.action_size)
        critic_learner, self._critic_unravel = new_learner(critic_layers)
        targets = (actor_learner.weights.copy(), critic_learner.weights.copy()) if target else None
        self._state = _State(actor_learner, critic_learner, targets)
        compiled = _compile(training.tau, actor, critic, self._unravel, self._critic_unravel, inputs)
        self._critic, self._inputs = critic, inputs
        self._rates = jnp.array([training.learning_rate, training.learning_rate * training.critic_factor], jnp.float32)
        self._greedy, self._update, self._measure = compiled
        self.end_episode()

    def random(self, rng: np.random.Generator) -> Any:
        return rng.uniform(-1, 1, self.action_size)

    def greedy(self, observation: Any) -> Any:
        return np.asarray(self._greedy(self._state.actor.weights, observation))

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
        return jax.device_get(self._measure(self._state.critic.weights, rows))

    def pre_activations(self, rows: Any) -> Any:
        """The critic's."""
        batch = unpack(rows, self._inputs)
        layers = self._critic_unravel(self._state.critic.weights)
        return pre_activations(self._critic, layers, batch.observation, batch.action)

    def diverged(self) -> bool:
        return not (np.isfinite(self._state.actor.weights).all() and np.isfinite(self._state.critic.weights).all())

    def network(self) -> Network:
        bounds = [self._actions.low.tolist(), self._actions.high.tolist()]
        layers = self._unravel(self._state.actor.weights)
        return Network(self._design, layers, self._observation_shape, _action_bounds=bounds)
