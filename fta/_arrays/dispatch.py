"""Find the namespace for a caller's arrays. A framework's module is imported only once its arrays arrive."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from fta._arrays.namespace import PLAIN_DATA, Array, Constant, Namespace
from fta._arrays.numpy import NUMPY
from fta._arrays.sparse import Sparse, is_scipy_sparse

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _find(x: Any) -> Namespace | None:
    if type(x) is np.ndarray:
        return NUMPY
    if sys.modules.get("torch") is not None and isinstance(x, sys.modules["torch"].Tensor):
        import fta._arrays.torch  # This form of import is the quickest to repeat.

        return fta._arrays.torch.TORCH
    if x is None or isinstance(x, PLAIN_DATA):
        return None
    jax = sys.modules.get("jax")
    if jax is not None and (isinstance(x, jax.Array) or hasattr(type(x), "__jax_array__")):
        from fta._arrays.jax import JAX

        return JAX
    if is_fx_proxy(x):  # It has every attribute, so TensorFlow would take it for a tensor.
        raise TypeError("torch.fx cannot trace into this function. Call it from one that is marked with torch.fx.wrap.")
    if sys.modules.get("tensorflow") is not None and sys.modules["tensorflow"].is_tensor(x):
        from fta._arrays.tensorflow import TENSORFLOW

        return TENSORFLOW
    if sys.modules.get("mlx.core") is not None and isinstance(x, sys.modules["mlx.core"].array):
        from fta._arrays.mlx import MLX

        return MLX
    return _find_other(x)


def _find_other(x: Any) -> Namespace:
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError("Got a masked array, whose mask would be ignored. Fill the gaps with .filled(value).")
    if isinstance(x, np.ndarray) or is_scipy_sparse(x):
        return NUMPY

    import array_api_compat

    if array_api_compat.is_array_api_obj(x):
        return _standard_namespace(array_api_compat.array_namespace(x))
    if hasattr(x, "to_numpy"):  # A DataFrame or a Series.
        return NUMPY
    raise TypeError(
        f"Expected a number, a list, or an array of NumPy, PyTorch, TensorFlow, JAX or MLX, but got {type(x).__name__}."
    )


@cache
def _standard_namespace(module: Any) -> Namespace:
    return Namespace(module.__name__.removeprefix("array_api_compat."), module)


def namespace_of(x: Any) -> Namespace:
    """The namespace of one array. Numbers and lists count as NumPy."""
    return _find(x) or NUMPY


def shared_namespace(arguments: dict[str, Any]) -> Namespace:
    """The one namespace of all these arguments, or an error that names two that differ."""
    found, owner = None, ""
    for name, value in arguments.items():
        if type(value) is float or value is None:
            continue
        if isinstance(value, Sparse):
            indices, value = value
            if type(indices) is not type(value) and _find(indices) is not None:
                shared_namespace({f"{name}.indices": indices, f"{name}.values": value})
                value = indices
        xp = NUMPY if type(value) is np.ndarray else _find(value)
        if xp is None or xp is found:
            continue
        if found is not None:
            raise TypeError(
                f"{owner} comes from {found.name}, but {name} comes from {xp.name}. "
                "Convert one of them: all arrays in a call must come from one framework."
            )
        found, owner = xp, name
    return found or NUMPY


def is_fx_proxy(x: Any) -> bool:
    return "torch.fx" in sys.modules and isinstance(x, sys.modules["torch.fx"].Proxy)


def as_fx_node(function: Callable[..., Any], **arguments: Any) -> Any:
    from fta._arrays.torch_fx import record

    return record(function, arguments)


def constant(values: Array) -> Constant:
    """A NumPy array, ready for use beside any framework's arrays."""
    made = Constant(np.ascontiguousarray(values))
    if sys.modules.get("torch") is not None:
        from fta._arrays.torch import keep_on

        keep_on(made, "cpu")
    return made


def untraced(function: Callable[..., None], *arguments: Any) -> None:
    """Do exact arithmetic on the host, which torch.compile would otherwise take into its graph."""
    if sys.modules.get("torch") is None:
        function(*arguments)
    else:
        from fta._arrays.torch import outside_graph

        outside_graph(function, *arguments)


def traceable(function: _Function) -> _Function:
    """Spare a function the rewriting of TensorFlow's AutoGraph, which takes seconds. It never branches on a tensor."""
    function.autograph_info__ = None  # type: ignore[attr-defined]  # The mark of tf.autograph's do_not_convert.
    return function
