"""A saved graph as plain data. A tensor's name is that of its operation, with ":n" for any output but the first."""

import difflib
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta_tf1._checkpoint import tensorflow

VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_LARGEST_FILE = 2**31  # Protocol buffers are limited to this many bytes.
_LARGEST_CONSTANT = 2**28
_OF_BAD_DATA = (ArithmeticError, AttributeError, LookupError, TypeError, UnicodeError)
_SYNONYMS = {
    "AddV2": "Add",
    "BiasAdd": "Add",
    "FusedBatchNormV2": "FusedBatchNorm",
    "FusedBatchNormV3": "FusedBatchNorm",
}
_UNCHANGING = ("Identity", "PlaceholderWithDefault", "ReadVariableOp", "StopGradient")
_REARRANGING: dict[str, Any] = {
    "Cast": lambda x: x,
    "ExpandDims": lambda x, axis: np.expand_dims(x, axis.item()),
    "Reshape": np.reshape,
    "Squeeze": np.squeeze,
    "Transpose": np.transpose,
}
_COMPUTING: dict[str, Any] = _REARRANGING | {
    "ConcatV2": lambda *parts: np.concatenate(parts[:-1], parts[-1].item()),
    "Equal": np.equal,
    "LogicalNot": np.logical_not,
}


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    inputs: tuple[str, ...]
    after: tuple[str, ...]
    """The operations that must run first, although it takes no value from them."""
    attr: Any = field(repr=False)

    @property
    def kind(self) -> str:
        return _SYNONYMS.get(self.op, self.op)

    @property
    def needs(self) -> list[str]:
        return [*map(operation_of, self.inputs), *self.after]

    @property
    def is_source(self) -> bool:
        """Whether data enters the graph here."""
        return self.op == "Placeholder" or self.op.startswith(("IteratorGetNext", "QueueDequeue"))


def operation_of(tensor: str) -> str:
    return tensor.partition(":")[0]


def port_of(tensor: str) -> int:
    return int(tensor.partition(":")[2] or 0)


@dataclass(frozen=True, eq=False)
class Graph:
    path: Path
    meta: Any = field(repr=False)
    nodes: dict[str, Node] = field(repr=False)
    """In the order in which the program made them."""
    variables: dict[str, tuple[str, NDArray[Any]]] = field(repr=False)
    """For each variable's operation, its name in the checkpoint and its value."""

    def node(self, tensor: str) -> Node:
        return self.nodes[operation_of(tensor)]

    def tensor_named(self, name: str) -> str:
        operation, _, port = name.partition(":")
        if operation not in self.nodes or not (port or "0").isdecimal():
            within = [each for each in self.nodes if f"/{operation}/" in f"/{each}/" and "gradients" not in each]
            near = within[-5:] or difflib.get_close_matches(operation, self.nodes, 5)
            raise ValueError(
                f"{self.path} has no tensor {name!r}." + (f" The nearest names are {near}." if near else "")
            )
        return name.removesuffix(":0")

    def shape(self, tensor: str) -> tuple[int | None, ...] | None:
        """None stands for a size that is not fixed, or for an unknown number of axes."""
        attr = self.node(tensor).attr
        shapes = list(attr["_output_shapes"].list.shape) if "_output_shapes" in attr else []
        shapes = shapes or ([attr["shape"].shape] if "shape" in attr else [])
        if port_of(tensor) >= len(shapes) or (shape := shapes[port_of(tensor)]).unknown_rank:
            return None
        return tuple(None if axis.size < 0 else axis.size for axis in shape.dim)

    def describe(self, tensors: Iterable[str]) -> str:
        return ", ".join(f"{each!r} {'of any shape' if (s := self.shape(each)) is None else s}" for each in tensors)

    @cached_property
    def in_order(self) -> list[Node]:
        """Each operation after those that it needs, leaving aside the way back in a loop."""
        needs = {name: [] if node.op.endswith("NextIteration") else node.needs for name, node in self.nodes.items()}
        return [self.nodes[name] for name in TopologicalSorter(needs).static_order()]

    def ancestors(self, tensors: Iterable[str]) -> list[Node]:
        """The operations that these tensors need, with their own."""
        found, waiting = set(), list(map(operation_of, tensors))
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self.nodes[name].needs
        return [node for name, node in self.nodes.items() if name in found]

    def descendants(self, operations: Iterable[str]) -> set[str]:
        """The operations that take values from these, however indirectly, with themselves."""
        found, waiting = set(), list(operations)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += [user.name for user in self.users(name)]
        return found

    def users(self, tensor: str) -> list[Node]:
        return self._users.get(operation_of(tensor), [])

    @cached_property
    def _users(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for node in self.nodes.values():
            for name in dict.fromkeys(map(operation_of, node.inputs)):
                found.setdefault(name, []).append(node)
        return found

    @cached_property
    def from_data(self) -> set[str]:
        """The operations whose values depend on the data."""
        return self.descendants(name for name, node in self.nodes.items() if node.is_source)

    def origin(self, tensor: str) -> str:
        """The first tensor that has this one's value."""
        while (node := self.node(tensor)).op in _UNCHANGING:
            tensor = node.inputs[0]
        return tensor

    def variable_behind(self, tensor: str) -> str | None:
        """The variable of which this tensor is at most a rearrangement."""
        node = self.node(self.origin(tensor))
        if node.op in _REARRANGING and self.value(tensor) is not None:
            return self.variable_behind(node.inputs[0])
        return node.name if node.name in self.variables else None

    def value(self, tensor: str) -> Any:
        """That of a constant or a variable, or of a simple expression of them. Otherwise None."""
        node = self.node(self.origin(tensor))
        if node.name in self.variables:
            return self.variables[node.name][1]
        if node.op == "Const":
            return np.asarray(tensorflow().make_ndarray(node.attr["value"].tensor))
        values = list(map(self.value, node.inputs)) if node.op in _COMPUTING else [None]
        return None if any(each is None for each in values) else np.asarray(_COMPUTING[node.op](*values))


def read_graph(prefix: Path, saved: dict[str, NDArray[Any]]) -> Graph:
    """`saved` holds the checkpoint's variables."""
    path = Path(f"{prefix}.meta")
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing. It holds the graph, and tf.train.Saver writes it with the weights."
        )
    if (size := path.stat().st_size) >= _LARGEST_FILE:
        raise damaged(path, f"it has {size:,} bytes, and no graph can reach 2 GB")
    meta = tensorflow().compat.v1.MetaGraphDef()
    with reading(path, ValueError):
        meta.ParseFromString(path.read_bytes())
        graph = Graph(path, meta, {each.name: _node(each) for each in meta.graph_def.node}, {})
        _check_whole(graph, max([_LARGEST_CONSTANT, *(each.size for each in saved.values())]))
        restored = _restored_as(graph)
        for name, node in graph.nodes.items():
            key, part = restored.get(name, (name, ()))
            if node.op in VARIABLES and key in saved:
                graph.variables[name] = key, np.asarray(saved[key][part])
    return graph


