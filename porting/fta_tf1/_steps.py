"""A network as a list of steps that belongs to no framework. A step without weights runs on anyone's arrays."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

import fta
from fta._arrays import Array, namespace_of
from fta._stored import tiling_from_json
from fta._tiles import Tilings

Weights: TypeAlias = list[tuple[NDArray[np.float32], NDArray[np.float32]]]
"""The kernel, (inputs, outputs), and the bias of each `Dense` step."""


@dataclass(frozen=True)
class Dense:
    inputs: int
    outputs: int


@dataclass(frozen=True)
class Join:
    """Where a critic appends the action to its hidden units."""

    actions: int


@dataclass(frozen=True)
class Elementwise:
    function: str  # relu, sigmoid, sin or tanh

    def __call__(self, z: Array) -> Array:
        xp = namespace_of(z)
        if self.function == "relu":
            return xp.where(z <= 0, xp.zeros_like(z), z)
        if self.function == "sigmoid":
            # The Array API has none. This form cannot overflow, and unlike abs(z) it has the right slope at 0.
            small = xp.exp(xp.where(z < 0, z, -z))
            return xp.where(z < 0, small / (1 + small), 1 / (1 + small))
        return {"sin": xp.module.sin, "tanh": xp.module.tanh}[self.function](z)


@dataclass(frozen=True)
class Clip:
    low: float
    high: float

    def __call__(self, z: Array) -> Array:
        # TensorFlow 1 passes the whole gradient at a bound. The frameworks' own functions disagree there.
        xp = namespace_of(z)
        low, high = xp.like(self.low, z), xp.like(self.high, z)
        return xp.where(z < low, low, xp.where(z > high, high, z))


@dataclass(frozen=True)
class Scale:
    factors: tuple[float, ...]

    def __call__(self, z: Array) -> Array:
        return z * namespace_of(z).like(self.factors, z)


@dataclass(frozen=True)
class Tile:
    tiling: Tilings
    penalty: float

    def __call__(self, z: Array) -> Array:
        return fta.activate(z, self.tiling)


@dataclass(frozen=True)
class Radial:
    tiling: Tilings
    sigma: float

    def __call__(self, z: Array) -> Array:
        return fta.rbf(z, self.tiling, self.sigma)


Weightless: TypeAlias = Elementwise | Clip | Scale | Tile | Radial
Step: TypeAlias = Dense | Join | Weightless

# Ported files hold these names and the steps' fields, and pickles this module's path too, so none may change.
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Dense, Join, Elementwise, Clip, Scale, Tile, Radial)}
FILE_KEY = "fta_tf1.network"


def step_to_json(step: Step) -> dict[str, Any]:
    return {"kind": type(step).__name__, **asdict(step)}


def step_from_json(fields: dict[str, Any]) -> Any:
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    if tiling := fields.get("tiling"):
        fields["tiling"] = tiling_from_json(tiling)
    return _KINDS[fields.pop("kind")](**fields)


@dataclass(frozen=True)
class Network:
    states: int
    steps: tuple[Step, ...]

    @property
    def input_sizes(self) -> list[int]:
        """The size of a state and, for a critic, of an action."""
        return [self.states, *(step.actions for step in self.steps if isinstance(step, Join))]

    @property
    def branches(self) -> list[list[Dense | Weightless]]:
        """All the steps in one list, or a critic's steps before and after the action joins."""
        branches: list[list[Dense | Weightless]] = [[]]
        for step in self.steps:
            if isinstance(step, Join):
                branches.append([])
            else:
                branches[-1].append(step)
        return branches

    def to_json(self) -> str:
        return json.dumps({"states": self.states, "steps": [step_to_json(step) for step in self.steps]})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(fields["states"], tuple(map(step_from_json, fields["steps"])))
