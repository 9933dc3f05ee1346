"""A saved graph as a function of NumPy arrays."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fta_tf1._checkpoint import find_prefix, read_variables
from fta_tf1._graph import ends
from fta_tf1._graph.cutting import as_dtype, cut, dtype_of, given_as, only
from fta_tf1._graph.layers import Layer, layers_of
from fta_tf1._graph.nodes import Graph, operation_of, read_graph
from fta_tf1._graph.session import Session

Names = str | Sequence[str] | None


def original(
    checkpoint: str | os.PathLike[str],
    *,
    inputs: Names = None,
    outputs: Names = None,
    feed: Mapping[str, Any] | None = None,
) -> "Original":
    """The network of any TensorFlow 1 checkpoint, run by the graph in its .meta file. It needs TensorFlow.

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
        `fta_conformance.compare` takes it as a model, and `fta_conformance.copy_weights` as a source.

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
    prefix = find_prefix(checkpoint)
    return Original(read_graph(prefix, read_variables(prefix)), inputs, outputs, feed or {})


class Original:
    """What `original` gives. `list_layers` and `trace_layers` are for the suite, which this package may not import."""

    def __init__(self, graph: Graph, inputs: Names, outputs: Names, feed: Mapping[str, Any]) -> None:
        fixed = {graph.tensor_named(name): value for name, value in feed.items()}
        starts, stops = _tensors(graph, inputs), _tensors(graph, outputs)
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
        self._graph = only(part, part.ancestors([*self._inputs, *self._outputs]))
        self._session = Session(self._graph, self._outputs)

    def __call__(self, *arrays: ArrayLike) -> Any:
        found = self._run(self._outputs, arrays)
        return found[0] if len(found) == 1 else tuple(found)

    def __repr__(self) -> str:
        return f"original({str(self._graph.path)!r}, inputs={self.input_names}, outputs={self.output_names})"

    def list_layers(self) -> list[dict[str, Any]]:
        """Each layer once. A variable that belongs to none is a "parameter", so that no copy can leave it out."""
        found = {name: (layer.kind, layer.weights, layer.settings) for name, layer in self._uses}
        held = {variable for _, layer in self._uses for variable in layer.variables.values()}
        for name, (key, value) in self._graph.variables.items():
            if name in self._graph.nodes and name not in held and value.dtype.kind == "f":
                found[name if key in found else key] = "parameter", {"value": value}, {}
        return [
            {
                "name": name,
                "kind": kind,
                "weights": {r: w.copy() for r, w in weights.items()},
                "settings": dict(settings),
            }
            for name, (kind, weights, settings) in found.items()
        ]

    def trace_layers(self, *arrays: ArrayLike) -> list[tuple[str, NDArray[Any], NDArray[Any]]]:
        """The name, the input and the output of each use of a layer, in an order of evaluation."""
        values = self._run([each for _, layer in self._uses for each in (layer.input, layer.output)], arrays)
        return list(zip((name for name, _ in self._uses), values[::2], values[1::2], strict=True))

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

    def _run(self, tensors: list[str], given: Sequence[ArrayLike]) -> list[NDArray[Any]]:
        graph, inputs = self._graph, self._inputs
        if len(given) != len(inputs):
            raise TypeError(f"The graph takes an array for each of {self.input_names}, but got {len(given)}.")
        arrays = [as_dtype(x, dtype_of(graph, name), name) for name, x in zip(inputs, given, strict=True)]
        shapes = [graph.shape(name) for name in inputs]
        if not all(map(_fits_but_for_rows, arrays, shapes)):
            raise ValueError(f"The graph takes {graph.describe(inputs)}, but got shapes {[x.shape for x in arrays]}.")
        fixed = {shape[0] for shape, x in zip(shapes, arrays, strict=True) if shape and shape[0] not in (None, len(x))}
        if not fixed:
            return self._session.run(tensors, dict(zip(inputs, arrays, strict=True)))

        # Many programs fix the size of a batch, often at 1. The last batch is filled up with rows from the first.
        size, rows = fixed.pop() or 0, len(arrays[0])
        if rows and all(shape and shape[0] in (None, size) for shape in shapes) and {len(x) for x in arrays} == {rows}:
            batches = (np.arange(start, start + size) % rows for start in range(0, rows, size))
            parts = [
                self._session.run(tensors, {n: x[at] for n, x in zip(inputs, arrays, strict=True)}) for at in batches
            ]
            if all(each.shape[:1] == (size,) for each in parts[0]):
                return [np.concatenate(each)[:rows] for each in zip(*parts, strict=True)]
        raise ValueError(f"The graph takes only {graph.describe(inputs)}, but got shapes {[x.shape for x in arrays]}.")


def _tensors(graph: Graph, names: Any) -> list[str]:
    return [graph.tensor_named(name) for name in (names if isinstance(names, list | tuple) else filter(None, [names]))]


def _fits_but_for_rows(array: NDArray[Any], shape: tuple[int | None, ...] | None) -> bool:
    if shape is None:
        return True
    return array.ndim == len(shape) and all(size in (None, array.shape[at]) for at, size in enumerate(shape) if at)
