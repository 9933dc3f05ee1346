"""Three dense layers and what stands between them, read from the saved graph, and held against it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta_tf1._graph.cutting import cut, without_gradients
from fta_tf1._graph.layers import Layer, as_typed, layers_of
from fta_tf1._graph.nodes import Graph
from fta_tf1._graph.patterns import match
from fta_tf1._graph.running import Original
from fta_tf1._graph.tilings import tiling_at
from fta_tf1._scopes import OTHERWISE
from fta_tf1._steps import Dense, Elementwise, Join, Network, Scale, Step, Tile, Weights

_ELEMENTWISE = ("Relu", "Sigmoid", "Sin", "Tanh")
_ROWS = 192

ReadStep = Step | dict[str, Any]
"""A tiling is still its settings, which have to be held against the user's."""


class SavedNetwork:
    """The network whose three kernels have these names in the checkpoint.

    Attributes
    ----------
    steps : list or None
        Up to the last dense layer. It is None if the graph has an operation there that `load` does not know.
    states : int
        The size of a state, where the steps are known.
    ending : list
        What follows that layer, such as an actor's tanh and bound.
    original : Original
        The same network, run by the graph.
    """

    def __init__(self, graph: Graph, kernels: Sequence[str]) -> None:
        self.path, self._graph = graph.path, without_gradients(cut(graph, [], {}))
        dense = [layer for layer in layers_of(self._graph) if layer.kind == "dense"]
        uses = [
            {each.output: each for each in dense if graph.variables[each.variables["kernel"]][0] == kernel}
            for kernel in kernels
        ]
        if not all(uses):
            raise ValueError(
                f"In {self.path}, the variables {list(kernels)} are not those of dense layers. {OTHERWISE}"
            )
        last = next(uses[-1][name] for name in graph.nodes if name in uses[-1])
        self.ending, output = self._read_ending(last.output)
        self.steps, inputs = self._read_back_from(last, uses[:-1])
        self.states = self._width(inputs[0]) if inputs else 0
        try:
            self.original = Original(graph, inputs, [output], {})
        except ValueError as error:
            raise ValueError(f"The network in {self.path} is not of the authors' kind. {OTHERWISE} {error}") from error

    def _read_ending(self, tensor: str) -> tuple[list[Step], str]:
        graph = self._graph
        users = [user for user in graph.users(tensor) if user.op != "Shape"]
        if len(users) != 1 or users[0].op not in _ELEMENTWISE:
            return [], tensor
        function = Elementwise(users[0].op.lower())
        for user in graph.users(users[0].name):
            if found := match(graph, ("Mul", (users[0].op,), "#factor"), user.name):
                return [function, Scale(tuple(map(as_typed, graph.value(found["#factor"]).flat)))], user.name
        return [function], users[0].name

    def _read_back_from(self, last: Layer, earlier: list[dict[str, Layer]]) -> tuple[list[ReadStep] | None, list[str]]:
        graph, tensor, actions = self._graph, last.input, list[str]()
        steps: list[ReadStep] = [Dense(*last.weights["kernel"].shape)]
        while True:
            node = graph.node(tensor := graph.origin(tensor))
            if earlier and (layer := earlier[-1].get(tensor)):
                step: ReadStep = Dense(*layer.weights["kernel"].shape)
                tensor, earlier = layer.input, earlier[:-1]
            elif node.is_source and not earlier and self._width(tensor):
                return steps[::-1], [tensor, *actions]
            elif tiling := tiling_at(graph, tensor):
                step, tensor = tiling
            elif node.op in _ELEMENTWISE:
                step, tensor = Elementwise(node.op.lower()), node.inputs[0]
            elif (
                node.op == "ConcatV2"
                and len(node.inputs) == 3
                and earlier
                and not actions
                and self._width(node.inputs[1])
            ):
                step, tensor, actions = Join(self._width(node.inputs[1])), node.inputs[0], [node.inputs[1]]
            else:
                return None, []
            steps.append(step)

    def _width(self, matrix: str) -> int:
        shape = self._graph.shape(matrix) or ()
        return (shape[1] or 0) if len(shape) == 2 else 0

    def check(self, network: Network, weights: Weights) -> None:
        """Each stretch between two dense layers starts from the graph's own values, so that no rounding builds up."""
        generator = np.random.default_rng(0)
        sizes = np.geomspace(0.1, 30, _ROWS, dtype=np.float32)[:, None]  # Large states reach the outer tiles.
        inputs = [sizes * generator.standard_normal((_ROWS, size), np.float32) for size in network.input_sizes]
        try:
            traced, output = self.original.trace_layers(*inputs), self.original(*inputs)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The settings do not give the network in {self.path}. {error} {OTHERWISE}") from error
        if len(traced) != len(weights):
            raise ValueError(f"The network in {self.path} has the layers {[each[0] for each in traced]}. {OTHERWISE}")
        layers = zip(traced, weights, strict=True)
        x: NDArray[Any] = inputs[0][None]  # The first axis holds the values that rounding allows.
        for step in network.steps:
            if isinstance(step, Dense):
                (name, given, result), (kernel, bias) = next(layers)
                self._check_close(x, given, f"before {name!r}")
                self._check_close((given @ kernel + bias)[None], result, f"in {name!r}", np.abs(given) @ np.abs(kernel))
                x = result[None]
            elif isinstance(step, Join):
                x = np.concatenate([x, np.broadcast_to(inputs[1], (len(x), *inputs[1].shape))], axis=-1)
            else:
                rounding = np.float32(1e-6) * np.maximum(np.abs(x), 1)
                x = step(np.concatenate([x, x - rounding, x + rounding]) if isinstance(step, Tile) else x)
        self._check_close(x, output, "at its output")

    def _check_close(self, allowed: NDArray[Any], found: NDArray[Any], where: str, size: Any = 0) -> None:
        if allowed.shape[1:] != found.shape:
            difference = f"has the shape {found.shape} {where}, and they give {allowed.shape[1:]}"
        else:
            gaps = np.abs(allowed - found).min(axis=0)
            if not (gaps > 1e-4 * (1 + np.abs(found) + size)).any():
                return
            difference = f"differs from theirs by {np.nanmax(gaps):.2g} {where}"
        raise ValueError(
            f"The settings do not give the network in {self.path}, which {difference}. Are they from another run? "
            f"{OTHERWISE}"
        )


def uses_on_data(graph: Graph, kernels: Sequence[str]) -> bool:
    """A graph that was made only to rename or average variables holds no network."""
    variables = [name for name, (key, _) in graph.variables.items() if key in kernels]
    return not graph.descendants(variables).isdisjoint(graph.from_data)
