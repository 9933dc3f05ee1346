"""A saved graph as a function of NumPy arrays."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fta_tf1._checkpoint import find_prefix, read_variables
from fta_tf1._graph import ends
from fta_tf1._graph.batches import Batches
from fta_tf1._graph.cutting import as_dtype, cut, dtype_of, given_as, only
from fta_tf1._graph.gradients import Gradients, trainable_among
from fta_tf1._graph.layers import TRAINING_NORM, Layer, layers_of
from fta_tf1._graph.nodes import Graph, operation_of, read_graph, reading
from fta_tf1._graph.session import Session

Names = str | Sequence[str] | None


def original(
    checkpoint: str | os.PathLike[str],
    *,
    inputs: Names = None,
    outputs: Names = None,
    feed: Mapping[str, Any] | None = None,
) -> "Original":
    """The network of a TensorFlow 1 checkpoint, run by the graph in its .meta file. It needs TensorFlow.

    Only what lies between the inputs and the outputs is run, on the CPU. An operation there that could touch a file or
    call Python is refused. Eager execution stays as it is.

    Parameters
    ----------
    checkpoint : str or path
        Its folder, its prefix, or any one of its files.
    inputs : name, or several, optional
        Tensors or operations. The default is the placeholders that the outputs need, in the program's order.
    outputs : name, or several, optional
        The default is the end of the one network that was trained. Where that is not plain, the error lists candidates.
    feed : dict, optional
        Fixed values by name, for placeholders such as a training flag or a dropout rate.

    Returns
    -------
    function
        It takes an array for each of its `input_names`, and gives an array, or a tuple for several `output_names`.
        `fta_conformance.compare` takes it as a model, with the graph's gradients and trainable variables, and
        `fta_conformance.copy_weights` as a source.

    Examples
    --------
    >>> import fta_tf1
    >>> import tensorflow.compat.v1 as tf
    >>> with tf.Graph().as_default(), tf.Session() as session:
    ...     x = tf.placeholder(tf.float32, [None, 2], name="x")
    ...     y = tf.nn.relu(x @ tf.Variable([[2.0], [-1.0]]), name="y")
    ...     session.run(tf.global_variables_initializer())
    ...     checkpoint = tf.train.Saver().save(session, "run/model")
    >>> network = fta_tf1.original(checkpoint)
    >>> network.input_names, network.output_names, network([[3, 1], [0, 1]]).tolist()
    (('x',), ('y',), [[5.0], [0.0]])
    """
    starts, stops = _names(inputs), _names(outputs)
    if wrong := [name for name in (*starts, *stops, *(feed or {}).keys()) if not isinstance(name, str)]:
        raise TypeError(f"Give a tensor by its name, such as 'q/dense/BiasAdd:0', but got {wrong[0]!r}.")
    prefix = find_prefix(checkpoint)
    graph = read_graph(prefix, read_variables(prefix))
    with reading(graph.path):
        return Original(graph, starts, stops, feed or {})


def _names(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple) else [] if names is None else [names]


class Original:
    """What `original` gives. Its public methods are for fta_porting/networks/graph.py."""

    def __init__(self, graph: Graph, inputs: list[str], outputs: list[str], feed: Mapping[str, Any]) -> None:
        fixed = {graph.tensor_named(name): value for name, value in feed.items()}
        starts, stops = ([graph.tensor_named(name) for name in names] for names in (inputs, outputs))
        if len({*starts, *fixed}) < len(starts) + len(fixed):
            raise ValueError(f"A tensor is given twice among inputs={starts} and feed={list(fixed)}.")
        part = cut(graph, starts, fixed)
        stops = stops or [ends.find_outputs(part, [given_as(graph, each) for each in starts])]
        if unreached := [each for each in stops if operation_of(each) not in part.nodes]:
            raise ValueError(f"{unreached[0]!r} lies in a branch of a cond that is not taken.")
        if not starts:
            starts = ends.find_inputs(part, stops)
            part = cut(graph, starts, fixed)
        self.input_names, self.output_names = tuple(starts), tuple(stops)
        self._inputs = [given_as(graph, each) for each in starts]
        self._outputs = [given_as(graph, each) if each in starts else each for each in stops]
        ends.check_nothing_else_is_needed(part, self._inputs, self._outputs)
        self._saved, self._cut = graph, part
        self._graph = only(part, part.ancestors([*self._inputs, *self._outputs]))
        self._session = Session(self._graph, self._outputs)
        self._batches = Batches(self._graph, self._session, self._inputs, self._outputs)

    def __call__(self, *arrays: ArrayLike) -> Any:
        found = self._batches.run(self._outputs, self._checked(arrays))
        return found[0] if len(found) == 1 else tuple(found)

    def __repr__(self) -> str:
        return f"original({str(self._graph.path)!r}, inputs={self.input_names}, outputs={self.output_names})"

    def list_variables(self) -> dict[str, tuple[NDArray[Any], bool]]:
        """The value of each floating-point variable that the outputs need, and whether the program trains it."""
        averages = {layer.variables.get(role) for _, layer in self._uses for role in ("mean", "variance")}
        with reading(self._graph.path):
            trainable = trainable_among(self._saved, self._variables.keys() - averages)
        return {name: (value.copy(), name in trainable) for name, value in self._variables.items()}

    def list_layers(self) -> list[tuple[str, str, dict[str, Any], dict[str, Any]]]:
        """Each layer's name, kind, weights and settings. A weight is a variable's name and a function that arranges it.

        A variable that belongs to no layer is a "parameter", so that no copy can leave it out.
        """
        found: dict[str, Any] = {}
        for name, layer in self._uses:
            if layer.kind == TRAINING_NORM:
                raise ValueError(f"{name!r} is a {TRAINING_NORM}, where each row depends on the others. {self.advice}")
            weights = {role: (v, partial(layer.arrange, self._graph, role)) for role, v in layer.variables.items()}
            found[name] = name, layer.kind, weights, dict(layer.settings)
        held = {variable for _, layer in self._uses for variable in layer.variables.values()}
        for name in self._variables:
            if name not in held:
                key = self._graph.variables[name][0]
                key = name if key in found else key
                found[key] = key, "parameter", {"value": (name, np.squeeze)}, {}
        return list(found.values())

    @property
    def advice(self) -> str:
        """How to make each row's outputs a function of that row."""
        saved = self._saved
        flags = [
            node.name
            for node in saved.ancestors(self.output_names)
            if (node.op.startswith("Placeholder") and not saved.shape(node.name))
            or (node.name in saved.variables and saved.value(node.name).dtype == bool)
        ]
        noise = [node.name for node in self._graph.nodes.values() if re.search("Random|Multinomial|Truncated", node.op)]
        advice = f"To give both models the same noise, add {noise[:3]} to inputs=. " if noise else ""
        if flags:
            return f"{advice}Turn training off with feed= in fta_tf1.original, for one of {flags}."
        return f"{advice}The graph has no training flag for feed= to turn off, so its mode is fixed when it is saved."

    def trace_layers(self, *arrays: ArrayLike) -> list[tuple[str, NDArray[Any], NDArray[Any]]]:
        """The name, the input and the output of each use of a layer, in an order of evaluation."""
        tensors = [each for _, layer in self._uses for each in (layer.input, layer.output)]
        values = self._batches.run(tensors, self._checked(arrays))
        return list(zip((name for name, _ in self._uses), values[::2], values[1::2], strict=True))

    def gradients(self, arrays: Sequence[ArrayLike], cotangents: Sequence[Any], variables: Sequence[str]) -> list[Any]:
        """Of the sum of each output times its cotangent: one for each input, and then one for each variable."""
        inputs = self._checked(arrays)
        return self._batches.gradients(partial(self._gradients.of, [*self._inputs, *variables]), inputs, cotangents)

    @cached_property
    def _gradients(self) -> Gradients:
        return Gradients(self._cut, self._inputs, self._outputs, list(self._variables))

    @cached_property
    def _variables(self) -> dict[str, NDArray[Any]]:
        graph = self._graph
        return {name: x for name, (_, x) in graph.variables.items() if name in graph.nodes and x.dtype.kind == "f"}

    @cached_property
    def _uses(self) -> list[tuple[str, Layer]]:
        """A layer is named after its variables' scope, or after its first variable if others share that scope."""
        layers = layers_of(self._graph)
        keys = [
            (*(layer.variables.values()), layer.kind, *(w.shape for w in layer.weights.values())) for layer in layers
        ]
        saved_as = {key: self._graph.variables[str(key[0])][0] for key in keys}
        scopes = Counter(name.rpartition("/")[0] for name in saved_as.values())
        names: dict[Any, str] = {}
        for key, name in saved_as.items():
            scope = name.rpartition("/")[0]
            name = scope if scope and scopes[scope] == 1 else name
            names[key] = f"{name} ({len(names)})" if name in names.values() else name
        return [(names[key], layer) for key, layer in zip(keys, layers, strict=True)]

    def _checked(self, given: Sequence[ArrayLike]) -> list[NDArray[Any]]:
        graph, inputs = self._graph, self._inputs
        if len(given) != len(inputs):
            raise TypeError(f"The graph takes an array for each of {self.input_names}, but got {len(given)}.")
        arrays = [as_dtype(x, dtype_of(graph, name), name) for name, x in zip(inputs, given, strict=True)]
        shapes = [graph.shape(name) for name in inputs]
        if not all(map(_fits_but_for_rows, arrays, shapes)):
            raise ValueError(f"The graph takes {graph.describe(inputs)}, but got shapes {[x.shape for x in arrays]}.")
        return arrays


def _fits_but_for_rows(array: NDArray[Any], shape: tuple[int | None, ...] | None) -> bool:
    if shape is None:
        return True
    return array.ndim == len(shape) and all(size in (None, array.shape[at]) for at, size in enumerate(shape) if at)
