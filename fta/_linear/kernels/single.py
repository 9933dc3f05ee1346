"""The updates of one learner with dense features and no rates, which are so short that each argument and check counts.

They take under half the time of the general loops, which are slower than the formula typed in NumPy. Any other call is
passed on to the function of the same name in calls.py.
"""

import math
from typing import Any

import numpy as np

from fta._arrays import Array
from fta._arrays.numba import compiled
from fta._linear.kernels import calls, sizes
from fta._linear.kernels.arrays import FLOATS, NUMBER_TYPES
from fta._linear.kernels.calls import RULES
from fta._linear.kernels.shared import INNER, faded, outer
from fta._linear.kernels.vectors import ordinary_q

_ndarray, _empty = np.ndarray, np.empty


@compiled(**INNER, fastmath={"reassoc", "contract"})
def _four_dots(w: Any, trace: Any, x: Any, x_next: Any, discount: float) -> Any:
    q = prediction = next_value = overlap = 0.0
    for i in range(len(w)):
        weight, feature = np.float64(w[i]), np.float64(x[i])
        q, prediction = q + feature * feature, prediction + weight * feature
        next_value, overlap = next_value + weight * x_next[i], overlap + trace[i] * feature
    return q, prediction, next_value if discount else 0.0, overlap


@outer
def _update(w: Any, x: Any, x_next: Any, new: Any, rule: int, y: float, discount: float, a: float, h: float) -> bool:
    if not len(w) == len(x) == len(x_next):
        return False
    q, prediction, next_value, _ = _four_dots(w, w, x, x_next, discount)  # As with a trace, so the bits are the same.
    numbers = y, discount, a, h
    move = sizes.move((rule, 0.0), numbers, ordinary_q(q, x), prediction, next_value)
    for i in range(len(w)):
        new[i] = w[i] + move * x[i]
    return bool(abs(move) != math.inf)


def one_step(
    w: Array, x: Any, x_next: Any, numbers: Any, rule: Any, loss: Any, rates: Any, method: str, as_update: bool
) -> Any:
    y, discount, alpha, importance = numbers
    if (
        type(x) is type(x_next) is _ndarray
        and (as_update and rates is None and loss == "squared" and method != "residual")
        and (number := RULES.get(type(rule))) is not None
        and w.ndim == x.ndim == x_next.ndim == 1
        and x.dtype == x_next.dtype == (dtype := w.dtype) in FLOATS
        and {type(y), type(discount), type(alpha), type(importance)} <= NUMBER_TYPES
    ):
        new = _empty(len(w), dtype)
        if _update(w, x, x_next, new, number, float(y), float(discount), float(alpha), float(importance)):
            return new
    return calls.one_step(w, x, x_next, numbers, rule, loss, rates, method, as_update)


@outer
def _trace_update(
    w: Any, trace: Any, x: Any, x_next: Any, new: Any, new_trace: Any, rule: int,
    reward: float, discount: float, alpha: float, importance: float, lam: float, rho: float, old_value: float,
) -> Any:  # fmt: skip
    """The result is the prediction for `x_next`, or NaN to decline."""
    if not len(w) == len(trace) == len(x) == len(x_next):
        return math.nan
    q, prediction, next_value, overlap = _four_dots(w, trace, x, x_next, discount)
    numbers = reward, discount, alpha, importance, lam, rho, old_value
    move, credit, revision, kept = sizes.trace_moves(
        (rule, 0.0), numbers, ordinary_q(q, x), prediction, next_value, overlap
    )
    for i in range(len(w)):
        new[i], new_trace[i] = w[i] + revision * trace[i] + move * x[i], faded(trace, i, kept) + credit * x[i]
    return next_value if abs(move) != math.inf else math.nan


def td_lambda_update(w: Array, trace: Any, x: Any, x_next: Any, numbers: Any, rule: Any, rates: Any) -> Any:
    (old, old_value), (reward, discount, alpha, importance, lam, rho) = trace, numbers
    if (
        type(x) is type(x_next) is type(old) is _ndarray
        and rates is None
        and (number := RULES.get(type(rule))) is not None
        and w.ndim == x.ndim == x_next.ndim == old.ndim == 1
        and x.dtype == x_next.dtype == old.dtype == (dtype := w.dtype) in FLOATS
        and type(reward) in NUMBER_TYPES
        and type(old_value) is (scalar := dtype.type)
    ):
        if not type(discount) is type(alpha) is type(importance) is type(lam) is type(rho) is float:
            if not NUMBER_TYPES.issuperset(map(type, numbers)):
                return calls.td_lambda_update(w, trace, x, x_next, numbers, rule, rates)
            reward, discount, alpha, importance, lam, rho = map(float, numbers)
        new, new_trace = _empty(len(w), dtype), _empty(len(w), dtype)
        next_value = _trace_update(
            w, old, x, x_next, new, new_trace, number,
            float(reward), discount, alpha, importance, lam, rho, float(old_value),
        )  # fmt: skip
        if -1e38 < next_value < 1e38:
            return new, (new_trace, scalar(next_value))
    return calls.td_lambda_update(w, trace, x, x_next, numbers, rule, rates)
