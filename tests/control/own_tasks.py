"""Environments of a user's own, whose right answers are known. Their ids are "own_tasks:NAME-v0"."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Forever(gymnasium.Env):
    """Every step pays 1. With `ends`, the first step is terminal."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, ends=False):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), 1.0, self.ends, False, {}


class Match(gymnasium.Env):
    """Action 5 + i pays 1 when cell i of a 2 × 2 grid is lit. It lights the next cell in the same array."""

    observation_space = spaces.Box(0, 1, (2, 2))
    action_space = spaces.Discrete(4, start=5)

    def _light(self):
        self.cell = self.np_random.integers(4)
        self.grid[:] = np.eye(4)[self.cell].reshape(2, 2)
        return self.grid

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.grid = np.zeros((2, 2), np.float32)
        return self._light(), {}

    def step(self, action):
        reward = float(action == 5 + self.cell)
        return self._light(), reward, False, False, {"crashed": True}


class Guess(Match):
    """One step of `Match`."""

    def step(self, action):
        grid, reward, *_ = super().step(action)
        return grid, reward, True, False, {}


class Aim(gymnasium.Env):
    """One step, whose best action is 4 plus the observation."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(2, 6, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.shown.copy(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.shown.copy(), -float((action - 4 - self.shown)[0] ** 2), True, False, {}


class Climb(gymnasium.Env):
    """It counts its steps in one array, and declares no bounds."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, actions):
        self.action_space, self.height = actions, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.height[:] = 0
        return self.height, {}

    def step(self, action):
        self.height += 1
        return self.height, 0.0, False, False, {}


gymnasium.register("Climb-v0", Climb, kwargs={"actions": spaces.Box(0, 9, (1,), np.int64)}, disable_env_checker=True)
gymnasium.register("Forever-v0", Forever, max_episode_steps=5)
gymnasium.register("Once-v0", Forever, kwargs={"ends": True})
gymnasium.register("Match-v0", Match, max_episode_steps=10, disable_env_checker=True)
gymnasium.register("Guess-v0", Guess, disable_env_checker=True)
gymnasium.register("Aim-v0", Aim)
