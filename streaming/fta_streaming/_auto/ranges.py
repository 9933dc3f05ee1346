"""From an input's value to a standard score that keeps its meaning.

An input's values fall into a few ranges, or clusters, each with a slot and so with weights of its own. Most inputs have
one. A value far from all of them starts another. So an outlier, a count of 2 after many of 1, or a machine's second
state disturbs nothing that is known, and a state that comes back finds its weights as it left them.

A range standardizes its values with a centre and a scale. During its warm-up these are its running mean and deviation.
Then they stay fixed, until the moments drift away from them. growth.py then rescales the range and refits its weights.

Numba can compile these functions as they stand. Those that answer yes or no also take arrays of records.
"""

import math
from typing import Any

from fta_streaming._auto.state import BOUND, Records
from fta_streaming._moments import WARM_UP, include

MOST_RANGES = 4
MAX_SCORE = 6.0  # A standard score is cut off here.
WINDOW = 1000.0  # The examples that the moments mostly depend on.
LARGEST = 1e300  # No difference of two values overflows.
_FAR = 12.0  # Scales from the centre.
_WIDER, _NARROWER, _SHIFTED = 1.5, 0.25, 0.75  # In scales: when `has_drifted` holds.


def is_far(own: Any, value: Any) -> Any:
    return (own["count"] >= WARM_UP) & (abs(value - own["centre"]) > _FAR * own["scale"])


def is_too_wide(own: Any) -> Any:
    return own["deviation"] < _NARROWER * own["scale"]


def has_drifted(own: Any) -> Any:
    scale = own["scale"]
    return (
        (own["deviation"] > _WIDER * scale) | is_too_wide(own) | (abs(own["mean"] - own["centre"]) > _SHIFTED * scale)
    )


def means_absent(own: Any, value: Any) -> Any:
    """For an input that has had just one other value, as a word's count may, 0 means that it is absent."""
    return (value == 0) & (own["scale"] == 0) & is_far(own, value)


def indicator_decays(own: Any) -> Any:
    """Whether the rates of a range's indicator decay, as they do in its warm-up.

    In a first range that varies, the indicator mostly repeats the intercept. In a later one, its rate starts very high.
    """
    return (own["count"] < WARM_UP) & ((own["scale"] > 0) | (own["room"] == 0))


def place(ranges: Records, slot: int, value: float) -> int:
    """The slot that takes a value, among the ranges of the input whose first slot is given.

    In order of preference: the narrowest range whose tiles cover the value, the narrowest that it is not far from, one
    in its warm-up, and the nearest. But a 0 that means absent joins no range that is warming up on other values.
    """
    best, best_rank = slot, (math.inf, math.inf)
    absent = means_absent(ranges[slot], value)
    while slot >= 0:
        own = ranges[slot]
        distance = abs(value - own["centre"])
        if own["count"] < WARM_UP:
            rank = (4.0 if absent and distance else 2.0), 0.0
        elif is_far(own, value):
            rank = 3.0, distance
        else:
            rank = (0.0 if distance <= BOUND * own["scale"] else 1.0), own["scale"]
        if rank < best_rank:
            best, best_rank = slot, rank
        slot = own["next"]
    return best


def observe(own: Any, value: float) -> None:
    warming_up = own["count"] < WARM_UP
    include(own, value, WINDOW, False)
    if warming_up:
        own["centre"], own["scale"] = own["mean"], own["deviation"]
