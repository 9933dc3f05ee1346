"""The multiple of the direction that a step adds to the weights: `fta.step_rules` and losses.py, for scalars.

`rule` is a rule's number and its parameter, which for the quantile loss is tau. `numbers` holds the learner's target or
reward, discount, alpha and importance, and for a trace also lam, rho and the previous step's prediction for x.
A result of inf means that the definition has to take the step.
"""

import math
from typing import Any

from fta._linear.kernels.shared import credits, inner, sliding
from fta._linear.losses import NEWTON_STEPS
from fta._linear.reader import ORDINARY_A

SLIDING, PLAIN, IMPLICIT, CAPPED, NORMALIZED, SUBSTEPS = range(6)
SQUARED, LOGISTIC, HINGE, QUANTILE = range(4)


@inner
def _stop_at_gap(a: float, q: float, gap: float) -> float:
    return a if a * q <= gap else gap / q


@inner
def _substeps(a: float, q: float, k: int) -> float:
    digit = 1
    while digit <= k >> 1:
        digit *= 2
    size = step = a / k
    while digit > 1:
        digit >>= 1
        size *= 2 - size * q
        if k & digit:
            size += step * (1 - size * q)
    return size


@inner
def _size(rule: int, parameter: float, a: float, q: float) -> Any:
    if rule == SLIDING:
        return sliding(a, q)
    if rule == PLAIN:
        return a
    if rule == IMPLICIT:
        return a / (1 + a * q)
    if rule == CAPPED:
        return _stop_at_gap(a, q, 1.0)
    if rule == NORMALIZED:
        return a / (parameter + q) if parameter + q else 0.0
    return _substeps(a, q, int(parameter))


@inner
def _is_ordinary(numbers: Any, a: float, q: float) -> Any:
    discount, alpha, importance = numbers[1], numbers[2], numbers[3]
    return 0 <= discount <= 1 and alpha >= 0 and importance >= 0 and a < ORDINARY_A and q < math.inf


@inner
def move(rule: Any, numbers: Any, q: float, prediction: float, next_value: float) -> Any:
    reward, discount, a = numbers[0], numbers[1], numbers[2] * numbers[3]
    error = reward + discount * next_value - prediction if a else 0.0
    return error * _size(rule[0], rule[1], a, q) if _is_ordinary(numbers, a, q) else math.inf


@inner
def trace_moves(rule: Any, numbers: Any, q: float, prediction: float, next_value: float, overlap: float) -> Any:
    """The direction's coefficients in the new weights and the new trace, and then the old trace's in each."""
    discount, lam, rho, old_value = numbers[1], numbers[4], numbers[5], numbers[6]
    a, decay, target = numbers[2] * numbers[3] * rho, lam * rho, numbers[0] + discount * next_value
    revision, overlap = (decay * (target - old_value), overlap) if decay else (0.0, 0.0)
    error = target - prediction if a else 0.0
    change, credit = credits(_size(rule[0], rule[1], a, q), error, revision, overlap, discount, decay)
    is_ordinary = _is_ordinary(numbers, a, q) and 0 <= lam <= 1 and rho >= 0
    return change if is_ordinary else math.inf, credit, revision, discount * decay


@inner
def _logistic_size(rule: int, a: float, q: float, margin: float) -> Any:
    log_right, wrong = (0.0, math.exp(-margin)) if margin > 0 else (margin, 1.0)
    slope_at_zero, goal = wrong + math.exp(log_right), a * q * wrong
    if rule == PLAIN:
        return a * wrong / slope_at_zero
    by_exponential = (a * q + margin) * wrong + math.exp(log_right)
    gain = (math.log(by_exponential) if by_exponential > 1 else 0.0) - log_right
    gain = goal / slope_at_zero if goal / slope_at_zero < gain else gain
    for _ in range(NEWTON_STEPS):
        right = math.exp(log_right + gain)
        gain -= (gain * (wrong + right * sliding(1.0, gain)) - goal) / (wrong + right)
    return gain / q if gain > 1 else a * wrong / (wrong + math.exp(log_right + gain) * sliding(1.0, gain))


@inner
def loss_move(loss: int, rule: Any, numbers: Any, q: float, prediction: float) -> Any:
    """As `move`, for a loss other than squared error."""
    y, a, tau = numbers[0], numbers[2] * numbers[3], rule[1]
    if loss == QUANTILE:
        sign, slope = (1.0, tau) if y > prediction else (-1.0, 1 - tau)
        gap = abs(y - prediction)
    else:
        sign, slope = y if y else -1.0, 1.0
        gap = 1 - sign * prediction
    if abs(sign) != 1 or not abs(gap) < math.inf or not _is_ordinary(numbers, a, q):
        return math.inf
    if loss == LOGISTIC:
        return sign * _logistic_size(rule[0], a, q, sign * prediction)
    if gap <= 0:
        return 0.0
    return sign * (a * slope if rule[0] == PLAIN else _stop_at_gap(a * slope, q, gap))
