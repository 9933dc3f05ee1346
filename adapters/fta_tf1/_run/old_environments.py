"""The old Gym's environment classes: `seed` is a method, `reset` gives an observation, and `step` gives four values."""

import operator
from typing import Any, ClassVar, Self

from gymnasium.utils.step_api_compatibility import convert_to_done_step_api


class Env:
    """The base of a program's own environments."""

    metadata: ClassVar[dict[str, Any]] = {"render.modes": []}
    reward_range = (-float("inf"), float("inf"))
    spec: Any = None
    action_space: Any = None
    observation_space: Any = None

    @property
    def unwrapped(self) -> Any:
        return self

    def seed(self, seed: int | None = None) -> Any:
        """An environment without chance has nothing to seed."""

    def close(self) -> None:
        """Nor has every environment something to close."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _FromInner:
    """A name that `Env` has a default for, but that a wrapper takes from its environment until it sets its own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type) -> Any:
        return self if wrapper is None else getattr(wrapper.env, self._name)


class Wrapper(Env):
    action_space = _FromInner()
    observation_space = _FromInner()
    metadata: Any = _FromInner()  # type: ignore[misc]
    reward_range: Any = _FromInner()
    spec = _FromInner()
    unwrapped = _FromInner()

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):  # Copying and unpickling ask before there is an `env`.
            raise AttributeError(name)
        return self._inner_attribute(name)

    def _inner_attribute(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, **options: Any) -> Any:
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def render(self, *mode: Any, **options: Any) -> Any:
        return self.env.render(*mode, **options)

    def seed(self, seed: int | None = None) -> Any:
        return self.env.seed(seed)

    def close(self) -> None:
        self.env.close()


class ObservationWrapper(Wrapper):
    def reset(self, **options: Any) -> Any:
        return self.observation(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class TimeLimit(Wrapper):
    """Programs set `_max_episode_steps` to change the limit, and take `.env` to be rid of it."""

    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        self._max_episode_steps = max_episode_steps or env.spec.max_episode_steps
        self._elapsed_steps = 0

    def reset(self, **options: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._max_episode_steps is None or self._elapsed_steps < self._max_episode_steps:
            return observation, reward, done, info
        return convert_to_done_step_api((observation, reward, done, True, info))


class FromGymnasium(Wrapper):
    """A Gymnasium environment. Programs read and set its attributes, such as `state`, through `unwrapped`."""

    unwrapped: Any = Env.unwrapped
    reward_range = Env.reward_range

    def __init__(self, env: Any, spec: Any) -> None:
        vars(self).update(env=env, spec=spec, _next_seed=None)

    def _inner_attribute(self, name: str) -> Any:
        return getattr(self.env.unwrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or hasattr(Wrapper, name):  # A program's `step`, say, has the old form.
            vars(self)[name] = value
        else:
            setattr(self.env.unwrapped, name, value)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._next_seed = None if seed is None else operator.index(seed)
        return [self._next_seed]

    def reset(self, **options: Any) -> Any:
        seed, self._next_seed = self._next_seed, None
        return self.env.reset(**{"seed": seed} | options)[0]

    def step(self, action: Any) -> Any:
        return convert_to_done_step_api(self.env.step(action))

    def render(self, mode: str = "human") -> Any:
        self.env.unwrapped.render_mode = mode
        try:
            return self.env.render()
        finally:
            self.env.unwrapped.render_mode = None  # Or else every step would draw.
