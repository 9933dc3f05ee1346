"""Sarsa(λ) on Gymnasium's MountainCar. Many learners step together, each in an environment of its own.

They act greedily: every true value is below their first weights of 0, so they explore.
"""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

import fta
from fta_experiments._compile import jit_linear
from fta_experiments._control.environments import make
from fta_experiments._studies.traces.methods import METHODS, Learners, Transition, start
from fta_experiments._studies.traces.swift import Setting, SwiftTD

TILINGS = 8
_ACTIONS = 3
_TYPICAL_SQUARE = 100.0  # Of an error in a value. It only centres SwiftTD's grid of meta step sizes.
_CODER = fta.TileCoder([-1.2, -0.07], [0.6, 0.07], tiles=8, tilings=TILINGS)
_WEIGHTS = _ACTIONS * _CODER.size
_AT_REST = _CODER([-0.5, 0.0]).indices


def _action_features(observations: Any) -> Any:
    """The active features of each action, with shape (..., actions, tilings)."""
    return _CODER(observations).indices[..., None, :] + _CODER.size * np.arange(_ACTIONS)[:, None]


def _binary(indices: Any) -> fta.Sparse:
    return fta.Sparse(jnp.asarray(indices), jnp.ones(indices.shape))


@partial(jit_linear, static_argnums=0, donate_argnums=1)
def _step(method: str, learners: Learners, active: Any, features: Any, rewards: Any, arrived: Any, lam: Any) -> Any:
    values = [fta.predict(learners.w, _binary(features[:, action])) for action in range(_ACTIONS)]
    actions = jnp.argmax(jnp.stack(values), axis=0)
    chosen = features[jnp.arange(len(actions)), actions]
    return METHODS[method](learners, Transition(_binary(active), rewards, 1.0 - arrived, _binary(chosen)), lam), actions


class JaxSarsa:
    def __init__(self, method: str, alphas: Any, lam: float) -> None:
        self._method, self._lam, self._learners = method, lam, start(jnp.asarray(alphas), _WEIGHTS)
        self._active = np.zeros((len(alphas), TILINGS), int)

    def begin(self, agent: int, features: Any) -> int:
        """The first action of an episode. `features` holds each action's active features."""
        action = int(np.array(self._learners.w[agent])[features].sum(axis=-1).argmax())
        self._active[agent] = features[action]
        return action

    def step(self, features: Any, rewards: Any, arrived: Any) -> Any:
        """Choose every agent's next action, and learn from its last one."""
        self._learners, found = _step(self._method, self._learners, self._active, features, rewards, arrived, self._lam)
        actions = np.array(found)
        self._active = features[np.arange(len(actions)), actions]
        return actions

    def values(self) -> Any:
        """Every agent's value of pushing left when at rest in the valley."""
        return np.asarray(fta.predict(self._learners.w, _binary(_AT_REST)))


class SwiftSarsa:
    def __init__(self, settings: list[Setting], lam: float) -> None:
        self._learners = [
            SwiftTD(setting, _WEIGHTS, TILINGS, _TYPICAL_SQUARE, lam, 1.0, binary=True) for setting in settings
        ]

    def _act(self, agent: int, features: list[list[int]], reward: float) -> int:
        learner = self._learners[agent]
        values = [learner.predict(each) for each in features]
        action = values.index(max(values))
        learner.step(features[action], reward)
        return action

    def begin(self, agent: int, features: Any) -> int:
        return self._act(agent, features.tolist(), 0.0)

    def step(self, features: Any, rewards: Any, arrived: Any) -> Any:
        actions = np.zeros(len(features), int)
        for agent, (own, reward) in enumerate(zip(features.tolist(), rewards.tolist(), strict=True)):
            if arrived[agent]:
                self._learners[agent].end_episode(reward)
            else:
                actions[agent] = self._act(agent, own, reward)
        return actions

    def values(self) -> Any:
        return np.array([learner.predict(_AT_REST.tolist()) for learner in self._learners])


def steps_per_arrival(agents: JaxSarsa | SwiftSarsa, seeds: list[int], steps: int) -> Any:
    """Each agent's steps, divided by how often it reached the goal. With no arrival it is `steps`."""
    cars = [make("MountainCar-v0").unwrapped for _ in seeds]  # With no time limit, which SwiftTD could not take.
    actions = np.array([agents.begin(i, _action_features(car.reset(seed=seeds[i])[0])) for i, car in enumerate(cars)])
    arrivals = np.zeros(len(seeds), int)
    for _ in range(steps):
        outcomes = [car.step(action)[:3] for car, action in zip(cars, actions.tolist(), strict=True)]
        observations, rewards, arrived = map(np.array, zip(*outcomes, strict=True))
        actions = agents.step(_action_features(observations), rewards, arrived)
        arrivals += arrived
        for i in np.flatnonzero(arrived).tolist():
            actions[i] = agents.begin(i, _action_features(cars[i].reset()[0]))
    return steps / np.maximum(arrivals, 1)
