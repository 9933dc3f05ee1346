"""Taking a part out of a graph."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fta_tf1._checkpoint import tensorflow
from fta_tf1._graph.nodes import Graph, Node, operation_of, port_of

_GRADIENT = re.compile(r"(^|/)gradients(_\d+)?/|_grad/")


def cut(graph: Graph, inputs: Sequence[str], feed: Mapping[str, Any]) -> Graph:
    """The graph with a placeholder for each input, a constant for each fed tensor, and the conds that these decide."""
    tf, made = tensorflow().compat.v1, {}
    for tensor in (*inputs, *feed):
        dtype = dtype_of(graph, tensor)
        attr = {"dtype": tf.AttrValue(type=dtype.as_datatype_enum)}
        if tensor in feed:
            attr["value"] = tf.AttrValue(tensor=tf.make_tensor_proto(as_dtype(feed[tensor], dtype, tensor)))
        else:
            attr["shape"] = tf.AttrValue(shape=tf.TensorShape(graph.shape(tensor)).as_proto())
        made[tensor] = Node(given_as(graph, tensor), "Const" if tensor in feed else "Placeholder", (), (), attr)
    nodes = {
        name: replace(node, inputs=tuple(made[each].name if each in made else each for each in node.inputs))
        for name, node in graph.nodes.items()
    }
    return _with_conds_decided(replace(graph, nodes=nodes | {node.name: node for node in made.values()}))


def given_as(graph: Graph, tensor: str) -> str:
    """The name of what `cut` puts in this tensor's place."""
    if graph.node(tensor).op.startswith("Placeholder"):
        return tensor
    return f"{operation_of(tensor)}/given_{port_of(tensor)}"


def dtype_of(graph: Graph, tensor: str) -> Any:
    attr = graph.node(tensor).attr
    for key in ("output_types", "component_types", "Tout", "DstT", "out_type", "output_type", "dtype", "Tparams", "T"):
        if key in attr and (number := attr[key].type or attr[key].list.type[port_of(tensor)]):
            return tensorflow().as_dtype(number)
    raise ValueError(f"In {graph.path}, {tensor!r} is no tensor that can be given a value.")


def as_dtype(value: Any, dtype: Any, name: str) -> Any:
    if (given := np.asarray(value)).dtype == object and dtype.name != "string":
        raise ValueError(f"{name!r} takes {dtype.name}, but got {type(value).__name__}.")
    with np.errstate(invalid="ignore"):
        array = given.astype(dtype.as_numpy_dtype)
    if array.dtype.kind in "biu" and not np.array_equal(array, given):
        raise ValueError(f"{name!r} takes {dtype.name}, which cannot hold the {given.dtype} values that it was given.")
    return array


def only(graph: Graph, nodes: Iterable[Node]) -> Graph:
    return replace(graph, nodes={node.name: node for node in nodes})


def without(graph: Graph, operations: Iterable[str]) -> Graph:
    """Whatever takes values from these operations goes too."""
    gone = graph.descendants(operations)
    kept = (node for name, node in graph.nodes.items() if name not in gone)
    return only(graph, (replace(node, after=tuple(set(node.after) - gone)) for node in kept))


def gradient_operations(graph: Graph) -> list[str]:
    return list(filter(_GRADIENT.search, graph.nodes))


def without_gradients(graph: Graph) -> Graph:
    return without(graph, gradient_operations(graph))


def _with_conds_decided(graph: Graph) -> Graph:
    """A cond is a Switch for each value that enters it, and a Merge of its two branches. One of them is never run."""
    live: dict[str, Node] = {}
    taken: dict[str, int] = {}

    def is_dead(tensor: str) -> bool:
        return operation_of(tensor) not in live or taken.get(operation_of(tensor), port_of(tensor)) != port_of(tensor)

    for node in graph.in_order:
        inputs = node.inputs
        if node.op.endswith("NextIteration"):  # It comes before its input. One in a dead branch is never reached.
            live[node.name] = node
            continue
        if node.op in ("Merge", "RefMerge"):
            inputs = tuple(each for each in inputs if not is_dead(each))
            if all(graph.node(each).op.endswith("NextIteration") for each in inputs):
                continue
        elif any(map(is_dead, inputs)) or not live.keys() >= set(node.after):
            continue
        op = "Identity" if len(inputs) == 1 < len(node.inputs) else node.op
        if op in ("Switch", "RefSwitch") and (predicate := graph.value(inputs[1])) is not None:
            op, inputs, taken[node.name] = "Identity", inputs[:1], int(bool(predicate))
        inputs = tuple(operation_of(each) if operation_of(each) in taken else each for each in inputs)
        attr = node.attr if op == node.op else {key: node.attr[key] for key in ("T",)}
        live[node.name] = replace(node, op=op, inputs=inputs, attr=attr)
    kept = (live[name] for name in graph.nodes if name in live)
    return only(graph, (node for node in kept if live.keys() >= set(node.needs)))
