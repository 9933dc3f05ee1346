"""Gymnasium's environments as subclasses with the old interface, and the modules under `gym.envs` that hold them."""

import importlib
import re
from functools import cache, partialmethod
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.utils import categorical_sample

from fta_tf1._run.old_gym import seeding, spaces
from fta_tf1._run.old_gym.core import Env
from fta_tf1._run.stand_in import StandIn, member, no_stand_in

AS_IT_WAS = {
    "Ant-v4": {"use_contact_forces": True},  # Only this version leaves them out, 84 of the 111 observations.
    "Blackjack-v1": {"sab": False},
}
"""The arguments with which a later version behaves as the retired one did."""


class FromGymnasium:
    """The first base of such a subclass. A program can subclass that again, and override any method as it did."""

    today: Any
    """The next base, Gymnasium's class."""
    action_space: Any
    observation_space: Any
    initial_state_distrib: Any
    metadata: Any
    viewer = None
    _seed_for_reset = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.today.__init__(self, *arguments, **options)
        self.adopt()

    def adopt(self) -> None:
        self.action_space = spaces.from_gymnasium(self.action_space)
        self.observation_space = spaces.from_gymnasium(self.observation_space)
        if self.today.__name__ == "CartPoleEnv":  # Its speeds were bounded by the largest float32.
            high = np.nan_to_num(self.observation_space.high)
            self.observation_space = spaces.Box(-high, high)
        if hasattr(self, "initial_state_distrib"):
            self.nS, self.nA, self.isd = self.observation_space.n, self.action_space.n, self.initial_state_distrib
        self.seed()

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random, used = seeding.np_random(seed)
        if seed is not None and not self.today.__module__.startswith("gymnasium.envs."):
            self._seed_for_reset = used  # Another package's environment may have further generators, as Atari's has.
        return [used]

    def reset(self, **options: Any) -> Any:
        generator, seed, self._seed_for_reset = self.np_random, self._seed_for_reset, None
        observation, _ = self.today.reset(self, **{"seed": seed} | options)
        if seed is not None:
            self.np_random = generator  # Gymnasium has put one of its own there, without `randint`.
        return self._as_observed(observation)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.today.step(self, action)
        if truncated:
            info["TimeLimit.truncated"] = not terminated
        return self._as_observed(observation), reward, bool(terminated or truncated), info

    def _as_observed(self, observation: Any) -> Any:
        return np.asarray(observation, np.float64) if ".classic_control." in self.today.__module__ else observation

    def render(self, mode: str = "human", close: bool = False) -> Any:
        if close:
            return None
        as_text = mode == "human" and "ansi" in self.metadata["render.modes"]  # Such an environment had no window.
        self.render_mode: str | None = "ansi" if as_text else mode
        try:
            picture = self.today.render(self)
        finally:
            self.render_mode = None  # Or else every step would draw.
        return print(picture, end="") if as_text else picture

    def close(self) -> None:
        self.today.close(self)

    @property
    def steps_beyond_done(self) -> Any:
        """A subclass of CartPole clears this in its own `reset`."""
        return self.steps_beyond_terminated

    @steps_beyond_done.setter
    def steps_beyond_done(self, steps: int | None) -> None:
        self.steps_beyond_terminated = steps

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self) is not old_class(self.today):
            return super().__reduce_ex__(protocol)
        return _blank, (self.today,), self.__getstate__()  # No module holds the class by its name.


@cache
def old_class(today: Any) -> Any:
    metadata = today.metadata if isinstance(today.metadata, dict) else {}
    old = {"render.modes": metadata.get("render_modes", []), "video.frames_per_second": metadata.get("render_fps")}
    return type(today.__name__, (FromGymnasium, today, Env), {"today": today, "metadata": metadata | old})


def _blank(today: Any) -> Any:
    return object.__new__(old_class(today))


def create(entry_point: Any, **arguments: Any) -> Any:
    """The environment of an entry point in Gymnasium's registry."""
    make = entry_point if callable(entry_point) else gymnasium.envs.registration.load_env_creator(entry_point)
    if isinstance(make, type):
        return old_class(make)(**arguments)
    made = make(**arguments)
    vars(env := _blank(type(made))).update(vars(made))
    env.adopt()
    return env


class DiscreteEnv(Env):
    """The base of tabular problems. `P[state][action]` lists (probability, next state, reward, done)."""

    def __init__(self, nS: int, nA: int, P: Any, isd: Any) -> None:
        self.nS, self.nA, self.P, self.isd = nS, nA, P, isd
        self.observation_space, self.action_space = spaces.Discrete(nS), spaces.Discrete(nA)
        self.seed()
        DiscreteEnv.reset(self)

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random: Any
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self) -> Any:
        self.s, self.lastaction = categorical_sample(self.isd, self.np_random), None
        return self.s

    def step(self, action: Any) -> Any:
        outcomes = self.P[self.s][action]
        chosen = categorical_sample([outcome[0] for outcome in outcomes], self.np_random)
        (probability, self.s, reward, done), self.lastaction = outcomes[chosen], action
        return self.s, reward, done, {"prob": probability}


class _Family(StandIn):
    """A package or module under `gym.envs`. Gymnasium's is imported on first use, since it may need an extra."""

    def _find(self, name: str) -> Any:
        path = f"{self.__name__}.{name}"
        try:
            found = member(importlib.import_module("gymnasium" + self.__name__.removeprefix("gym")), name)
        except AttributeError:
            raise AttributeError(no_stand_in(path)) from None
        if isinstance(found, ModuleType) and found.__name__.startswith("gymnasium.envs."):
            return _Family(path)
        return old_class(found) if gymnasium.Env in getattr(found, "__mro__", ()) else found


class _MuJoCo(StandIn):
    """Each task's class is that of the earliest version that still runs. One module stands for each task's own."""

    def _find(self, name: str) -> Any:
        task = re.sub(r"env$|_v\d$|_", "", name.lower())
        wanted = f"{task}-v{5 if task == 'pusher' else 4}"
        spec = next((spec for id, spec in gymnasium.registry.items() if id.lower() == wanted), None)
        if spec is None or ".mujoco." not in str(spec.entry_point):
            raise AttributeError(no_stand_in(f"{self.__name__}.{name}"))
        if not name.endswith("Env"):
            return self
        today: Any = gymnasium.envs.registration.load_env_creator(str(spec.entry_point))
        found = old_class(today)
        return type(name, (found,), {"__init__": partialmethod(found.__init__, **AS_IT_WAS.get(spec.id, {}))})


def families() -> dict[str, StandIn]:
    discrete = StandIn("gym.envs.toy_text.discrete", DiscreteEnv=DiscreteEnv, categorical_sample=categorical_sample)
    return {
        "box2d": _Family("gym.envs.box2d"),
        "classic_control": _Family("gym.envs.classic_control"),
        "mujoco": _MuJoCo("gym.envs.mujoco"),
        "toy_text": _Family("gym.envs.toy_text", discrete=discrete),
    }
