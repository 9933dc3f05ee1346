"""PPO for discrete actions, with separate policy and value networks and Stable-Baselines3's default settings."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fta_experiments._compile import jit_network
from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, forward, initial, outputs, pre_activations, with_statistics

ENVIRONMENTS, ROLLOUT = 8, 2048
_EPOCHS, _BATCH = 10, 64
_GAMMA, _LAMBDA, _CLIP, _VALUE_WEIGHT = 0.99, 0.95, 0.2, 0.5
_OPTIMIZER = optax.chain(optax.clip_by_global_norm(0.5), optax.scale_by_adam(eps=1e-5))


class Rollout(NamedTuple):
    """Each field has the leading axes (steps, environments)."""

    observation: Any
    action: Any
    reward: Any
    observation_next: Any
    terminated: Any
    ended: Any


def advantages(rollout: Rollout, value: Any, value_next: Any) -> Any:
    """Generalized advantage estimates. A time limit ends the sum, but only termination stops the bootstrap."""

    def back(later: Any, step: Any) -> tuple[Any, Any]:
        error, ended = step
        advantage = error + _GAMMA * _LAMBDA * jnp.where(ended, 0, later)
        return advantage, advantage

    errors = rollout.reward + _GAMMA * jnp.where(rollout.terminated, 0, value_next) - value
    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, rollout.ended), reverse=True)[1]


@partial(jit_network, static_argnums=0)
def _update_epochs(
    design: Design, networks: tuple[Layers, Layers], moments: Any, rollout: Rollout, order: Any, rate: Any
) -> Any:
    """One update for each row of `order`, which lists the samples of a batch."""

    def log_probability(policy: Layers, x: Any, action: Any) -> Any:
        logs = jax.nn.log_softmax(forward(design, policy, x).outputs)
        return (logs * jax.nn.one_hot(action, logs.shape[-1])).sum(axis=-1)

    def value(critic: Layers, x: Any) -> Any:
        return forward(design, critic, x).outputs[..., 0]

    def loss(both: tuple[Layers, Layers], x: Any, action: Any, old_logs: Any, advantage: Any, returns: Any) -> Any:
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        ratio = jnp.exp(log_probability(both[0], x, action) - old_logs)
        gain = jnp.minimum(ratio * advantage, ratio.clip(1 - _CLIP, 1 + _CLIP) * advantage)
        return jnp.mean(_VALUE_WEIGHT * (returns - value(both[1], x)) ** 2 - gain)

    def update(state: Any, rows: Any) -> tuple[Any, None]:
        batch = [each[rows] for each in samples]
        both = tuple(with_statistics(design, layers, batch[0]) for layers in state[0])
        direction, moments = _OPTIMIZER.update(jax.grad(loss)(both, *batch), state[1])
        return (jax.tree.map(lambda weight, step: weight - rate * step, both, direction), moments), None

    before, after = value(networks[1], jnp.stack([rollout.observation, rollout.observation_next]))
    advantage = advantages(rollout, before, after)
    logs = log_probability(networks[0], rollout.observation, rollout.action)
    fields = rollout.observation, rollout.action, logs, advantage, advantage + before
    samples = [each.reshape(ROLLOUT, *each.shape[2:]) for each in fields]
    return jax.lax.scan(update, (networks, moments), order)[0]


class Ppo:
    """A PPO agent in `ENVIRONMENTS` copies of one environment. `returns` has each finished episode's return."""

    def __init__(self, environments: Sequence[Any], design: Design, rate: float, seed: int) -> None:
        self._environments, self._design, self._rate = environments, design, np.float32(rate)
        self._rng = np.random.default_rng(seed)
        starts = [each.reset(seed=int(self._rng.integers(2**31)))[0].ravel() for each in environments]
        self._observations, self._episode_returns = np.array(starts, np.float32), np.zeros(len(environments))
        inputs, self._actions = len(starts[0]), environments[0].action_space
        keys = jax.random.split(jax.random.key(seed))
        self._networks = initial(design, keys[0], inputs, int(self._actions.n)), initial(design, keys[1], inputs, 1)
        self._moments = _OPTIMIZER.init(self._networks)
        self.returns: list[float] = []

    def _step(self) -> Rollout:
        before = self._observations
        logits = np.asarray(outputs(self._design, self._networks[0], before))
        actions = (logits + self._rng.gumbel(size=logits.shape)).argmax(axis=-1)
        moves = zip(self._environments, (actions + self._actions.start).tolist(), strict=True)
        states, rewards, terminated, truncated, _ = zip(*(each.step(action) for each, action in moves), strict=True)
        after, ended = np.array(states, np.float32).reshape(before.shape), np.logical_or(terminated, truncated)
        self._observations, self._episode_returns = after.copy(), self._episode_returns + rewards
        for i in ended.nonzero()[0].tolist():
            self.returns.append(self._episode_returns[i])
            self._observations[i], self._episode_returns[i] = self._environments[i].reset()[0].ravel(), 0
        return Rollout(before, actions, np.array(rewards, np.float32), after, terminated, ended)

    def collect(self) -> Rollout:
        steps = [self._step() for _ in range(ROLLOUT // len(self._environments))]
        return Rollout(*map(np.array, zip(*steps, strict=True)))

    def learn(self, rollout: Rollout) -> None:
        order = np.concatenate([self._rng.permutation(ROLLOUT) for _ in range(_EPOCHS)]).reshape(-1, _BATCH)
        self._networks, self._moments = _update_epochs(
            self._design, self._networks, self._moments, rollout, order, self._rate
        )

    def pre_activations(self, observations: Any) -> Any:
        """The policy's."""
        return pre_activations(self._design, self._networks[0], observations)
