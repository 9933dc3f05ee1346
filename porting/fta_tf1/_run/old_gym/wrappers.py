"""The wrappers of Gym that programs use most."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np

from fta_tf1._run.old_gym import spaces
from fta_tf1._run.old_gym.core import ActionWrapper, ObservationWrapper, Wrapper


class TimeLimit(Wrapper):
    """Programs set `_max_episode_steps` to change the limit, and take `.env` to be rid of it."""

    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        if env.spec is not None:
            max_episode_steps = env.spec.max_episode_steps = max_episode_steps or env.spec.max_episode_steps
        self._max_episode_steps, self._elapsed_steps = max_episode_steps, 0

    def reset(self, **options: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._max_episode_steps is None or self._elapsed_steps < self._max_episode_steps:
            return observation, reward, done, info
        return observation, reward, True, {**(info or {}), "TimeLimit.truncated": not done}


class ClipAction(ActionWrapper):
    def action(self, action: Any) -> Any:
        return np.clip(action, self.action_space.low, self.action_space.high)


class FlattenObservation(ObservationWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, [gymnasium.spaces.flatdim(env.observation_space)])

    def observation(self, observation: Any) -> Any:
        return np.asarray(gymnasium.spaces.flatten(self.env.observation_space, observation), np.float32)


class FilterObservation(ObservationWrapper):
    def __init__(self, env: Any, filter_keys: Iterable[str] | None = None) -> None:
        super().__init__(env)
        parts = env.observation_space.spaces
        self._kept = set(parts if filter_keys is None else filter_keys)
        if unknown := self._kept - parts.keys():
            raise ValueError(f"The observations have the keys {list(parts)}, and not {sorted(unknown)}.")
        self.observation_space = spaces.Dict(list(self.observation(parts).items()))

    def observation(self, observation: Any) -> Any:
        return type(observation)((key, value) for key, value in observation.items() if key in self._kept)
