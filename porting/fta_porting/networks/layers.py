"""A layer of any framework, with its weights under common names and in a common layout."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import is_a, to_numpy

DENSE, CONVOLUTION, EMBEDDING, PARAMETER = "dense", "convolution", "embedding", "parameter"
LAYER_NORM, BATCH_NORM, GROUP_NORM, RMS_NORM = "layer norm", "batch norm", "group norm", "RMS norm"
GRU, LSTM, AUTO_FTA, FTA = "GRU", "LSTM", "AutoFTA", "FTA"
GATES = {GRU: ("reset", "update", "new"), LSTM: ("input", "forget", "cell", "output")}
STANDARD_GATES = {"activation": "tanh", "gate activation": "sigmoid", "reset_after": True}

_OURS = "fta_torch", "fta_keras", "fta_flax", "fta_flax.linen"
_OUR_KINDS = {"FTALinear": DENSE, "AutoFTA": AUTO_FTA, "FTA": FTA}
_FRAMEWORKS = "torch.", "keras.", "flax."
_CONTAINERS = "Module", "Sequential", "ParameterList", "ParameterDict", "Dict"

View = Callable[[Any], Any]
Roles = dict[str, tuple[str, View]]
"""From the common name of a weight to the framework's name for its variable, and its view."""


@dataclass(eq=False)
class Variable:
    get: Callable[[], Any]
    """Gives the framework's own array."""
    put: Callable[[Any], object] | None
    """Takes a NumPy array. None if the variable cannot be changed."""
    trainable: bool

    def read(self) -> Any:
        return np.array(to_numpy(self.get()), order="C")


class Weight(NamedTuple):
    variable: Variable
    view: View
    """The weight as a NumPy view of the variable's array. So it serves to read, to write, and for gradients."""

    def read(self) -> Any:
        return self.view(self.variable.read())


@dataclass(eq=False)
class Layer:
    """A kernel has shape (..., inputs, outputs), where a convolution's window comes first."""

    name: str
    label: str
    kind: str
    weights: dict[str, Weight]
    settings: dict[str, Any] = field(default_factory=dict)
    chosen_names: Sequence[str] = ()
    """The names that the user gave it. One that a framework made up says nothing about its role."""
    set_epsilon: Callable[[float], object] | None = None
    tiling: Any = None
    obstacle: str | None = None
    """Why it cannot be copied."""

    def read(self) -> dict[str, Any]:
        return {role: weight.read() for role, weight in self.weights.items()}

    @property
    def trainable(self) -> list[Variable]:
        return [weight.variable for weight in self.weights.values() if weight.variable.trainable]

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the weights that a counterpart must have too."""
        return {role: values.shape for role, values in sorted(self.read().items()) if not is_optional(role)}

    @cached_property
    def form(self) -> tuple[Any, ...]:
        """Equal for two layers if one can take the other's weights. A 1-D convolution is often stored as a 2-D one."""
        if self.kind == CONVOLUTION:
            return self.kind, *((role, *(n for n in x[:-1] if n != 1), x[-1]) for role, x in self.shapes.items())
        return self.kind, *self.shapes.items()


def is_optional(role: str) -> bool:
    """Only some frameworks give a gate a second bias, or count a batch norm's batches."""
    return role.endswith("recurrent bias") or role == "count"


def same(array: Any) -> Any:
    return array


def as_they_are(**names: str) -> Roles:
    return {role: (name, same) for role, name in names.items()}


def norm_roles(**names: str) -> Roles:
    return {role: (name, np.ravel) for role, name in names.items()}


def gate_roles(gates: Sequence[str], role: str, name: str, view: View = same) -> Roles:
    """For a variable that holds these gates side by side."""

    def part(at: int) -> View:
        return lambda array: np.split(view(array), len(gates), axis=-1)[at]

    return {f"{gate} gate's {role}": (name, part(at)) for at, gate in enumerate(gates)}


def convolution_settings(window: Sequence[int], strides: Any, dilation: Any, padding: Any) -> dict[str, Any]:
    """Padding is given as (before, after) for each axis, unless that depends on the size of the input."""
    strides, dilation = (tuple(np.broadcast_to(each or 1, len(window)).tolist()) for each in (strides, dilation))
    totals = [(size - 1) * step for size, step in zip(window, dilation, strict=True)]
    if isinstance(padding, str):
        known = {"valid": [0] * len(window), "causal": [(total, 0) for total in totals]}
        for name in ("circular", "reflect", *["same"] * (set(strides) == {1})):
            known[name] = [(total // 2, total - total // 2) for total in totals]
        padding = known.get(padding.lower(), padding.lower())
    if not isinstance(padding, str):
        axes = [padding] * len(window) if isinstance(padding, int) else padding
        padding = tuple(tuple(np.broadcast_to(each, 2).tolist()) for each in axes)
    return {"window": tuple(window), "strides": strides, "dilation": dilation, "padding": padding}


def classifier(packages: Sequence[str], names: Mapping[str, Sequence[str]]) -> Callable[[Any], str | None]:
    """A function that gives the kind of a framework's layer or of ours, by the names of their classes."""
    classes = [(kind, package, own) for kind, own in names.items() for package in packages]
    classes += [(kind, package, [name]) for name, kind in _OUR_KINDS.items() for package in _OURS]
    known: dict[type, str | None] = {}

    def kind_of(owner: Any) -> str | None:
        if type(owner) not in known:
            known[type(owner)] = next((kind for kind, package, own in classes if is_a(owner, package, *own)), None)
        return known[type(owner)]

    return kind_of


def label_of(owner: Any, name: str) -> str:
    return f"{type(owner).__name__} {name!r}" if name else type(owner).__name__


def layer_of(
    owner: Any, name: str, kind: str, own: Mapping[str, Variable], roles: Roles, settings: dict[str, Any]
) -> Layer:
    weights = {role: Weight(own[key], view) for role, (key, view) in roles.items() if key in own}
    tiling = owner.tiling if any(is_a(owner, package, *_OUR_KINDS) for package in _OURS) else None
    return Layer(name, label_of(owner, name), kind, weights, settings, [name], tiling=tiling)


def unreadable(owner: Any, name: str, reason: str) -> Layer:
    """It stands for weights that are no plain arrays, so that a copy cannot pass them over."""
    return Layer(name, label_of(owner, name), PARAMETER, {}, obstacle=f"{label_of(owner, name)} {reason}.")


def with_the_rest(owner: Any, name: str, own: Mapping[str, Variable], known: Sequence[Layer]) -> Iterator[Layer]:
    """The owner's known layers, and then each of its other variables as a bare parameter."""
    yield from known
    used = {weight.variable for layer in known for weight in layer.weights.values()}
    rest = [key for key, variable in own.items() if variable not in used]
    # Frameworks lay out the weights of their own layers differently. A user's class is taken to keep its layout.
    foreign = known or (type(owner).__module__.startswith(_FRAMEWORKS) and type(owner).__name__ not in _CONTAINERS)
    obstacle = f"{label_of(owner, name)} has weights that cannot be copied: {', '.join(rest)}." if foreign else None
    for key in rest:
        path = f"{name}.{key}".lstrip(".")
        weights = {"value": Weight(own[key], np.squeeze)}
        label = label_of(owner, name) if foreign else f"parameter {path!r}"
        yield Layer(path, label, PARAMETER, weights, chosen_names=[path], obstacle=obstacle)
