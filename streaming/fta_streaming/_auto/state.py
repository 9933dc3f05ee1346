"""All that a learner has learned, as arrays of records.

The constants here and in the neighbouring modules were chosen on the tuning half of `fta-reproduce streaming`.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import fta
from fta_streaming._inputs import Floats, Indices
from fta_streaming._moments import MOMENTS

Records: TypeAlias = NDArray[Any]

# A standard score is tiled from -BOUND to BOUND. So is each of the HIDDEN projections.
BOUND, TILES, HIDDEN = 4.0, 16, 32
TILING = fta.Tiling(-BOUND, BOUND, TILES, ramp="continuous")

# The features are each head's intercept, the hidden units' tiles, and then those of each slot.
LINEAR_INTERCEPT, TILE_INTERCEPT, FIRST_HIDDEN = range(3)
FIRST_SLOT = FIRST_HIDDEN + HIDDEN * TILES
# A slot is one range of one input (see ranges.py). It has two terms: an indicator, which is 1 if the example has a
# value in that range, and that value's standard score. Each head has both, and the tile head has the score's tiles.
INDICATOR, SCORE = range(2)
LINEAR_TERMS, TILE_TERMS, OWN_TILES = 0, 2, 4
INDICATORS = LINEAR_TERMS + INDICATOR, TILE_TERMS + INDICATOR
PER_SLOT = OWN_TILES + TILES

EXPERTS = 4  # The linear head's weights and their averages, then the tile head's.

RANGE = np.dtype(
    [
        *MOMENTS.descr,
        ("centre", float),  # A value's standard score is (value - centre) / scale.
        ("scale", float),  # It is 0 for a single value, such as a category's.
        ("share", float),  # What its weights' first rates are multiplied by.
        ("last_seen", float),
        ("excess_slope", float),  # Its weight in excess.py.
        ("next", np.int64),  # The slot of the same input's next range, or -1.
        ("room", np.int64),  # In an input's first range, how many more it may have.
    ],
    align=True,
)
PROJECTION = np.dtype([("direction", float, HIDDEN), ("squares", float, HIDDEN)], align=True)
WEIGHT = np.dtype(
    [(name, float) for name in ("value", "rate", "memory", "normalizer", "average", "visits")], align=True
)
EXCESS = np.dtype(
    [(name, float) for name in ("mean", "weight", "mean_effect", "largest", "withheld", "pending")], align=True
)
TOTALS = np.dtype(
    [
        ("classifies", np.int64),
        ("outputs", np.int64),
        ("slots", np.int64),
        ("steps", float),
        ("experience", float),  # The steps, with a light example counted as a part of one.
        ("typical_importance", float),
        ("heaviest_importance", float),
        ("losses", float, EXPERTS),
        # A classifier's.
        ("sharpness", float),  # The softmax's inverse temperature.
        # A regressor's.
        ("target", RANGE),
        ("outlier_run", float),  # How many errors in a row were outliers of one sign, with that sign.
        ("excess", EXCESS),
    ],
    align=True,
)
_FIRST_SHARPNESS = 5.0


class State(NamedTuple):
    """The arrays may have room for more slots and outputs than `totals` says are in use.

    Attributes
    ----------
    ranges : (slots,) of RANGE
    projections : (slots, 2) of PROJECTION
        Each term's weight in each hidden unit, and a decaying sum of that weight's squared gradients.
    weights : (outputs, features) of WEIGHT
        Each weight, the fields of its `fta.TunedRates`, its running average, and the steps that have had it.
    thresholds : (features,)
        The largest error of a regressor that each feature learns from, as in Huber's loss.
    biases : (outputs,)
        Each class's bias in the softmax.
    totals : (1,) of TOTALS
    """

    ranges: Records
    projections: Records
    weights: Records
    thresholds: Floats
    biases: Floats
    totals: Records


def first_feature(slots: Any) -> Any:
    return FIRST_SLOT + PER_SLOT * slots


def is_indicator(feature: Any) -> Any:
    """Whether it is a slot's indicator, or an intercept."""
    place = (feature - FIRST_SLOT) % PER_SLOT
    return (feature < FIRST_HIDDEN) | (feature >= FIRST_SLOT) & ((place == INDICATORS[0]) | (place == INDICATORS[1]))


def features_of(slots: Any) -> Indices:
    """With one more axis than `slots`."""
    features: Indices = np.add.outer(first_feature(slots), np.arange(PER_SLOT))
    return features


def blank(classifies: bool, slots: int = 0, outputs: int = 0) -> State:
    totals, features = np.zeros(1, TOTALS), first_feature(slots)
    totals["classifies"], totals["slots"], totals["outputs"] = classifies, slots, outputs
    totals["sharpness"] = _FIRST_SHARPNESS
    ranges, projections = np.zeros(slots, RANGE), np.zeros((slots, 2), PROJECTION)
    weights = np.zeros((outputs, features), WEIGHT)
    return State(ranges, projections, weights, np.zeros(features), np.zeros(outputs), totals)


def in_use(state: State) -> State:
    """Views without the spare room."""
    ranges, projections, weights, thresholds, biases, totals = state
    slots, outputs = totals["slots"].item(), totals["outputs"].item()
    end = first_feature(slots)
    return State(
        ranges[:slots], projections[:slots], weights[:outputs, :end], thresholds[:end], biases[:outputs], totals
    )
