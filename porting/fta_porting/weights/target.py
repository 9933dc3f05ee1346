"""Writing to the target, so that every change can be taken back."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fta_porting.differences import alike, biases_joined, other_settings
from fta_porting.networks.layers import Layer, Variable, is_optional

NAMES = "the source", "the target"
_SINGLE_PRECISION = 1e-6


class Link(NamedTuple):
    source: Layer
    target: Layer
    order: tuple[int, ...] | None = None
    """For each of the target's input features, which of the source's it is. None if they are in the same order."""


def feature_roles(layer: Layer) -> list[str]:
    """The weights whose first axis runs over the features of the input."""
    if "epsilon" in layer.settings:
        return list(layer.shapes)
    inputs = [role for role in layer.shapes if role.endswith("kernel") and "recurrent" not in role]
    return [role for role in inputs if len(layer.shapes[role]) == 2]


class Target:
    def __init__(self, sources: Iterable[Layer]) -> None:
        self._values = {layer: layer.read() for layer in sources}  # Read first: the models may share a layer.
        self._links: dict[Layer, Link] = {}
        self._original: dict[Variable, Any] = {}
        self._former_epsilons: dict[Layer, float] = {}
        self.keep = False

    def undo(self) -> None:
        """Take every change back, unless they are to be kept. It may be called again."""
        if not self.keep:
            for variable, values in self._original.items():
                assert variable.put is not None
                variable.put(values)
            for layer, epsilon in self._former_epsilons.items():
                self._set_epsilon(layer, epsilon)
            self._links.clear()

    def _write(self, layer: Layer, values: dict[str, Any]) -> None:
        arrays = {weight.variable: weight.variable.read() for weight in layer.weights.values()}
        if any(variable.put is None for variable in arrays):
            if all(np.array_equal(each, layer.weights[role].read()) for role, each in values.items()):
                return
            raise ValueError(
                f"The target's {layer.label} is frozen, so it cannot be changed. Bind a Linen module to "
                "flax.core.unfreeze(variables), and keep an NNX module's arrays in variables."
            )
        self._original = {
            variable: array.copy() for variable, array in arrays.items() if variable not in self._original
        } | self._original
        for role, each in values.items():
            layer.weights[role].view(arrays[layer.weights[role].variable])[...] = each
        for variable, array in arrays.items():
            assert variable.put is not None
            variable.put(array)

    def _set_epsilon(self, layer: Layer, epsilon: float) -> None:
        if layer.set_epsilon:
            layer.set_epsilon(epsilon)
            layer.settings["epsilon"] = epsilon

    def _fitted(self, link: Link) -> dict[str, Any]:
        """The source's weights as the target's layer takes them, with any that it has no place for."""
        values = biases_joined(link.source.kind, self._values[link.source], keep=list(link.target.weights))
        values |= {role: values[role].reshape(shape) for role, shape in link.target.shapes.items()}
        if link.order:
            values |= {role: values[role][list(link.order)] for role in feature_roles(link.target)}
        return {role: np.zeros(()) for role in link.target.weights if role.endswith("recurrent bias")} | values

    def place(self, link: Link) -> bool:
        """Whether that changed anything."""
        if self._links.get(link.target) == link:
            return False
        self._write(
            link.target, {role: each for role, each in self._fitted(link).items() if role in link.target.weights}
        )
        if link.source.settings.get("epsilon") not in (None, link.target.settings.get("epsilon")):
            self._former_epsilons.setdefault(link.target, link.target.settings["epsilon"])
            self._set_epsilon(link.target, link.source.settings["epsilon"])
        self._links[link.target] = link
        return True

    def disturb(self, layer: Layer) -> None:
        """Give a layer other weights of about the same size."""
        random = np.random.default_rng(0)
        values = {role: each for role, each in layer.read().items() if not is_optional(role)}
        shift = {role: 0.1 * random.random(each.shape) / np.sqrt(each.size) for role, each in values.items()}
        self._write(
            layer, {role: each * random.uniform(0.5, 1.5, each.shape) + shift[role] for role, each in values.items()}
        )
        self._links.pop(layer, None)

    def restore(self, layer: Layer) -> None:
        if self._links.pop(layer, None):
            self._write(
                layer, {role: weight.view(self._original[weight.variable]) for role, weight in layer.weights.items()}
            )
            if layer in self._former_epsilons:
                self._set_epsilon(layer, self._former_epsilons[layer])

    def new_epsilons(self) -> Iterator[str]:
        for layer, former in self._former_epsilons.items():
            if former != layer.settings["epsilon"]:
                yield (
                    f"The target's {layer.label} takes the source's epsilon, {layer.settings['epsilon']!r}, in place "
                    f"of {former!r}. A file of weights does not hold it, so give it where the layer is made too."
                )

    def confirm(self, links: Iterable[Link], tolerance: float | None) -> None:
        """Raise unless the target's layers now hold all that the source's have."""
        for link in links:
            self._confirm(link, tolerance or _SINGLE_PRECISION)

    def _confirm(self, link: Link, precision: float) -> None:
        source, target, _ = link
        held = target.read()
        for role, values in self._fitted(link).items():
            if role not in held and role != "count" and values.any():
                form = "".join(f": {text}" for text in other_settings(source, target, NAMES)[:1])
                raise ValueError(
                    f"The source's {source.label} has a {role} that is not zero, and the target's {target.label} has "
                    f"no such weight. So their gates have different forms{form}."
                )
            if role in held and not alike(np.broadcast_to(values, held[role].shape), held[role], precision):
                raise ValueError(self._why_not_held(target, role))
        if (epsilon := source.settings.get("epsilon")) not in (None, target.settings.get("epsilon")):
            raise ValueError(
                f"The target's {target.label} has epsilon {target.settings['epsilon']:g}, which Linen does not let "
                f"change. Make it with epsilon={epsilon!r}, as the source's {source.label} has."
            )

    def _why_not_held(self, layer: Layer, role: str) -> str:
        variable = layer.weights[role].variable
        sharing = [each for each in self._links if any(variable is own.variable for own in each.weights.values())]
        if len(sharing) > 1:
            return f"The target's {sharing[-1].label} shares its {role} with {sharing[0].label}, unlike the source's."
        return f"The dtype of the target's {layer.label} is too narrow for the source's {role}."
