"""Recognizing, converting and printing a framework's arrays without loading the framework."""

import sys
from typing import Any

import numpy as np

ARRAY_TYPES = {"torch": "Tensor", "jax": "Array", "tensorflow": "Tensor"}


def is_a(value: Any, module: str, *names: str) -> bool:
    """`isinstance`, for classes of a module that may not be loaded."""
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in names)


def framework_of(array: Any) -> str:
    return next((name for name, kind in ARRAY_TYPES.items() if is_a(array, name, kind)), "numpy")


def to_numpy(array: Any) -> Any:
    """Half precision is widened to float32."""
    if framework_of(array) == "torch":
        narrow = array.is_floating_point() and array.element_size() < 4
        return (array.float() if narrow else array).to_dense().numpy(force=True)
    array = np.asarray(array)
    return array.astype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array


def is_float(array: Any) -> bool:
    return "float" in str(getattr(array, "dtype", ""))


def show(values: Any, most: int = 48) -> str:
    """An array on one line, with the digits that tell each number from its neighbours."""
    array = np.asarray(values)
    if array.size > most:
        return f"an array of shape {array.shape}"
    return f"[{', '.join(show(part) for part in array)}]" if array.ndim else str(array[()])
