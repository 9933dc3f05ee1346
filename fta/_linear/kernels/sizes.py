"""How many directions a learner's weights move: `fta.step_rules` and losses.py, for single numbers.

`rule` is a rule's number and its parameter, which for the quantile loss is tau. `own` is the learner's target or
reward, discount, alpha and importance, and for a trace also lam, rho and the earlier prediction.
A move of inf declines.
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
def _is_ordinary(own: Any, a: float, q: float) -> Any:
    return 0 <= own[1] <= 1 and own[2] >= 0 and own[3] >= 0 and a < ORDINARY_A and q < math.inf


@inner
def move(rule: Any, own: Any, q: float, prediction: float, following: float) -> Any:
    a = own[2] * own[3]
    error = own[0] + own[1] * following - prediction if a else 0.0
    return error * _size(rule[0], rule[1], a, q) if _is_ordinary(own, a, q) else math.inf


@inner
def trace_moves(rule: Any, own: Any, q: float, prediction: float, following: float, overlap: float) -> Any:
    """The move of the weights and of the trace along the direction, and the old trace's factor in each."""
    discount, lam, rho, earlier = own[1], own[4], own[5], own[6]
    a, decay, target = own[2] * own[3] * rho, lam * rho, own[0] + discount * following
    revision, overlap = (decay * (target - earlier), overlap) if decay else (0.0, 0.0)
    error = target - prediction if a else 0.0
    change, credit = credits(_size(rule[0], rule[1], a, q), error, revision, overlap, discount, decay)
    is_ordinary = _is_ordinary(own, a, q) and 0 <= lam <= 1 and rho >= 0
    return change if is_ordinary else math.inf, credit, revision, discount * decay


@inner
def _logistic_size(rule: int, a: float, q: float, margin: float) -> Any:
    log_right, wrong = (0.0, math.exp(-margin)) if margin > 0 else (margin, 1.0)
    first_cost, goal = wrong + math.exp(log_right), a * q * wrong
    if rule == PLAIN:
        return a * wrong / first_cost
    by_exponential = (a * q + margin) * wrong + math.exp(log_right)
    gain = (math.log(by_exponential) if by_exponential > 1 else 0.0) - log_right
    gain = goal / first_cost if goal / first_cost < gain else gain
    for _ in range(NEWTON_STEPS):
        right = math.exp(log_right + gain)
        gain -= (gain * (wrong + right * sliding(1.0, gain)) - goal) / (wrong + right)
    return gain / q if gain > 1 else a * wrong / (wrong + math.exp(log_right + gain) * sliding(1.0, gain))


@inner
def loss_move(loss: int, rule: Any, own: Any, q: float, prediction: float) -> Any:
    """As `move`, for a loss other than squared error."""
    y, a, tau = own[0], own[2] * own[3], rule[1]
    if loss == QUANTILE:
        sign, slope = (1.0, tau) if y > prediction else (-1.0, 1 - tau)
        gap = abs(y - prediction)
    else:
        sign, slope = y if y else -1.0, 1.0
        gap = 1 - sign * prediction
    if abs(sign) != 1 or not abs(gap) < math.inf or not _is_ordinary(own, a, q):
        return math.inf
    if loss == LOGISTIC:
        return sign * _logistic_size(rule[0], a, q, sign * prediction)
    if gap <= 0:
        return 0.0
    return sign * (a * slope if rule[0] == PLAIN else _stop_at_gap(a * slope, q, gap))
