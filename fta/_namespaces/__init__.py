"""Find the namespace for a caller's arrays. A framework's module is imported only once its arrays arrive."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fta._namespaces.numpy import NUMPY
from fta._namespaces.standard import PLAIN_DATA, Array, Namespace

__all__ = ["NUMPY", "Array", "Namespace", "namespace_of", "shared_namespace", "traceable", "untraced"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _find(x: Any) -> Namespace | None:
    if type(x) is np.ndarray:
        return NUMPY
    if sys.modules.get("torch") is not None and isinstance(x, sys.modules["torch"].Tensor):
        import fta._namespaces.torch  # This form of import is the quickest to repeat.

        return fta._namespaces.torch.TORCH
    if x is None or isinstance(x, PLAIN_DATA):
        return None
    if sys.modules.get("jax") is not None and isinstance(x, sys.modules["jax"].Array):
        from fta._namespaces.jax import JAX

        return JAX
    if sys.modules.get("tensorflow") is not None and sys.modules["tensorflow"].is_tensor(x):
        from fta._namespaces.tensorflow import TENSORFLOW

        return TENSORFLOW
    if isinstance(x, np.ndarray):
        return NUMPY

    from fta._namespaces.other import other_namespace

    return other_namespace(x)


def namespace_of(x: Any) -> Namespace:
    """The namespace of one array. Numbers and lists count as NumPy."""
    return _find(x) or NUMPY


def shared_namespace(arguments: dict[str, Any]) -> Namespace:
    """The one namespace of all these arguments, or an error that names two that differ."""
    found, owner = None, ""
    for name, value in arguments.items():
        if type(value) is float:
            continue
        if isinstance(value, tuple) and hasattr(value, "indices"):  # A Sparse.
            xp = _find(value[0]) or _find(value[1])
            if _find(value[1]) not in (None, xp):
                shared_namespace({f"{name}.indices": value[0], f"{name}.values": value[1]})
        else:
            xp = _find(value)
        if xp is None or xp is found:
            continue
        if found is not None:
            raise TypeError(
                f"{owner} comes from {found.name}, but {name} comes from {xp.name}. "
                "Convert one of them: all arrays in a call must come from one framework."
            )
        found, owner = xp, name
    return found or NUMPY


def untraced(function: Callable[..., None], *arguments: Any) -> None:
    """Do exact arithmetic on the host, which torch.compile would otherwise take into its graph."""
    if sys.modules.get("torch") is None:
        function(*arguments)
    else:
        from fta._namespaces.torch import outside_graph

        outside_graph(function, *arguments)


def traceable(function: _Function) -> _Function:
    """Spare a function the rewriting of TensorFlow's AutoGraph, which takes seconds. It never branches on a tensor."""
    function.autograph_info__ = None  # type: ignore[attr-defined]  # The mark of tf.autograph's do_not_convert.
    return function
