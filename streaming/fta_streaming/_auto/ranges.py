"""From an input's value to a standard score that keeps its meaning.

An input has a few ranges, each with a slot and so with weights of its own. Most have one. A value far from all of them
starts another, so a stray value, a count of 2 after many of 1, or a machine's second state disturbs nothing that is
known, and a state that comes back finds its weights as it left them.

A range measures its values in a frame: a centre and a scale. While the range is young, the frame follows its moments.
Then it stands still. Once the moments have left it behind, growth.py moves it, and the weights with it.

Numba can compile these functions as they stand. Those that answer yes or no also take arrays of records.
"""

import math
from typing import Any

from fta_streaming._auto.state import BOUND, Records
from fta_streaming._moments import INPUT_REACH_KEPT, SETTLED, include

MOST_RANGES = 4
FARTHEST = 6.0  # A standard score is cut off here.
MEMORY = 1000.0  # Examples.
LARGEST = 1e300  # No difference of two values overflows.
_FAR = 12.0  # Scales from the centre.
_WIDER, _NARROWER, _SHIFTED = 1.5, 0.25, 0.75  # In scales: when `has_moved` holds.


def is_far(own: Any, value: Any) -> Any:
    return (own["count"] >= SETTLED) & (abs(value - own["centre"]) > _FAR * own["scale"])


def is_too_wide(own: Any) -> Any:
    return own["deviation"] < _NARROWER * own["scale"]


def has_moved(own: Any) -> Any:
    scale = own["scale"]
    return (
        (own["deviation"] > _WIDER * scale) | is_too_wide(own) | (abs(own["mean"] - own["centre"]) > _SHIFTED * scale)
    )


def means_absent(own: Any, value: Any) -> Any:
    """A 0, where only one other value is known, is a count of none."""
    return (value == 0) & (own["scale"] == 0) & is_far(own, value)


def is_settling(own: Any) -> Any:
    """Whether the rates of a range's presence fall, as they do while it is young.

    In a first range that varies, the presence mostly repeats the intercept. In a later one, it starts very high.
    """
    return (own["count"] < SETTLED) & ((own["scale"] > 0) | (own["room"] == 0))


def place(ranges: Records, slot: int, value: float) -> int:
    """The slot that takes a value, among the ranges of the input whose first slot is given. The lowest rank wins."""
    best, best_rank = slot, (math.inf, math.inf)
    counts_none = means_absent(ranges[slot], value)
    while slot >= 0:
        own = ranges[slot]
        distance = abs(value - own["centre"])
        if own["count"] < SETTLED:  # A young range takes whatever is far from the others, but for a count of none.
            rank = (4.0 if counts_none and distance else 2.0), 0.0
        elif is_far(own, value):
            rank = 3.0, distance
        else:  # The narrowest, and if possible one whose tiles cover the value.
            rank = (0.0 if distance <= BOUND * own["scale"] else 1.0), own["scale"]
        if rank < best_rank:
            best, best_rank = slot, rank
        slot = own["next"]
    return best


def observe(own: Any, value: float) -> None:
    young = own["count"] < SETTLED
    include(own, value, MEMORY, INPUT_REACH_KEPT)
    if young:
        own["centre"], own["scale"] = own["mean"], own["deviation"]
