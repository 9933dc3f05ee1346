"""The layers of Flax. NNX and Linen have the same classes, with the same attributes."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fta_porting.arrays import is_a
from fta_porting.networks import layers as kinds
from fta_porting.networks.layers import GATES, Layer, Roles, Variable, gate_roles, layer_of, unreadable

_KINDS = {
    kinds.DENSE: ["Linear", "Dense"],
    kinds.CONVOLUTION: ["Conv"],
    kinds.EMBEDDING: ["Embed"],
    kinds.LAYER_NORM: ["LayerNorm"],
    kinds.BATCH_NORM: ["BatchNorm"],
    kinds.GROUP_NORM: ["GroupNorm"],
    kinds.RMS_NORM: ["RMSNorm"],
    kinds.GRU: ["GRUCell"],
    kinds.LSTM: ["LSTMCell", "OptimizedLSTMCell"],
}
kind_of = kinds.classifier(["flax.nnx", "flax.linen"], _KINDS)
_GATE_LETTERS = {kinds.GRU: "rzn", kinds.LSTM: "ifgo"}


def is_flax(module: Any, *names: str) -> bool:
    return is_a(module, "flax.nnx", *names) or is_a(module, "flax.linen", *names)


def jax_variable(get: Callable[[], Any], put: Callable[[Any], object] | None, trainable: bool) -> Variable:
    def put_alike(values: Any) -> None:
        assert put is not None
        array = get()
        put(
            sys.modules["jax"].device_put(
                values.astype(getattr(array, "dtype", type(array))), getattr(array, "sharding", None)
            )
        )

    return Variable(get, put_alike if put else None, trainable)


def _gates(kind: str) -> Roles:
    """A cell has a dense layer for each gate, or one for all. An LSTM's only bias is in the recurrent ones."""
    second_bias = "bias" if kind == kinds.LSTM else "recurrent bias"
    places = [("kernel", "i", "kernel"), ("recurrent kernel", "h", "kernel"), (second_bias, "h", "bias")]
    return {
        key: value
        for role, side, variable in [*places, *([("bias", "i", "bias")] if kind == kinds.GRU else [])]
        for gate, letter in zip(GATES[kind], _GATE_LETTERS[kind], strict=True)
        for key, value in gate_roles([gate], role, f"{side}{letter}.{variable}").items()
    }


def _fused_gates(kind: str) -> Roles:
    roles = gate_roles(GATES[kind], "kernel", "dense_i.kernel")
    roles |= gate_roles(GATES[kind], "recurrent kernel", "dense_h.kernel")
    return roles | gate_roles(GATES[kind], "bias", "dense_h.bias" if kind == kinds.LSTM else "dense_i.bias")


def known_layers(module: Any, name: str, own: Mapping[str, Variable]) -> list[Layer]:
    """`own` has a cell's variables by their paths within it."""
    if is_flax(module, "WeightNorm", "SpectralNorm"):
        return [unreadable(module, name, "computes its weights from others, so they cannot be copied")]
    kind, settings = kind_of(module), dict[str, Any]()
    roles = kinds.as_they_are(kernel="kernel", bias="bias", table="embedding", state="state")
    match kind:
        case None:
            return []
        case kinds.GRU | kinds.LSTM:
            own = {key.replace("if_.", "if."): variable for key, variable in own.items()}
            roles = _fused_gates(kind) if "dense_i.kernel" in own else _gates(kind)
            functions = {"activation": module.activation_fn, "gate activation": module.gate_fn}
            settings = kinds.STANDARD_GATES | {key: getattr(each, "__name__", each) for key, each in functions.items()}
        case kinds.EMBEDDING:
            settings = {"max_norm": None}
        case kinds.CONVOLUTION:
            window = np.ravel(module.kernel_size).tolist()
            settings = kinds.convolution_settings(window, module.strides, module.kernel_dilation, module.padding)
            mode = str(module.padding).lower()
            settings |= {"channels_first": False, "padding mode": mode if mode in ("circular", "reflect") else "zeros"}
            if module.mask is not None or np.any(np.not_equal(module.input_dilation or 1, 1)):
                return []
        case kinds.LAYER_NORM | kinds.BATCH_NORM | kinds.GROUP_NORM | kinds.RMS_NORM:
            roles = kinds.norm_roles(scale="scale", bias="bias", mean="mean", variance="var")
            settings = {"epsilon": float(module.epsilon)}
            if kind == kinds.BATCH_NORM:
                settings["momentum"] = module.momentum
            elif kind != kinds.GROUP_NORM:
                settings["axes"] = tuple(sorted(np.ravel(module.reduction_axes).tolist()))
            elif module.num_groups or "scale" in own:
                settings["groups"] = module.num_groups or own["scale"].read().size // module.group_size
    return [layer_of(module, name, kind, own, roles, settings)]
