"""The arithmetic of one learner's step, for other loops to call. Sums and single numbers are in float64.

A vector is two arrays: its indices `at`, and its `values`. It is dense if `at` is empty. No index is checked here.
"""

import math
from typing import Any

import numpy as np

from fta._arrays.numba import LEAN, compiled, unsigned

# They hold the GIL, so that two threads never write a learner's weights or scratch arrays at once.
INNER = LEAN | {"error_model": "numpy", "no_cpython_wrapper": True}
inner = compiled(**INNER)
outer = compiled(error_model="numpy")


@inner
def sliding(a: float, q: float) -> float:
    return a if a * q < 1e-17 else -math.expm1(-a * q) / q


@compiled(**INNER, fastmath={"reassoc", "contract"})
def dense_dot(first: Any, second: Any) -> float:
    """The terms may be summed in any order, which lets the processor take several at once."""
    total = 0.0
    for i in range(len(second)):
        total += np.float64(first[i]) * np.float64(second[i])
    return total


@inner
def dot(table: Any, at: Any, values: Any) -> float:
    if not len(at):
        return dense_dot(table, values)
    total = 0.0
    for i in range(len(at)):
        total += np.float64(table[unsigned(at[i])]) * np.float64(values[i])
    return total


@inner
def add(table: Any, factor: float, at: Any, values: Any) -> None:
    """Add `factor` times the vector to `table`."""
    if not len(at):
        for i in range(len(values)):
            table[i] += factor * values[i]
    for i in range(len(at)):
        table[unsigned(at[i])] += factor * values[i]


@inner
def credits(size: float, error: float, revision: float, overlap: float, discount: float, decay: float) -> Any:
    """The coefficients of this step's direction in the weights and in the trace. `traces.credit` derives them."""
    return (error - revision * overlap) * size, (discount - discount * decay * overlap) * size


@inner
def faded(eligibility: Any, i: int, kept: float) -> Any:
    """An entry of the trace times `kept`. It skips the subnormal numbers, whose arithmetic is many times slower."""
    entry = eligibility[i] * kept
    return 0.0 if abs(entry) < (1e-300 if eligibility.itemsize == 8 else 1e-37) else entry


@inner
def follow_trace(w: Any, eligibility: Any, revision: float, kept: float) -> None:
    """Add `revision` times the trace to the weights, and multiply the trace by `kept`."""
    for i in range(len(eligibility)):
        w[i] += revision * eligibility[i]
        eligibility[i] = faded(eligibility, i, kept)
