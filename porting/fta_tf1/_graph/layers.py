"""The dense, convolution, embedding and normalization layers of a graph, whichever library or hand wrote them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta_tf1._graph.nodes import Graph, Node, operation_of, reading
from fta_tf1._graph.patterns import match

TRAINING_NORM = "batch norm in training mode"
_SHIFTED = ("Add", "variance", "#epsilon")
_FACTOR = [("Mul", ("Rsqrt", _SHIFTED), "$scale"), ("Rsqrt", _SHIFTED)]
_OFFSET = [("Sub", "$bias", ("Mul", "mean", _FACTOR)), ("Mul", ("Neg", "mean"), _FACTOR)]
_LIBRARY_NORM = ("Add", ("Mul", "x", _FACTOR), _OFFSET)
"""What tf.nn.batch_normalization makes, which the libraries' layer norms call too."""
_MEAN = ("Mean", "x", "#axes")
_CENTRED = ("Sub", "x", "mean")
_STANDARDIZED = [
    ("RealDiv", _CENTRED, [("Sqrt", _SHIFTED), ("Pow", _SHIFTED)]),
    ("Mul", _CENTRED, ("Rsqrt", _SHIFTED)),
    ("Reshape", ("FusedBatchNorm", ("Reshape", "x"))),  # Keras's layer norm.
]
_WRITTEN_NORM = ("Add", ("Mul", _STANDARDIZED, "$scale"), "$bias")


