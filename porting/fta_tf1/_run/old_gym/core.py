"""Gym's base classes: `seed` is a method, `reset` gives an observation, and `step` gives four values."""

from typing import Any, Self

VERSION = "0.15.7"
_ONCE_PRIVATE = ("step", "reset", "render", "close", "seed", "observation", "reward", "action")


class Env:
    """The base of a program's own environments."""

    metadata: Any = {"render.modes": []}  # noqa: RUF012
    reward_range: Any = (-float("inf"), float("inf"))
    spec: Any = None
    action_space: Any = None
    observation_space: Any = None

    def __init_subclass__(cls, **options: Any) -> None:
        """Up to Gym 0.9 a subclass defined `_step` and so on, which the public methods called."""
        super().__init_subclass__(**options)
        for name in _ONCE_PRIVATE:
            defined_in = getattr(getattr(cls, name, None), "__module__", None) or ""
            if callable(vars(cls).get(f"_{name}")) and defined_in.startswith(__name__.rpartition(".")[0]):
                setattr(cls, name, _calling(f"_{name}"))

    @property
    def unwrapped(self) -> Any:
        return self

    def step(self, action: Any) -> Any:
        raise NotImplementedError

    def reset(self) -> Any:
        raise NotImplementedError

    def render(self, mode: str = "human") -> Any:
        raise NotImplementedError

    def seed(self, seed: int | None = None) -> Any:
        """An environment without chance has nothing to seed."""

    def close(self) -> None:
        """Nor has every environment something to close."""

    def __str__(self) -> str:
        return f"<{type(self).__name__}{f'<{self.spec.id}>' if self.spec else ' instance'}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _calling(name: str) -> Any:
    return lambda self, *arguments, **options: getattr(self, name)(*arguments, **options)


class GoalEnv(Env):
    def reset(self) -> Any:
        """Subclasses call this, and then make their own first observation."""


class _FromInner:
    """A name that `Env` has a default for, but that a wrapper takes from its environment until it sets its own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type) -> Any:
        return self if wrapper is None else getattr(wrapper.env, self._name)


class Wrapper(Env):
    action_space: Any = _FromInner()
    observation_space: Any = _FromInner()
    metadata = _FromInner()
    reward_range = _FromInner()
    spec = _FromInner()
    unwrapped = _FromInner()

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):  # Copying and unpickling ask before there is an `env`.
            raise AttributeError(name)
        return getattr(self.env, name)

    @classmethod
    def class_name(cls) -> str:
        return cls.__name__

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

    def __str__(self) -> str:
        return f"<{type(self).__name__}{self.env}>"

    __repr__ = __str__


class ObservationWrapper(Wrapper):
    def reset(self, **options: Any) -> Any:
        return self.observation(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest

    def observation(self, observation: Any) -> Any:
        raise NotImplementedError


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest

    def reward(self, reward: Any) -> Any:
        raise NotImplementedError


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))

    def action(self, action: Any) -> Any:
        raise NotImplementedError
