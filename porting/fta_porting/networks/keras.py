"""Keras's layers and models, on any backend."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import pairwise
from typing import Any

from fta_porting.arrays import is_a, to_numpy
from fta_porting.networks import layers as kinds
from fta_porting.networks.base import Listener, Network, Options, Values, attributes, saved_attributes
from fta_porting.networks.layers import GATES, Layer, Roles, Variable, label_of, layer_of, with_the_rest

_KINDS = {
    kinds.DENSE: ["Dense"],
    kinds.CONVOLUTION: ["Conv1D", "Conv2D", "Conv3D", "DepthwiseConv1D", "DepthwiseConv2D"],
    kinds.EMBEDDING: ["Embedding"],
    kinds.LAYER_NORM: ["LayerNormalization"],
    kinds.BATCH_NORM: ["BatchNormalization"],
    kinds.GROUP_NORM: ["GroupNormalization"],
    kinds.RMS_NORM: ["RMSNormalization"],
    kinds.GRU: ["GRUCell"],
    kinds.LSTM: ["LSTMCell"],
}
_kind_by_class = kinds.classifier(["keras.layers"], _KINDS)


def _cell(layer: Any) -> Any:
    return layer.cell if is_a(layer, "keras.layers", "RNN") else layer


def _kind(layer: Any) -> str | None:
    if getattr(layer, "rms_scaling", False):  # It divides by the standard deviation, so it is no RMS norm.
        return None
    return _kind_by_class(_cell(layer))


def _chosen(named: Any) -> bool:
    """Keras names a layer or a variable after its class, unless the user gave a name."""
    return re.sub(r"_\d+$|_", "", named.name) != type(named).__name__.lower()


def _children(layer: Any) -> list[Any]:
    if _kind(layer):
        return []
    held = layer.layers if is_a(layer, "keras", "Model") else [each for _, each in attributes(layer)]
    return list({id(each): each for each in held if is_a(each, "keras", "Layer")}.values())


def _attribute_names(owner: Any) -> dict[int, str]:
    return {id(each): name for name, each in attributes(owner) if not name.startswith("_")}


def _walk(layer: Any, name: str, chosen: Sequence[str]) -> Iterator[tuple[Any, str, Sequence[str]]]:
    """Each layer with its path. Its chosen names are the paths that the user's names and attributes spell."""
    yield layer, name, chosen
    held_as = _attribute_names(layer)
    for position, child in enumerate(_children(layer)):
        names = [*([child.name] if _chosen(child) else []), *([held_as[id(child)]] if id(child) in held_as else [])]
        if not names and chosen and is_a(layer, "keras", "Sequential"):
            names = [f"#{position}"]  # Positions differ between frameworks, so this matches no other name.
        paths = [f"{start}/{end}".lstrip("/") for start in chosen or [""] for end in names]
        yield from _walk(child, f"{name}/{child.name}".lstrip("/"), paths)


def _recurrent(layer: Any, kind: str) -> tuple[Roles, dict[str, Any]]:
    cell = _cell(layer)
    gates = ("update", "reset", "new") if kind == kinds.GRU else GATES[kind]
    roles = kinds.gate_roles(gates, "kernel", "kernel") | kinds.gate_roles(
        gates, "recurrent kernel", "recurrent_kernel"
    )
    if getattr(cell, "reset_after", False):
        roles |= kinds.gate_roles(gates, "bias", "bias", lambda array: array[0])
        roles |= kinds.gate_roles(gates, "recurrent bias", "bias", lambda array: array[1])
    else:
        roles |= kinds.gate_roles(gates, "bias", "bias")
    return roles, {
        "activation": getattr(cell.activation, "__name__", cell.activation),
        "gate activation": getattr(cell.recurrent_activation, "__name__", cell.recurrent_activation),
        "reset_after": getattr(cell, "reset_after", True),
        "reverse": getattr(layer, "go_backwards", False),
    }


def _norm(layer: Any, kind: str) -> tuple[Roles, dict[str, Any]]:
    scale = "scale" if kind == kinds.RMS_NORM else "gamma"
    roles = kinds.norm_roles(scale=scale, bias="beta", mean="moving_mean", variance="moving_variance")
    settings: dict[str, Any] = {"epsilon": float(layer.epsilon)}
    if kind == kinds.GROUP_NORM:
        settings["groups"] = layer.groups
    elif kind == kinds.BATCH_NORM:
        settings["momentum"] = layer.momentum
    else:
        rank = len(layer.get_build_config()["input_shape"])
        axes = layer.axis if isinstance(layer.axis, list | tuple) else [layer.axis]
        settings["axes"] = tuple(sorted(axis % rank - rank for axis in axes))
    return roles, settings


def _roles_and_settings(layer: Any, kind: str) -> tuple[Roles, dict[str, Any]]:
    roles = kinds.as_they_are(kernel="kernel", bias="bias", table="embeddings", state="state")
    match kind:
        case kinds.GRU | kinds.LSTM:
            return _recurrent(layer, kind)
        case kinds.LAYER_NORM | kinds.BATCH_NORM | kinds.GROUP_NORM | kinds.RMS_NORM:
            return _norm(layer, kind)
        case kinds.EMBEDDING:
            return roles, {"max_norm": None}
        case kinds.CONVOLUTION:
            if hasattr(layer, "depth_multiplier"):  # A depthwise convolution has a group for each channel.
                roles["kernel"] = "kernel", lambda array: array.reshape(*array.shape[:-2], 1, -1)
            settings = kinds.convolution_settings(layer.kernel_size, layer.strides, layer.dilation_rate, layer.padding)
            return roles, settings | {"channels_first": layer.data_format == "channels_first", "padding mode": "zeros"}
    return roles, {}