def _check_whole(graph: Graph, largest: int) -> None:
    if not graph.in_order:
        raise ValueError("it has no operations")
    for node in graph.in_order:
        # A few bytes can describe a constant that fills the memory.
        if node.op == "Const" and math.prod(axis.size for axis in node.attr["value"].tensor.tensor_shape.dim) > largest:
            raise ValueError(f"the constant {node.name!r} has an impossible size")
        for tensor in node.inputs:
            outputs = graph.node(tensor).attr.get("_output_shapes")
            if port_of(tensor) >= (len(outputs.list.shape) if outputs else math.inf):
                raise ValueError(f"{node.name!r} takes {tensor!r}, which does not exist")


def damaged(path: Path, reason: str) -> ValueError:
    return ValueError(f"{path} is damaged, or holds no graph: {reason}. Copy it again.")


@contextmanager
def reading(path: Path, *also: type[Exception]) -> Iterator[None]:
    """A file can be parsed and yet lack an operation's inputs or attributes, which shows only once they are used."""
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]  # It comes with TensorFlow.

    errors: tuple[type[Exception], ...] = (*_OF_BAD_DATA, DecodeError, *also)
    try:
        yield
    except errors as error:
        raise damaged(path, repr(error)[:200]) from error


def _node(saved: Any) -> Node:
    inputs = tuple(name.removesuffix(":0") for name in saved.input if not name.startswith("^"))
    return Node(saved.name, saved.op, inputs, tuple(name[1:] for name in saved.input if name[:1] == "^"), saved.attr)


def _restored_as(graph: Graph) -> dict[str, tuple[str, tuple[slice, ...]]]:
    """A Saver may give a variable another name, or keep it as one part of an array. Its restoring operations say."""
    found = {}
    restore = operation_of(graph.meta.saver_def.restore_op_name)
    for node in graph.ancestors([restore]) if restore in graph.nodes else ():
        if node.op in ("Assign", "AssignVariableOp"):
            read = graph.origin(node.inputs[1])
            if graph.node(read).op == "RestoreV2":
                key, part = (graph.value(each)[port_of(read)].decode() for each in graph.node(read).inputs[1:])
                found[node.inputs[0]] = key, tuple(map(_slice, part.split()[-1].split(":"))) if part else ()
    return found


def _slice(text: str) -> slice:
    """From "start,length", or "-" for a whole axis."""
    if text == "-":
        return slice(None)
    start, length = map(int, text.split(","))
    return slice(start, start + length)
