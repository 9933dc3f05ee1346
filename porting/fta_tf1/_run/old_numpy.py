"""NumPy with the aliases and the leniency that it has dropped since the time of TensorFlow 1."""

import math
from functools import cache
from typing import Any

import numpy as np

from fta_tf1._run.one_element import as_number
from fta_tf1._run.stand_in import StandIn

_ALIASES = {
    "complex": complex, "float": float, "int": int, "object": object, "str": str,
    "bool8": np.bool_, "complex_": np.complex128, "float_": np.float64, "string_": np.bytes_, "unicode_": np.str_,
    "Inf": np.inf, "Infinity": np.inf, "infty": np.inf, "NINF": -np.inf, "PINF": np.inf, "NaN": np.nan, "NAN": np.nan,
    "alltrue": np.all, "sometrue": np.any, "product": np.prod, "cumproduct": np.cumprod, "round_": np.round,
    "asscalar": lambda array: array.item(), "mat": np.asmatrix, "trapz": np.trapezoid,
    "row_stack": np.vstack, "in1d": lambda values, *rest, **options: np.isin(values, *rest, **options).ravel(),
    "asfarray": lambda values, dtype=float: np.asarray(values, dtype), "math": math,
}  # fmt: skip


@cache
def numpy() -> StandIn:
    return StandIn("numpy", np, array=_array, asarray=_asarray, reshape=_reshape, **_ALIASES)


def _array(object: Any, dtype: Any = None, copy: bool | None = True, **options: Any) -> Any:
    """`copy=False` allowed a copy where one was needed, and rows of unequal lengths gave an array of objects."""
    try:
        return np.array(object, dtype, copy=copy or None, **options)
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        if all(map(np.isscalar, numbers := [as_number(each) for each in object])):
            return np.array(numbers, dtype, **options)
        if dtype is not None:
            raise
    return np.array(object, np.object_, **options)


def _asarray(a: Any, dtype: Any = None, order: Any = None, **options: Any) -> Any:
    return _array(a, dtype, order=order, **{"copy": None} | options)


def _reshape(a: Any, newshape: Any = None, order: Any = "C", *, shape: Any = None, **options: Any) -> Any:
    return np.reshape(_array(a) if isinstance(a, list) else a, newshape if shape is None else shape, order, **options)
