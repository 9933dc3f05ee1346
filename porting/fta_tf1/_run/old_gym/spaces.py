"""Gymnasium's spaces, where they differ from Gym's: plain integers, the old random numbers, and no test of dtype."""

from collections import OrderedDict
from typing import Any

import gymnasium
import numpy as np

from fta_tf1._run.old_gym import seeding

_today: Any = gymnasium.spaces


class Space(_today.Space):  # type: ignore[misc]
    @property
    def shape(self) -> Any:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = shape

    def seed(self, seed: int | None = None) -> Any:
        self._np_random, seed = seeding.np_random(seed)
        return [seed]


class Box(Space, _today.Box):  # type: ignore[misc]
    def __init__(self, low: Any, high: Any, shape: Any = None, dtype: Any = np.float32) -> None:
        if np.issubdtype(dtype, np.floating):  # Gymnasium warns of each bound that it has to round.
            low, high = (bound if np.isscalar(bound) else np.asarray(bound, dtype) for bound in (low, high))
        super().__init__(low, high, None if shape is None else tuple(map(int, shape)), dtype)

    def contains(self, x: Any) -> bool:
        return np.shape(x) == self.shape and bool(np.all(self.low <= x) and np.all(self.high >= x))

    def __repr__(self) -> str:
        return f"Box{self.shape}"


class Discrete(Space, _today.Discrete):  # type: ignore[misc]
    def __init__(self, n: int) -> None:
        super().__init__(n)
        self.n = int(n)

    def sample(self) -> int:
        return int(super().sample())


class MultiBinary(Space, _today.MultiBinary):  # type: ignore[misc]
    pass


class MultiDiscrete(Space, _today.MultiDiscrete):  # type: ignore[misc]
    pass


class Tuple(Space, _today.Tuple):  # type: ignore[misc]
    def seed(self, seed: int | None = None) -> None:
        for space in self.spaces:
            space.seed(seed)


class Dict(Space, _today.Dict):  # type: ignore[misc]
    def seed(self, seed: int | None = None) -> None:
        for space in self.spaces.values():
            space.seed(seed)

    def sample(self) -> Any:
        return OrderedDict(super().sample())


def from_gymnasium(space: Any) -> Any:
    """A space that Gym did not have stays as it is."""
    match space:
        case Space():
            return space
        case _today.Box():
            return Box(space.low, space.high, dtype=space.dtype)
        case _today.Discrete(start=0):
            return Discrete(space.n)
        case _today.MultiBinary():
            return MultiBinary(space.n)
        case _today.MultiDiscrete():
            return MultiDiscrete(space.nvec, start=space.start)
        case _today.Tuple():
            return Tuple(map(from_gymnasium, space.spaces))
        case _today.Dict():
            return Dict([(key, from_gymnasium(each)) for key, each in space.spaces.items()])
    return space
