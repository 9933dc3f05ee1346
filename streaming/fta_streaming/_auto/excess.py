"""What a regressor adds to its prediction for the part of its errors that was clipped away, such as rare large claims.

It is their mean over the whole stream, plus a linear function of the inputs that averages 0. Their steps fall as 1/n,
as a running mean's do, since larger steps would follow each large value and forget it before the next.

Numba can compile these functions as they stand. `own` is a record of `state.EXCESS`. An example's inputs are the
`slots` of `ranges`, with the standard scores `z`.
"""

from typing import Any

from fta_streaming._auto import targets
from fta_streaming._auto.ranges import WINDOW
from fta_streaming._auto.state import Records
from fta_streaming._inputs import Floats, Indices
from fta_streaming._moments import STRAY, weighted_mean

_MAX_EFFECT = 4.0  # Of the inputs, as a multiple of the mean.
_LEVEL_SHIFT = 8  # Outliers in a row.


def effect_of_inputs(own: Any, ranges: Records, slots: Indices, z: Floats) -> float:
    effect, limit = 0.0, _MAX_EFFECT * abs(own["mean"])
    for i in range(len(z) if limit else 0):
        effect += ranges[slots[i]]["excess_slope"] * (z[i] if ranges[slots[i]]["scale"] else 1.0)
    return float(min(max(effect, -limit), limit))


def expected(own: Any, effect: float) -> float:
    return float(own["mean"] + effect - own["mean_effect"])


def _counted(own: Any, excess: float) -> float:
    """An excess far beyond all earlier ones is withheld, and counts only once another of its size has come."""
    largest = own["largest"]
    own["largest"] = max(largest, abs(excess))
    if abs(excess) > STRAY * largest:
        own["withheld"] = excess
        return 0.0
    if STRAY * abs(excess) > largest:
        excess, own["withheld"] = excess + own["withheld"], 0.0
    return excess


def learn(totals: Any, ranges: Records, slots: Indices, z: Floats, effect: float, excess: float, weight: float) -> None:
    own, run = totals["excess"], totals["outlier_run"]
    if own["mean"] and abs(excess) <= STRAY * own["largest"] and not targets.may_be_shifting(totals):
        rate = 2 * weight / (own["weight"] + WINDOW + len(z))  # At 1/n, a category's weight would lag far behind.
        change = rate * (excess - expected(own, effect))
        for i in range(len(z)):
            ranges[slots[i]]["excess_slope"] += change * (z[i] if ranges[slots[i]]["scale"] else 1.0)
    own["mean_effect"] += (effect - own["mean_effect"]) * (weight / WINDOW)
    own["weight"], own["mean"] = weighted_mean(own["weight"], own["mean"], 0.0, weight)
    # A run of outliers counts when it ends, and not at all if it proves to be a shift of level.
    if not run or (run > 0) != (own["pending"] > 0):
        own["mean"] += _counted(own, own["pending"]) / own["weight"]
        own["pending"] = 0.0
    own["pending"] = 0.0 if abs(run) >= _LEVEL_SHIFT else own["pending"] + weight * excess
