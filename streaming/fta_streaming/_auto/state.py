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
# A slot has two terms, its presence and its standard score. Each head has both, and the tile head also has its tiles.
PRESENCE, SCORE = range(2)
LINEAR_TERMS, TILE_TERMS, OWN_TILES = 0, 2, 4
PRESENCES = LINEAR_TERMS + PRESENCE, TILE_TERMS + PRESENCE
PER_SLOT = OWN_TILES + TILES

OPINIONS = 4  # The linear head's weights and their averages, then the tile head's.
RESIDUAL_RATES = np.array([1.0, 0.3, 0.05])
CLUES = OPINIONS + len(RESIDUAL_RATES) + 1
CORRECTION_PRIOR = 0.1

RANGE = np.dtype(
    [
        *MOMENTS.descr,
        ("centre", float),  # With the scale, the frame in which a value is a standard score.
        ("scale", float),  # It is 0 for a single value, such as a category's.
        ("share", float),  # What its weights' first rates are multiplied by.
        ("last_seen", float),
        ("next", np.int64),  # The slot of the same input's next range, or -1.
        ("room", np.int64),  # In an input's first range, how many more it may have.
    ],
    align=True,
)
PROJECTION = np.dtype([("direction", float, HIDDEN), ("squares", float, HIDDEN)], align=True)
WEIGHT = np.dtype(
    [(name, float) for name in ("value", "rate", "memory", "normalizer", "average", "visits")], align=True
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
        ("losses", float, OPINIONS),
        # A classifier's.
        ("sharpness", float),
        # A regressor's.
        ("target", RANGE),
        ("surprises", float),  # Errors in a row that were large and of one sign, with that sign.
        ("residuals", float, len(RESIDUAL_RATES)),
        ("correction", float, CLUES),
        ("covariance", float, (CLUES, CLUES)),
        ("correction_losses", float, 2),  # Without the correction, and with it.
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
        Each term's weight in each hidden unit, and a fading sum of that weight's squared gradients.
    weights : (outputs, features) of WEIGHT
        Each weight, the fields of its `fta.TunedRates`, its recent average, and the steps that have had it.
    reaches : (features,)
        The largest error of a regressor that each feature believes.
    biases : (outputs,)
        Each class's bias in the softmax.
    totals : (1,) of TOTALS
    """

    ranges: Records
    projections: Records
    weights: Records
    reaches: Floats
    biases: Floats
    totals: Records


def first_feature(slots: Any) -> Any:
    return FIRST_SLOT + PER_SLOT * slots


def is_presence(feature: Any) -> Any:
    """Whether it is a slot's presence, or an intercept."""
    place = (feature - FIRST_SLOT) % PER_SLOT
    return (feature < FIRST_HIDDEN) | (feature >= FIRST_SLOT) & ((place == PRESENCES[0]) | (place == PRESENCES[1]))


def features_of(slots: Any) -> Indices:
    """With one more axis than `slots`."""
    features: Indices = np.add.outer(first_feature(slots), np.arange(PER_SLOT))
    return features


def blank(classifies: bool, slots: int = 0, outputs: int = 0) -> State:
    totals, features = np.zeros(1, TOTALS), first_feature(slots)
    totals["classifies"], totals["slots"], totals["outputs"] = classifies, slots, outputs
    totals["sharpness"], totals["covariance"] = _FIRST_SHARPNESS, CORRECTION_PRIOR * np.eye(CLUES)
    ranges, projections = np.zeros(slots, RANGE), np.zeros((slots, 2), PROJECTION)
    weights = np.zeros((outputs, features), WEIGHT)
    return State(ranges, projections, weights, np.zeros(features), np.zeros(outputs), totals)


def in_use(state: State) -> State:
    """Views without the spare room."""
    ranges, projections, weights, reaches, biases, totals = state
    slots, outputs = totals["slots"].item(), totals["outputs"].item()
    end = first_feature(slots)
    return State(ranges[:slots], projections[:slots], weights[:outputs, :end], reaches[:end], biases[:outputs], totals)
