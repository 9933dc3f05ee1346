"""Gymnasium environments by id, today's or retired."""

import importlib
from functools import cache
from typing import Any

import numpy as np

from fta_experiments._control.notice import notice
from fta_experiments._extras import require

require("control")

import gymnasium  # noqa: E402
from gymnasium import spaces  # noqa: E402

Environment = gymnasium.Env[Any, Any]

_MUJOCO = (
    *("Ant", "HalfCheetah", "Hopper", "Humanoid", "HumanoidStandup", "InvertedDoublePendulum", "InvertedPendulum"),
    *("Pusher", "Reacher", "Swimmer", "Walker2d"),
)
_RETIRED = {
    "LunarLander-v2": "LunarLander-v3",
    "LunarLanderContinuous-v2": "LunarLanderContinuous-v3",
    "Pendulum-v0": "Pendulum-v1",
} | {f"{name}-v{version}": f"{name}-v5" for name in _MUJOCO for version in (2, 3)}
_EXTRAS = dict.fromkeys(_MUJOCO, "mujoco") | dict.fromkeys(
    ("LunarLander", "LunarLanderContinuous", "BipedalWalker"), "box2d"
)
_EXTRAS |= {"highway": "highway", "MinAtar": "minatar"}


def family(name: str) -> str:
    """The id without its version."""
    return name.split("-")[0]


def make(name: str, episode_limit: int = 0) -> Environment:
    """The environment, cut off after `episode_limit` steps unless that is 0. An id may start with "module:"."""
    if extra := _EXTRAS.get(family(name).split("/")[0]):
        require(extra)
        if extra == "highway":
            importlib.import_module("highway_env")
        if extra == "minatar" and "MinAtar/Breakout-v1" not in gymnasium.registry:
            importlib.import_module("minatar.gym").register_envs()
    try:
        return gymnasium.make(_RETIRED.get(name, name), max_episode_steps=episode_limit or None)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise ValueError(f"Cannot make the environment {name!r}. {error}") from error


@cache
def inspected(name: str) -> Any:
    """A closed instance of the environment, from which to read its spaces and its `spec`."""
    with make(name) as environment:
        return environment


def check(name: str, *, discrete: bool) -> None:
    """Refuse an environment that the agent cannot act in, and give notice of a retired one."""
    if name in _RETIRED:
        notice(f"{name} is retired, so {_RETIRED[name]} runs in its place.")
    actions, observations = inspected(name).action_space, inspected(name).observation_space
    if not isinstance(observations, spaces.Box):
        raise ValueError(f"{name} observes {observations}, but a Box is needed. Register it with FlattenObservation.")
    if discrete and not isinstance(actions, spaces.Discrete):
        raise ValueError(f"DQN needs Discrete actions, but {name} has {actions}. For a Box, use DDPG.")
    if not discrete and not (isinstance(actions, spaces.Box) and actions.is_bounded()):
        raise ValueError(f"DDPG needs a bounded Box of actions, but {name} has {actions}. For Discrete ones, use DQN.")
    if not discrete and not np.issubdtype(actions.dtype, np.floating):
        raise ValueError(f"DDPG needs a Box of floats, but {name} has {actions}, which would truncate its actions.")


@cache
def observation_range(name: str) -> tuple[Any, Any]:
    """Each input's bounds: the declared ones, or where there are none, the extremes of 1,000 random steps."""
    if family(name) == "highway":
        # It declares no bounds but clips to these, and 1,000 of its steps take minutes.
        ones = np.ones(inspected(name).observation_space.low.size)
        return -ones, ones
    environment: Any = make(name)
    with environment:
        environment.action_space.seed(0)
        seen = [np.array(environment.reset(seed=0)[0])]  # Copies, since an environment may reuse its array.
        low, high = environment.observation_space.low, environment.observation_space.high
        declared = np.maximum(np.abs(low), np.abs(high)) < 1e30
        for _ in range(0 if declared.all() else 1000):
            observation, _, terminated, truncated, _ = environment.step(environment.action_space.sample())
            seen.append(np.array(observation))
            if terminated or truncated:
                environment.reset()
    low, high = np.where(declared, low, np.min(seen, axis=0)), np.where(declared, high, np.max(seen, axis=0))
    return low.ravel() * 1.0, np.where(high > low, high, low + 1).ravel() * 1.0


@cache
def random_episodes(name: str, episode_limit: int = 0) -> list[list[float]]:
    """The rewards of each of 20 episodes with random actions."""
    episodes: list[list[float]] = [[] for _ in range(20)]
    with make(name, episode_limit) as environment:
        environment.action_space.seed(0)
        for seed, rewards in enumerate(episodes):
            environment.reset(seed=seed)
            terminated = truncated = False
            while not (terminated or truncated):
                _, reward, terminated, truncated, _ = environment.step(environment.action_space.sample())
                rewards.append(float(reward))
    return episodes
