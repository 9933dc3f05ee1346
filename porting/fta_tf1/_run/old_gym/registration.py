"""Gym's registry: a program's own environments, and Gymnasium's under their old names too."""

import copy
import importlib
import inspect
import sys
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import get_env_id

from fta_tf1._run.old_gym import built_in
from fta_tf1._run.old_gym.wrappers import TimeLimit
from fta_tf1._run.stand_in import old_module

_LIMIT_TAG = "wrapper_config.TimeLimit.max_episode_steps"
_OLD_THRESHOLDS = {"FrozenLake-v0": 0.78, "FrozenLake8x8-v0": 0.99}


class EnvSpec:
    """The time limit has had three spellings. Each can be given, and each can be read."""

    def __init__(
        self,
        id: str,
        entry_point: Any = None,
        reward_threshold: float | None = None,
        kwargs: dict[str, Any] | None = None,
        nondeterministic: bool = False,
        tags: dict[str, Any] | None = None,
        max_episode_steps: int | None = None,
        *,
        timestep_limit: int | None = None,
        trials: int = 100,
        local_only: bool = False,
    ) -> None:
        self.id, self.reward_threshold, self.nondeterministic = id, reward_threshold, nondeterministic
        self.entry_point = self._entry_point = entry_point
        self._kwargs, self.tags, self.trials = dict(kwargs or {}), dict(tags or {}), trials
        self.max_episode_steps = timestep_limit or self.tags.get(_LIMIT_TAG) or max_episode_steps

    @property
    def max_episode_steps(self) -> Any:
        return self.tags[_LIMIT_TAG]

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        self.tags = self.tags | {_LIMIT_TAG: steps}

    timestep_limit = max_episode_steps

    def creator(self) -> Any:
        return self.entry_point if callable(self.entry_point) else load(self.entry_point)

    def make(self, **arguments: Any) -> Any:
        env = self.creator()(**self._kwargs | arguments)
        env.unwrapped.spec = self
        return env

    def __repr__(self) -> str:
        return f"EnvSpec({self.id})"


class _GymnasiumSpec(EnvSpec):
    def __init__(self, id: str, today: Any) -> None:
        kwargs = today.kwargs | (built_in.AS_IT_WAS.get(today.id, {}) if id != today.id else {})
        threshold = _OLD_THRESHOLDS.get(id, today.reward_threshold)
        super().__init__(id, _old_entry_point(today), threshold, kwargs, today.nondeterministic)
        self.max_episode_steps, self._today = today.max_episode_steps, today
        if self.entry_point.startswith("gym.envs.atari:"):  # Programs take `.env` to be rid of this limit.
            self.max_episode_steps = atari_limit(id)

    def creator(self) -> Any:
        if self.id != self._today.id:
            _say_once(f"Gymnasium has retired {self.id}, so {self._today.id} stands in for it.")
        return partial(built_in.create, self._today.entry_point)


def atari_limit(id: str) -> int:
    if "NoFrameskip" in id:
        return 300_000 if id.startswith("SpaceInvaders") else 400_000
    return 10_000 if id.endswith("-v0") and "Deterministic" not in id else 100_000


def _old_entry_point(today: Any) -> str:
    """Programs choose their settings by the family that it names, such as classic_control."""
    if callable(today.entry_point):
        return f"{today.entry_point.__module__}:{getattr(today.entry_point, '__name__', '')}"
    module, _, name = str(today.entry_point).partition(":")
    if module.startswith("gymnasium.envs."):
        module = f"gym.envs.{module.split('.')[2]}"
    return f"{'gym.envs.atari' if module.startswith('ale_py') else module}:{name}"


@cache
def _say_once(notice: str) -> None:
    print(f"fta-run-tf1: {notice}", file=sys.stderr)


def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(old_module(module) if module.startswith("gym.") else importlib.import_module(module), attribute)


class EnvRegistry:
    """What a program registers has the old interface, so Gymnasium never sees it."""

    def __init__(self) -> None:
        self.env_specs: dict[str, EnvSpec] = {}

    def register(self, id: str, entry_point: Any = None, **settings: Any) -> None:
        self.env_specs[id] = EnvSpec(id, entry_point, **settings)

    def all(self) -> Any:
        """A retired version gives way to the nearest later one."""
        if find_spec("ale_py"):
            importlib.import_module("ale_py")  # That registers the Atari games, which Gym listed itself.
        for today in sorted(filter(_can_be_made, gymnasium.registry.values()), key=lambda spec: spec.version or 0):
            for version in (None,) if today.version is None else range(today.version + 1):
                if (id := get_env_id(today.namespace, today.name, version)) not in self.env_specs:
                    self.env_specs[id] = _GymnasiumSpec(id, today)
        return self.env_specs.values()

    def spec(self, id: str) -> EnvSpec:
        module, _, id = id.rpartition(":")
        if module:
            importlib.import_module(module)
        if id not in self.env_specs:
            self.all()
        return self.env_specs.get(id) or _GymnasiumSpec(id, gymnasium.spec(id))  # Its error offers similar names.

    def make(self, id: str, **arguments: Any) -> Any:
        spec = self.spec(id)
        if "max_episode_steps" in arguments:
            spec = copy.copy(spec)
            spec.max_episode_steps = arguments["max_episode_steps"] or spec.max_episode_steps
            if "max_episode_steps" not in inspect.signature(spec.creator()).parameters:
                del arguments["max_episode_steps"]
        env = spec.make(**arguments)
        return TimeLimit(env, spec.max_episode_steps) if spec.max_episode_steps else env


def _can_be_made(today: Any) -> bool:
    # Gymnasium still lists the versions for mujoco-py, with a function that raises. Pusher-v4 needs MuJoCo 2.
    return today.id != "Pusher-v4" and "mujoco_py" not in getattr(today.entry_point, "__name__", "")


registry = EnvRegistry()
