"""How much of an importance and of a regressor's target to believe.

Numba can compile these functions as they stand. `totals` is a record of `state.TOTALS`, and is changed in place.
"""

import math
from typing import Any

from fta_streaming._auto.ranges import LARGEST, MEMORY, observe
from fta_streaming._moments import ORDINARY, SETTLED, update

FADE = 1 / 2000  # Of a reach and of the heaviest importance, at each example.
_TYPICAL_RATE, _LEAST_TYPICAL_RATE, _HEAVIER = 0.1, 1 / 4000, 10.0
_LIGHTEST, _HEAVIEST = 1e-100, 1e6  # Times the typical importance.
_NEW_LEVEL = 8  # Surprises in a row.
_FARTHEST_GOAL = 1e50  # Its fourth power is finite.


def relative_importance(totals: Any, importance: float) -> float:
    """The importance over a typical one: a running mean of earlier ones, in which each counts by its square.

    That removes the importances' unit. It also puts the heavy examples near 1, where a sliding step still grows in
    proportion to its importance. Over their plain mean, a rare heavy class would be at 50, and count as far less.
    """
    if not totals["steps"]:
        totals["typical_importance"] = totals["heaviest_importance"] = importance
    typical, heaviest = totals["typical_importance"], totals["heaviest_importance"]
    believed = min(importance, _HEAVIER * heaviest)  # One stray importance must not make all later ones light.
    totals["heaviest_importance"] = max(believed, heaviest * (1 - FADE))
    least = 0.5 if totals["steps"] < SETTLED else _LEAST_TYPICAL_RATE  # The very first importance may be the stray one.
    share = min(_TYPICAL_RATE * min(believed / typical, _HEAVIEST) ** 2 + least, 1.0)
    totals["typical_importance"] = typical + share * (believed - typical)
    return float(min(max(importance / typical, _LIGHTEST), _HEAVIEST))


def first_goal(totals: Any, target: float) -> float:
    """One of the first targets as a standard score. They choose the frame in which all later ones are measured."""
    own, target = totals["target"], min(max(target, -LARGEST), LARGEST)
    observe(own, target)
    return float(min(max((target - own["centre"]) / own["scale"], -ORDINARY), ORDINARY)) if own["scale"] else 0.0


def has_frame(totals: Any) -> bool:
    """Whether the first targets have fixed the centre and the scale."""
    return bool(totals["target"]["count"] >= SETTLED)


def surprise(totals: Any, target: float, score: float, weight: float) -> float:
    """The error of a score, in the target's units. A large one lengthens the run of surprises that have its sign."""
    own, run = totals["target"], totals["surprises"]
    error: float = min(max(target, -LARGEST), LARGEST) - (own["centre"] + own["scale"] * score)
    if is_new_level(totals) or (run > 0) != (error > 0):
        run = 0.0
    totals["surprises"] = run + math.copysign(weight, error) if abs(error) > ORDINARY * own["deviation"] else 0.0
    if is_new_level(totals):
        own["mean"] += error
        totals["experience"] = 0.0  # The blend soon forgets the losses of this run.
    return error


def is_shifting(totals: Any) -> bool:
    """Whether the level may be changing. Only intercepts and presences learn then, as they can unlearn it as easily."""
    return bool(abs(totals["surprises"]) > 1)


def is_new_level(totals: Any) -> bool:
    """The intercepts then take the whole error."""
    return bool(abs(totals["surprises"]) >= _NEW_LEVEL)


def later_goal(totals: Any, target: float, score: float, believed: float, usual_reach: float, weight: float) -> float:
    """The score plus the believed part of its error. The target's moments take in what is usually believed."""
    own = totals["target"]
    update(own, min(max(target, own["mean"] - usual_reach), own["mean"] + usual_reach), weight, MEMORY)
    if not own["scale"]:  # The first targets were all the same.
        own["scale"] = abs(believed)
    return float(min(max(score + believed / own["scale"], -_FARTHEST_GOAL), _FARTHEST_GOAL)) if own["scale"] else 0.0