@dataclass
class Layer:
    """One use of a layer. Its output is after the bias, and before any activation."""

    kind: str
    input: str
    output: str
    weights: dict[str, NDArray[Any]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    """The operation that holds each weight."""
    tensors: dict[str, str] = field(default_factory=dict)
    """Each weight as the layer receives it."""
    settings: dict[str, Any] = field(default_factory=dict)
    transposed: bool = False
    """Whether the layer transposes its kernel."""

    def take(self, graph: Graph, role: str, tensor: str) -> None:
        if variable := graph.variable_behind(tensor):
            self.weights[role], self.variables[role], self.tensors[role] = graph.value(tensor), variable, tensor

    def arrange(self, graph: Graph, role: str, array: NDArray[Any]) -> Any:
        """Give an array of a variable's shape, such as its gradient, the layout of that weight."""
        value = replace(graph, variables={self.variables[role]: ("", array)}).value(self.tensors[role])
        return (value.T if self.transposed and role == "kernel" else value).reshape(self.weights[role].shape)


def layers_of(graph: Graph) -> list[Layer]:
    """In an order of evaluation."""
    readers = (_dense, _convolution, _embedding, _fused_batch_norm, _norm)
    found = (read(graph, node) for node in graph.in_order if node.name in graph.from_data for read in readers)
    with reading(graph.path, ValueError):
        return [layer for layer in found if layer and layer.weights and operation_of(layer.input) in graph.from_data]


def _dense(graph: Graph, node: Node) -> Layer | None:
    if node.op not in ("MatMul", "BatchMatMulV2") or _is_set(node, "transpose_a", "adj_x"):
        return None
    layer = Layer("dense", node.inputs[0], node.name)
    layer.take(graph, "kernel", node.inputs[1])
    if not layer.weights or layer.weights["kernel"].ndim != 2:
        return None
    if _is_set(node, "transpose_b", "adj_y"):
        layer.weights["kernel"], layer.transposed = layer.weights["kernel"].T, True
    if "tensordot" in node.name.lower():  # On more than two axes, a layer folds the leading ones into one.
        _unwrap(graph, layer, "Reshape", "Reshape")
    return _with_bias(graph, layer, layer.weights["kernel"].shape[1], channels_first=False)


def _convolution(graph: Graph, node: Node) -> Layer | None:
    if node.op not in ("Conv2D", "Conv3D", "DepthwiseConv2dNative"):
        return None
    layer = Layer("convolution", node.inputs[0], node.name)
    layer.take(graph, "kernel", node.inputs[1])
    if not layer.weights:
        return None
    kernel, first = layer.weights["kernel"], _channels_first(node)
    if node.op == "DepthwiseConv2dNative":
        kernel = kernel.reshape(*kernel.shape[:2], 1, -1)
    space = slice(2, None) if first else slice(1, -1)
    strides = tuple(node.attr["strides"].list.i[space])
    dilation = tuple(node.attr["dilations"].list.i[space]) if "dilations" in node.attr else (1,) * len(strides)
    if graph.node(graph.origin(node.inputs[1])).op == "ExpandDims" and _unwrap(graph, layer, "ExpandDims", "Squeeze"):
        kernel, strides, dilation = kernel[0], strides[1:], dilation[1:]  # One axis is convolved as two.
    layer.weights["kernel"], layer.settings = kernel, {"strides": strides, "channels_first": first}
    if spread := _unwrap(graph, layer, "SpaceToBatchND", "BatchToSpaceND"):  # That is how TensorFlow 1 dilates.
        layer.settings["dilation"] = tuple(graph.value(spread.inputs[1]).tolist())
    else:
        layer.settings["dilation"] = dilation
        if (padding := node.attr["padding"].s.decode().lower()) != "explicit":
            layer.settings["padding"] = padding
    return _with_bias(graph, layer, kernel.shape[-1], channels_first=first)


def _embedding(graph: Graph, node: Node) -> Layer | None:
    if node.op not in ("Gather", "GatherV2", "ResourceGather") or any(map(graph.value, node.inputs[2:])):
        return None
    layer = Layer("embedding", node.inputs[1], node.name)
    layer.take(graph, "table", node.inputs[0])
    return layer if layer.weights and layer.weights["table"].ndim == 2 else None


def _fused_batch_norm(graph: Graph, node: Node) -> Layer | None:
    if node.kind != "FusedBatchNorm":
        return None
    training = "is_training" not in node.attr or node.attr["is_training"].b  # It is true where it is left out.
    layer = Layer(TRAINING_NORM if training else "batch norm", node.inputs[0], node.name)
    for role, tensor in zip(("scale", "bias", "mean", "variance"), node.inputs[1:], strict=True):
        layer.take(graph, role, tensor)
    layer.settings = {"epsilon": _epsilon(node), "channels_first": _channels_first(node)}
    if (graph.shape(layer.input) or ())[1:3] == (1, 1):  # slim gives a matrix four axes for this operation.
        _unwrap(graph, layer, "Reshape", "Reshape")
    return layer


def _norm(graph: Graph, node: Node) -> Layer | None:
    if node.kind != "Add" or not (found := match(graph, [_LIBRARY_NORM, _WRITTEN_NORM], node.name)):
        return None
    layer = Layer("layer norm", found["x"], node.name)
    for role in ("scale", "bias", "mean", "variance"):
        if tensor := found.get(f"${role}") or found.get(role):
            layer.take(graph, role, tensor)
    fused = found.get("FusedBatchNorm")
    layer.settings["epsilon"] = _epsilon(graph.node(fused)) if fused else as_typed(graph.value(found["#epsilon"]))
    if "mean" in layer.weights and "variance" in layer.weights:
        shape = layer.weights["mean"].shape
        layer.kind, layer.settings["channels_first"] = "batch norm", len(shape) > 1 and shape[-1] == 1 < max(shape)
    elif not fused and layer.weights:  # A layer norm's mean is over just the axes that its weights have.
        weight = next(iter(layer.weights.values()))
        axes, rank = _averaged_axes(graph, found["mean"]), len(graph.shape(layer.input) or ())
        if 0 in axes:
            layer.kind = TRAINING_NORM
        elif not rank or sorted(axis % rank for axis in axes) != list(range(rank))[-weight.ndim :]:
            return None
    layer.weights = {role: weight.ravel() for role, weight in layer.weights.items()}
    return layer


def _averaged_axes(graph: Graph, mean: str) -> list[int]:
    found = match(graph, [_MEAN, ("Squeeze", _MEAN), ("Reshape", ("Squeeze", _MEAN))], mean)
    return np.ravel(graph.value(found["#axes"])).tolist() if found else []


def _unwrap(graph: Graph, layer: Layer, before: str, after: str) -> Node | None:
    """Take these two operations into the layer, if they stand around it. Gives the first of them."""
    first, last = graph.node(graph.origin(layer.input)), _only_user(graph, layer.output)
    if first.op != before or last is None or last.op != after:
        return None
    layer.input, layer.output = first.inputs[0], last.name
    return first


def _with_bias(graph: Graph, layer: Layer, outputs: int, *, channels_first: bool) -> Layer:
    add = _only_user(graph, layer.output)
    if add and (found := match(graph, ("Add", "product", "$bias"), add.name)):
        bias = graph.value(found["$bias"])
        if bias.size == outputs and (channels_first or bias.shape[-1:] == (outputs,)):
            layer.take(graph, "bias", found["$bias"])
            layer.weights["bias"], layer.output = bias.ravel(), add.name
    return layer


def _only_user(graph: Graph, tensor: str) -> Node | None:
    users = [user for user in graph.users(tensor) if user.op != "Shape"]
    if len(users) != 1:
        return None
    return _only_user(graph, users[0].name) if users[0].op == "Identity" else users[0]


def _is_set(node: Node, *flags: str) -> bool:
    return any(flag in node.attr and node.attr[flag].b for flag in flags)


def _channels_first(node: Node) -> bool:
    return "data_format" in node.attr and bool(node.attr["data_format"].s.startswith(b"NC"))


def _epsilon(fused: Node) -> float:
    return as_typed(fused.attr["epsilon"].f) if "epsilon" in fused.attr else 1e-4


def as_typed(value: Any) -> float:
    """The shortest decimal that rounds to this float32, which is what the program's author typed."""
    return float(str(np.float32(np.ravel(value)[0])))