def _watch(layer: Any, name: str, listener: Listener) -> None:
    """Keras has no hooks. A layer's own activation is reported as a layer that follows it."""
    call, label, activation = layer.call, label_of(layer, name), vars(layer).get("activation")
    before_activation: list[Any] = []

    def watched_activation(z: Any) -> Any:
        before_activation.append(z)
        return activation(z)

    def watched_call(*arguments: Any, **options: Any) -> Any:
        outputs = call(*arguments, **options)
        given = arguments[0] if arguments else None
        if before_activation:
            listener(name, label, given, z := before_activation.pop())
            listener(f"{name}/activation", f"{getattr(activation, '__name__', '')} activation of {label}", z, outputs)
        else:
            listener(name, label, given, outputs)
        return outputs

    vars(layer)["call"] = watched_call
    if _kind(layer) in (kinds.DENSE, kinds.CONVOLUTION) and activation:
        vars(layer)["activation"] = watched_activation


class KerasNetwork(Network):
    has_layers = True

    def __init__(self, model: Any) -> None:
        super().__init__(model, model.call)
        self.framework = sys.modules["keras"].backend.backend()
        self._variables: dict[int, Variable] = {}
        found = _walk(model, "" if _children(model) else model.name, [])
        self._parts = list({id(part[0]): part for part in found}.values())
        self._leaves = [(layer, name) for layer, name, _ in self._parts if not _children(layer)]
        self._structure = None
        with suppress(AttributeError, ValueError):  # Only a graph of layers has them.
            inputs, outputs = model.inputs, model.outputs
            self._structure = inputs[0] if len(inputs) == 1 and is_a(model, "keras", "Sequential") else model.input
            keys = self._structure.items() if isinstance(self._structure, Mapping) else ()
            key_of = {id(tensor): key for key, tensor in keys}
            self.declared_inputs = [key_of.get(id(tensor), tensor.name) for tensor in inputs]
            name_of = {id(each.output): each.name for each in model.layers if _chosen(each)}
            self.output_names = [name_of.get(id(tensor)) for tensor in outputs]

    def snapshot(self) -> Callable[[], None]:
        restore_methods = saved_attributes(self.modules(), "call", "activation")
        held = (each for layer in self.modules() for _, each in attributes(layer) if is_a(each, "keras", "Variable"))
        state = {id(each): (each, to_numpy(each.value).copy()) for each in held if not each.trainable}

        def restore() -> None:
            restore_methods()
            for variable, values in state.values():
                variable.assign(values)

        return restore

    def call(self, arguments: Sequence[Any], options: Options, listener: Listener | None, values: Values) -> Any:
        keras = sys.modules["keras"]
        if self._structure is not None:
            arguments = [keras.tree.pack_sequence_as(self._structure, list(arguments))]
        arguments, options = self._evaluating(arguments, options)
        if listener:
            for layer, name in self._leaves:
                _watch(layer, name, listener)
        ours = [(each, self._variables[id(each)]) for each in self.model.weights if values]
        with (
            keras.StatelessScope([(each, values[key]) for each, key in ours if key in values])
            if values
            else nullcontext()
        ):
            return self.model(*arguments, **options | {"training": False})

    def _own(self, layer: Any) -> dict[str, Variable]:
        theirs = {id(each) for child in _children(layer) for each in child.weights}
        held_as = {} if _kind(layer) else _attribute_names(layer)
        own: dict[str, Variable] = {}
        for each in layer.weights:
            if id(each) not in theirs:
                variable = Variable(partial(getattr, each, "value"), each.assign, each.trainable)
                key = (
                    each.name
                    if _chosen(each) and each.name not in own
                    else held_as.get(id(each), f"{each.name}_{len(own)}")
                )
                own[key] = self._variables.setdefault(id(each), variable)
        return own

    def _layers(self) -> Iterator[Layer]:
        for layer, name, chosen in self._parts:
            own, known = self._own(layer), []
            if kind := _kind(layer):
                if not layer.built and kind != kinds.FTA:
                    raise ValueError(f"{label_of(layer, name)} has no weights yet. Call or build the model first.")
                known = [layer_of(layer, name, kind, own, *_roles_and_settings(layer, kind))]
                known[0].chosen_names, known[0].set_epsilon = chosen, partial(self._set_epsilon, layer)
            for each in with_the_rest(layer, name, own, known):
                if each.kind == kinds.PARAMETER:
                    key = each.name.removeprefix(name).lstrip(".")
                    each.chosen_names = [f"{start}/{key}" for start in chosen] or [key]
                    each.chosen_names = [*each.chosen_names, *(chosen if len(own) == 1 else ())]
                yield each

    def _set_epsilon(self, layer: Any, epsilon: float) -> None:
        layer.epsilon = epsilon
        if is_a(self.model, "keras", "Model"):  # These hold the old epsilon.
            self.model.train_function = self.model.test_function = self.model.predict_function = None

    def modules(self) -> list[Any]:
        return [layer for layer, _, _ in self._parts]

    def keeps_order(self, layers: Sequence[Layer]) -> bool:
        # Keras lists a functional model's layers by their distance from the outputs, so it must be a chain.
        graphs = [
            each for each in self.modules() if hasattr(each, "operations") and not is_a(each, "keras", "Sequential")
        ]
        with suppress(AttributeError, ValueError):
            return all(later.input is earlier.output for each in graphs for earlier, later in pairwise(each.operations))
        return False
