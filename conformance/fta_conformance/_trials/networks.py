"""Dense, FTA, Dense from each framework's layers, as a function of (x, kernel, bias, kernel, bias)."""

import importlib.util
import os
from functools import cache
from typing import Any

from fta_conformance._findings import Skip
from fta_conformance._modes.base import Function

Sizes = tuple[int, int, int]


def _torch(tiling: Any, sizes: Sizes, *, fused: bool) -> Function:
    import torch

    from fta_torch import FTA, FTALinear

    inputs, hidden, outputs = sizes
    split = FTA.from_tiling(tiling), torch.nn.Linear(tiling.out_features(hidden), outputs)
    model = torch.nn.Sequential(torch.nn.Linear(inputs, hidden), *([FTALinear(*sizes[1:], tiling)] if fused else split))
    names = list(model.state_dict())

    def run(x: Any, *weights: Any) -> Any:
        stored = {name: weight.t() for name, weight in zip(names, weights, strict=True)}
        return (torch.func.functional_call(model, stored, x),)

    return run


def _keras(tiling: Any, sizes: Sizes, *, fused: bool) -> Function:
    import keras

    from fta_keras import FTA, FTALinear

    inputs, hidden, outputs = sizes
    head = [FTALinear(outputs, tiling)] if fused else [FTA.from_tiling(tiling), keras.layers.Dense(outputs)]
    model = keras.Sequential([keras.Input((inputs,)), keras.layers.Dense(hidden), *head])
    return lambda x, *weights: (model.stateless_call(weights, [], x)[0],)


def _nnx(tiling: Any, sizes: Sizes, *, fused: bool) -> Function:
    from flax import nnx

    from fta_flax import FTA, FTALinear

    inputs, hidden, outputs = sizes
    zeros: dict[str, Any] = {"kernel_init": nnx.initializers.zeros}

    def run(x: Any, *weights: Any) -> Any:
        rngs = nnx.Rngs(0)
        first = nnx.Linear(inputs, hidden, rngs=rngs, **zeros)
        last: Any = (
            FTALinear(hidden, outputs, tiling, rngs=rngs, **zeros)
            if fused
            else nnx.Linear(tiling.out_features(hidden), outputs, rngs=rngs, **zeros)
        )
        first.kernel, first.bias, last.kernel, last.bias = map(nnx.Param, weights)
        return (nnx.Sequential(first, *([] if fused else [FTA.from_tiling(tiling)]), last)(x),)

    return run


def _linen(tiling: Any, sizes: Sizes, *, fused: bool) -> Function:
    from flax import linen

    from fta_flax.linen import FTA, FTALinear

    _, hidden, outputs = sizes
    head: list[Any] = [FTALinear(outputs, tiling)] if fused else [FTA.from_tiling(tiling), linen.Dense(outputs)]
    model = linen.Sequential([linen.Dense(hidden), *head])

    def run(x: Any, *weights: Any) -> Any:
        first, last = ({"kernel": kernel, "bias": bias} for kernel, bias in (weights[:2], weights[2:]))
        return (model.apply({"params": {"layers_0": first, f"layers_{len(head)}": last}}, x),)

    return run


def keras_runs_on(backend: str) -> bool:
    # Importing Keras imports its backend, which can be slow or missing. So ask only if it is likely to be this one.
    if os.environ.get("KERAS_BACKEND", "tensorflow") != backend or importlib.util.find_spec("keras") is None:
        return False
    import keras

    return bool(keras.backend.backend() == backend)


def layer_libraries(backend: str) -> list[str]:
    """Those that are installed and run on this backend. With none, the check is skipped."""
    own = {"torch": ["torch"], "jax": ["flax"]}.get(backend, [])
    if found := [name for name in own if importlib.util.find_spec(name)] + ["keras"] * keras_runs_on(backend):
        return found
    raise Skip("No layer library for this backend is installed.")


@cache
def build(backend: str, tiling: Any, sizes: Sizes) -> dict[str, Function]:
    """Each installed library's network, once with `FTA` and a dense layer, and once with `FTALinear`."""
    known = {"torch": {"PyTorch": _torch}, "flax": {"Flax NNX": _nnx, "Flax Linen": _linen}, "keras": {"Keras": _keras}}
    return {
        f"In {name} with {'FTALinear' if fused else 'FTA'}": make(tiling, sizes, fused=fused)
        for library in layer_libraries(backend)
        for name, make in known[library].items()
        for fused in (False, True)
    }
