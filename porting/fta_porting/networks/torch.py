"""PyTorch's modules."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fta_porting.arrays import is_a, is_float, to_numpy
from fta_porting.networks import layers as kinds
from fta_porting.networks.base import Listener, Network, Options, Values
from fta_porting.networks.layers import GATES, Layer, Roles, Variable, label_of, layer_of, with_the_rest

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
_kind = kinds.Classes(["torch.nn"], _KINDS).kind


def _variable(tensor: Any) -> Variable:
    torch = sys.modules["torch"]
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        raise ValueError("The PyTorch model has weights without values, which are lazy or on the meta device.")
    # Through `data`, so that trying a value and taking it back does not spoil a pending backward pass.
    return Variable(lambda: tensor, lambda values: tensor.data.copy_(torch.tensor(values)), tensor.requires_grad)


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


def _norm(module: Any, name: str, kind: str, own: Mapping[str, Variable]) -> Layer:
    statistics = {"mean": "running_mean", "variance": "running_var", "count": "num_batches_tracked"}
    roles = kinds.norm_roles(scale="weight", bias="bias", **statistics)
    settings: dict[str, Any] = {"epsilon": float(np.finfo(np.float32).eps if module.eps is None else module.eps)}
    if kind == kinds.GROUP_NORM:
        settings["groups"] = module.num_groups
    elif kind == kinds.BATCH_NORM:
        settings["momentum"] = module.momentum and round(1 - module.momentum, 12)
    else:
        settings["axes"] = tuple(range(-len(module.normalized_shape), 0))
    layer = layer_of(module, name, kind, own, roles, settings)
    layer.set_epsilon = partial(setattr, module, "eps")
    return layer


def _known(module: Any, name: str, own: Mapping[str, Variable]) -> list[Layer]:
    kind, settings = _kind(module), {}
    roles = kinds.as_they_are(bias="bias", state="running_state")
    match kind:
        case None:
            return []
        case kinds.GRU | kinds.LSTM:
            return list(_recurrent(module, name, kind, own))
        case kinds.LAYER_NORM | kinds.BATCH_NORM | kinds.GROUP_NORM | kinds.RMS_NORM:
            return [_norm(module, name, kind, own)]
        case kinds.EMBEDDING:
            roles, settings = kinds.as_they_are(table="weight"), {"max_norm": module.max_norm}
        case kinds.DENSE:
            roles["kernel"] = "weight", np.transpose
        case kinds.CONVOLUTION:
            roles["kernel"] = "weight", lambda array: np.moveaxis(array, (0, 1), (-1, -2))
            settings = kinds.convolution_settings(module.kernel_size, module.stride, module.dilation, module.padding)
            settings |= {"channels_first": True, "padding mode": module.padding_mode}
    return [layer_of(module, name, kind, own, roles, settings)]


def _watch(module: Any, name: str, listener: Listener, hooks: ExitStack) -> None:
    inputs: list[Any] = []

    def before(_: Any, arguments: Sequence[Any]) -> None:
        # A copy, because a layer may write to its input.
        inputs.append(to_numpy(arguments[0]).copy() if arguments and is_a(arguments[0], "torch", "Tensor") else None)

    def after(_: Any, __: Any, outputs: Any) -> None:
        given = inputs.pop()
        if not is_a(module, "torch.nn", "GRU", "LSTM"):
            return listener(name, label_of(module, name), given, outputs)
        last_states = outputs[1][0] if isinstance(outputs[1], tuple) else outputs[1]
        if given is not None and not module.batch_first:
            given = given.swapaxes(0, 1)
        for (part, suffix), state in zip(_stack(module, name), last_states, strict=True):
            listener(part, label_of(module, part), given if suffix.startswith("_l0") else None, state)
        return None

    hooks.enter_context(module.register_forward_pre_hook(before))
    hooks.enter_context(module.register_forward_hook(after))


class TorchNetwork(Network):
    framework, has_layers = "torch", True

    def __init__(self, model: Any) -> None:
        super().__init__(model, model.forward)
        if (weight := next(filter(is_float, model.parameters()), None)) is not None:
            self.dtype, self.device = weight.dtype, weight.device

    def call(self, arguments: Sequence[Any], options: Options, listener: Listener | None, values: Values) -> Any:
        arguments, options = self._evaluating(arguments, options)
        with ExitStack() as undo:
            if listener and "torch._dynamo" in sys.modules:
                undo.enter_context(sys.modules["torch"].compiler.set_stance("force_eager"))
            for name, module in self.model.named_modules():
                # An exported program refuses `eval()`, and each part must get its own mode back.
                undo.callback(setattr, module, "training", module.training)
                module.training = False
                is_leaf = _kind(module) or next(module.children(), None) is None
                if listener and is_leaf and not is_a(module, "torch.jit", "ScriptModule"):
                    _watch(module, name, listener, undo)
            return self.model(*arguments, **options)

    def _layers(self) -> Iterator[Layer]:
        stored = {id(each) for each in self.model.state_dict(keep_vars=True).values()}
        variables: dict[int, Variable] = {}
        for name, module in self.model.named_modules():
            tensors = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
            own = {key: variables.setdefault(id(each), _variable(each)) for key, each in tensors if id(each) in stored}
            for layer in with_the_rest(module, name, own, _known(module, name, own)):
                if hasattr(module, "parametrizations"):
                    layer.obstacle = f"{layer.label} computes its weights from others, so they cannot be copied."
                yield layer

    def modules(self) -> list[Any]:
        return list(self.model.modules())

    def sequence(self) -> bool:
        parents = [module for module in self.model.modules() if next(module.children(), None) is not None]
        return all(type(module) is sys.modules["torch"].nn.Sequential for module in parents)
