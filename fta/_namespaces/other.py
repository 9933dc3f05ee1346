"""Any further Array API library, such as array-api-strict."""

from functools import cache
from typing import Any

import array_api_compat

from fta._namespaces.standard import Namespace


@cache
def _wrap(module: Any) -> Namespace:
    return Namespace(module.__name__.removeprefix("array_api_compat."), module)


def other_namespace(x: Any) -> Namespace:
    if not array_api_compat.is_array_api_obj(x):
        raise TypeError(
            f"Expected a number, a list, or an array of NumPy, PyTorch, TensorFlow or JAX, but got {type(x).__name__}."
        )
    return _wrap(array_api_compat.array_namespace(x))
