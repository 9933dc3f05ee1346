"""PyTorch's modules."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import product
from types import MethodType
from typing import Any

import numpy as np

from fta_porting.arrays import is_a, is_float, to_numpy
from fta_porting.networks import layers as kinds
from fta_porting.networks.base import Listener, Network, Options, Values, attributes, saved_attributes
from fta_porting.networks.layers import GATES, Layer, Roles, Variable, label_of, layer_of, unreadable, with_the_rest

_KINDS = {
    kinds.DENSE: ["Linear"],
    kinds.CONVOLUTION: ["Conv1d", "Conv2d", "Conv3d"],
    kinds.EMBEDDING: ["Embedding"],
    kinds.LAYER_NORM: ["LayerNorm"],
    kinds.BATCH_NORM: ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm"],
    kinds.GROUP_NORM: ["GroupNorm"],
    kinds.RMS_NORM: ["RMSNorm"],
    kinds.GRU: ["GRU", "GRUCell"],
    kinds.LSTM: ["LSTM", "LSTMCell"],
}
_kind = kinds.classifier(["torch.nn"], _KINDS)


def _tensors(module: Any) -> dict[str, Any]:
    tensors = dict([*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)])
    if any(sys.modules["torch"].nn.parameter.is_lazy(each) or each.is_meta for each in tensors.values()):
        raise ValueError("The PyTorch model has weights without values, which are lazy or on the meta device.")
    return tensors


def _variable(tensor: Any, trainable: bool) -> Variable:
    # Through `data`, so that trying a value and taking it back does not spoil a pending backward pass.
    return Variable(lambda: tensor, lambda values: tensor.data.copy_(sys.modules["torch"].tensor(values)), trainable)


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_holds_arrays, value.values() if isinstance(value, Mapping) else value))
    return not isinstance(value, str | int | float | None)


def _stack(module: Any, name: str) -> list[tuple[str, str]]:
    """The name and the variables' suffix of each layer and direction of a recurrent module, in its states' order."""
    if not hasattr(module, "num_layers"):
        return [(name, "")]
    directions = ["", "_reverse"][: 1 + module.bidirectional]
    parts = [f"l{depth}{direction}" for depth, direction in product(range(module.num_layers), directions)]
    return [(f"{name}.{part}".lstrip(".") if len(parts) > 1 else name, f"_{part}") for part in parts]


def _recurrent(module: Any, name: str, kind: str, own: Mapping[str, Variable]) -> Iterator[Layer]:
    names = {"kernel": "weight_ih", "recurrent kernel": "weight_hh", "bias": "bias_ih", "recurrent bias": "bias_hh"}
    for part, suffix in _stack(module, name):
        roles: Roles = {}
        for role, variable in names.items():
            roles |= kinds.gate_roles(GATES[kind], role, variable + suffix, np.transpose)
        yield layer_of(module, part, kind, own, roles, kinds.STANDARD_GATES | {"reverse": "reverse" in suffix})


def _norm(module: Any, name: str, kind: str, own: Mapping[str, Variable], dtype: Any) -> Layer:
    statistics = {"mean": "running_mean", "variance": "running_var", "count": "num_batches_tracked"}
    roles = kinds.norm_roles(scale="weight", bias="bias", **statistics)
    precision = np.float64 if "float64" in str(getattr(module.weight, "dtype", dtype)) else np.float32
    settings: dict[str, Any] = {"epsilon": float(np.finfo(precision).eps if module.eps is None else module.eps)}
    if kind == kinds.GROUP_NORM:
        settings["groups"] = module.num_groups
    elif kind == kinds.BATCH_NORM:
        settings["momentum"] = module.momentum
    else:
        settings["axes"] = tuple(range(-len(module.normalized_shape), 0))
    layer = layer_of(module, name, kind, own, roles, settings)
    layer.set_epsilon = partial(setattr, module, "eps")
    return layer


def _known(module: Any, name: str, own: Mapping[str, Variable], dtype: Any) -> list[Layer]:
    if hasattr(module, "parametrizations"):
        return [unreadable(module, name, "computes its weights from others, so they cannot be copied")]
    kind, settings = _kind(module), {}
    roles = kinds.as_they_are(bias="bias", state="running_state")
    match kind:
        case None:
            return []
        case kinds.GRU | kinds.LSTM:
            return list(_recurrent(module, name, kind, own))
        case kinds.LAYER_NORM | kinds.BATCH_NORM | kinds.GROUP_NORM | kinds.RMS_NORM:
            return [_norm(module, name, kind, own, dtype)]
        case kinds.EMBEDDING:
            roles, settings = kinds.as_they_are(table="weight"), {"max_norm": module.max_norm}
        case kinds.DENSE:
            roles["kernel"] = "weight", np.transpose
        case kinds.CONVOLUTION:
            roles["kernel"] = "weight", lambda array: np.moveaxis(array, (0, 1), (-1, -2))
            settings = kinds.convolution_settings(module.kernel_size, module.stride, module.dilation, module.padding)
            settings |= {"channels_first": True, "padding mode": module.padding_mode}
    return [layer_of(module, name, kind, own, roles, settings)]


def _watch(module: Any, name: str, listener: Listener) -> None:
    """It replaces `forward`, which unlike a hook can be undone without a handle that Ctrl-C might lose."""
    forward = module.forward

    def watched(_: Any, /, *arguments: Any, **options: Any) -> Any:
        first = next(iter([*arguments, *options.values()]), None)
        given = to_numpy(first).copy() if is_a(first, "torch", "Tensor") else None  # A layer may write to its input.
        outputs = forward(*arguments, **options)
        if not is_a(module, "torch.nn", "GRU", "LSTM"):
            listener(name, label_of(module, name), given, outputs)
            return outputs
        last_states = outputs[1][0] if isinstance(outputs[1], tuple) else outputs[1]
        if given is not None and not module.batch_first:
            given = given.swapaxes(0, 1)
        for (part, suffix), state in zip(_stack(module, name), last_states, strict=True):
            listener(part, label_of(module, part), given if suffix.startswith("_l0") else None, state)
        return outputs

    vars(module)["forward"] = MethodType(watched, module)


class TorchNetwork(Network):
    framework, has_layers, channels_first, momentum_weighs_the_batch = "torch", True, True, True

    def __init__(self, model: Any) -> None:
        super().__init__(model, model.forward)
        if (weight := next(filter(is_float, model.parameters()), None)) is not None:
            self.dtype, self.device = weight.dtype, weight.device
        seen: set[Any] = set()
        self._modules = list(model.named_modules(seen))
        for name, module in self._modules:  # It grows by the modules in plain lists, which PyTorch does not register.
            for key, each in attributes(module):
                if is_a(each, "torch.nn", "Module"):
                    self._modules += each.named_modules(seen, f"{name}.{key}".lstrip("."))

    def snapshot(self) -> Callable[[], None]:
        torch, modules = sys.modules["torch"], self.modules()
        modes, fused = [each.training for each in modules], torch.backends.mha.get_fastpath_enabled()
        restore_methods = saved_attributes(modules, "forward")
        # A module may write to its weights even in evaluation mode, as an embedding with max_norm does.
        tensors = [
            (each, key, tensor, tensor.detach().clone()) for each in modules for key, tensor in _tensors(each).items()
        ]

        def restore() -> None:
            restore_methods()
            torch.backends.mha.set_fastpath_enabled(fused)
            for module, mode in zip(modules, modes, strict=True):
                module.training = mode
            for module, key, tensor, values in tensors:
                if getattr(module, key) is not tensor:
                    setattr(module, key, tensor)
                if tensor.layout == torch.strided and not torch.equal(tensor, values):
                    tensor.data = values if tensor.shape != values.shape else tensor.data.copy_(values)

        return restore

    def call(self, arguments: Sequence[Any], options: Options, listener: Listener | None, values: Values) -> Any:
        torch = sys.modules["torch"]
        arguments, options = self._evaluating(arguments, options)
        torch.backends.mha.set_fastpath_enabled(False)  # A fused transformer layer would not call its parts.
        for name, module in self._modules:
            module.training = False  # An exported program refuses `eval()`.
            is_leaf = _kind(module) or next(module.children(), None) is None
            if listener and is_leaf and not is_a(module, "torch.jit", "ScriptModule"):
                _watch(module, name, listener)
        with torch.compiler.set_stance("force_eager") if listener and "torch._dynamo" in sys.modules else nullcontext():
            return self.model(*arguments, **options)

    def _layers(self) -> Iterator[Layer]:
        state, parameters = self.model.state_dict(keep_vars=True), set(self.model.parameters())
        stored = {id(each) for each in (*state.values(), *parameters)}
        variables: dict[int, Variable] = {}
        for name, module in self._modules:
            tensors = {key: each for key, each in _tensors(module).items() if id(each) in stored or each.requires_grad}
            own = {
                key: variables.setdefault(id(each), _variable(each, each.requires_grad and each in parameters))
                for key, each in tensors.items()
            }
            for layer in with_the_rest(module, name, own, _known(module, name, own, self.dtype)):
                if any(id(weight.variable.get()) not in stored for weight in layer.weights.values()):
                    layer.obstacle = f"PyTorch has not registered {layer.label}, as happens in a plain list."
                    layer.label = f"unregistered {layer.label}"
                yield layer
        for key, value in state.items():
            if id(value) not in variables and _holds_arrays(value):
                name, _, entry = key.rpartition(".")
                owner = dict(self._modules).get(name, self.model)
                yield unreadable(owner, name, f"has weights that cannot be copied: {entry}")

    def modules(self) -> list[Any]:
        return [module for _, module in self._modules]
