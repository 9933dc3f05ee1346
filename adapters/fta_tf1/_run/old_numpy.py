"""NumPy with the aliases that it has dropped since the time of TensorFlow 1."""

from functools import cache

import numpy as np

from fta_tf1._run.stand_in import StandIn

_ALIASES = {
    "complex": complex, "float": float, "int": int, "object": object, "str": str,
    "bool8": np.bool_, "complex_": np.complex128, "float_": np.float64, "string_": np.bytes_, "unicode_": np.str_,
    "Inf": np.inf, "Infinity": np.inf, "infty": np.inf, "NINF": -np.inf, "PINF": np.inf, "NaN": np.nan, "NAN": np.nan,
    "alltrue": np.all, "sometrue": np.any, "product": np.prod, "cumproduct": np.cumprod, "round_": np.round,
    "asscalar": lambda array: array.item(), "mat": np.asmatrix, "trapz": np.trapezoid,
}  # fmt: skip


@cache
def numpy() -> StandIn:
    return StandIn("numpy", np, **_ALIASES)
