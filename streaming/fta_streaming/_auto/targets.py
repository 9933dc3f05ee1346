"""Importances, and a regressor's targets: their scale, their outliers and shifts of their level.

The heads learn from errors that are clipped as in Huber's loss, so an outlier cannot throw them off. That alone would
bias the mean. So excess.py learns what the clipping left out, and adds it back.

Numba can compile these functions as they stand. `totals` is a record of `state.TOTALS`, and is changed in place.
"""

import math
from typing import Any

from fta_streaming._auto.ranges import LARGEST, WINDOW, observe
from fta_streaming._moments import ORDINARY, WARM_UP, update

MAX_WEIGHT = 10.0  # In a running mean, a relative importance above this would drown the rest for too long.
_TYPICAL_RATE, _LEAST_TYPICAL_RATE, _HEAVIEST_DECAY = 0.1, 1 / 4000, 1 / 2000
_IMPORTANCES = 1e-100, 1e6  # The least and the most, as multiples of the typical one.
THRESHOLD_GROWTH, THRESHOLD_DECAY, LEAST_THRESHOLD = 4.0, 0.03, 1e-3  # The last is a share of the error.
_MAX_SCORE = 1e50  # Its fourth power is finite.


def relative_importance(totals: Any, importance: float) -> float:
    """The importance over a typical one: a running mean of earlier ones, in which each counts by its square.

    That removes the importances' unit. It also puts the heavy examples near 1, where a sliding step still grows in
    proportion to its importance. Over their plain mean, a rare heavy class would be at 50, and count as far less.
    """
    if not totals["steps"]:
        totals["typical_importance"] = totals["heaviest_importance"] = importance
    typical, heaviest = totals["typical_importance"], totals["heaviest_importance"]
    clipped = min(importance, MAX_WEIGHT * heaviest)  # One huge importance must not make all later ones light.
    totals["heaviest_importance"] = max(clipped, heaviest * (1 - _HEAVIEST_DECAY))
    least = 0.5 if totals["steps"] < WARM_UP else _LEAST_TYPICAL_RATE  # The very first importance may be the huge one.
    rate = min(_TYPICAL_RATE * min(clipped / typical, _IMPORTANCES[1]) ** 2 + least, 1.0)
    totals["typical_importance"] = typical + rate * (clipped - typical)
    return float(min(max(importance / typical, _IMPORTANCES[0]), _IMPORTANCES[1]))


def in_units(totals: Any, score: float) -> float:
    return float(totals["target"]["centre"] + totals["target"]["scale"] * score)


def is_warming_up(totals: Any) -> bool:
    return bool(totals["target"]["count"] < WARM_UP)


def warm_up(totals: Any, target: float) -> float:
    """One of the first targets as a standard score. They fix the centre and the scale of all later ones."""
    own, target = totals["target"], min(max(target, -LARGEST), LARGEST)
    observe(own, target)
    return float(min(max((target - own["centre"]) / own["scale"], -ORDINARY), ORDINARY)) if own["scale"] else 0.0


def measure_error(totals: Any, target: float, score: float, weight: float) -> float:
    """The error of a score, in the target's units. An outlier lengthens the run of outliers that have its sign."""
    own, run = totals["target"], totals["outlier_run"]
    error: float = min(max(target, -LARGEST), LARGEST) - in_units(totals, score)
    if (run > 0) != (error > 0):
        run = 0.0
    totals["outlier_run"] = run + math.copysign(weight, error) if abs(error) > ORDINARY * own["deviation"] else 0.0
    return error


def may_be_shifting(totals: Any) -> bool:
    """Only intercepts and indicators learn then, since a shift of level that tiles have learned is slow to unlearn."""
    return bool(1 < abs(totals["outlier_run"]) < WINDOW)


def clipped_score(totals: Any, target: float, score: float, clipped: float, threshold: float, weight: float) -> float:
    """The target as the heads learn it, as a standard score. Its moments take it in up to the intercept's threshold."""
    own, target = totals["target"], min(max(target, -LARGEST), LARGEST)
    if may_be_shifting(totals):  # The deviation must not grow with the shift, or it would hide the rest of it.
        own["mean"] = in_units(totals, score)
    else:
        update(own, min(max(target, own["mean"] - threshold), own["mean"] + threshold), weight, WINDOW)
    if clipped and not own["scale"]:  # The first targets were all the same.
        own["scale"] = abs(target - own["centre"])
    return float(min(max(score + clipped / own["scale"], -_MAX_SCORE), _MAX_SCORE)) if own["scale"] else 0.0
