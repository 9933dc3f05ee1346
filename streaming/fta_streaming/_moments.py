"""A running mean and standard deviation that stray wild values cannot spoil.

These are plain functions of numbers, which Numba can compile as they stand. `own` is a record with the fields of
`MOMENTS`, and is changed in place.
"""

import math
import sys
from typing import Any

import numpy as np

SETTLED = 32  # Values. With fewer, there is no telling which of them is wild.
ORDINARY = 4.0  # Standard deviations.
_WILD, _WILD_AT_FIRST = 30.0, 5.0  # Standard deviations; and widths of the other first values' range.
_MOST_WILD_AT_FIRST = 4  # At each end. Several must be as far out as `_WILD` widths, or a long tail would be cut.
INPUT_REACH_KEPT = (
    0.9  # At each value. An input's wild values are believed only if over a tenth of its values are such.
)
_LARGEST = sys.float_info.max

MOMENTS = np.dtype(
    [
        ("count", float),
        ("mean", float),
        ("deviation", float),
        ("reach", float),  # Earlier wild values have made those within this distance of the mean believable.
        ("first", float, SETTLED),
    ],
    align=True,
)


def update(own: Any, value: float, weight: float, memory: float) -> None:
    """Welford's update, on the deviation itself: a variance would overflow past 1e154, and vanish below 1e-162."""
    own["count"] = count = min(own["count"] + weight, memory)
    share, distance = weight / count, value - own["mean"]
    own["mean"] += share * distance
    own["deviation"] = math.sqrt(1 - share) * math.hypot(own["deviation"], math.sqrt(share) * distance)


def ranked(values: Any, rank: int) -> float:
    """`sorted(values)[rank]`, without a new array."""
    found = math.inf
    for value in values:
        if value < found:
            at_most = 0
            for other in values:
                at_most += other <= value
            found = value if at_most > rank else found
    return found


def review(own: Any) -> bool:
    """If the few lowest or highest of the first values are wild, count them as their neighbours. True if they were."""
    first = own["first"]
    for few in range(_MOST_WILD_AT_FIRST, 0, -1):
        low, high = ranked(first, few), ranked(first, SETTLED - 1 - few)
        gap = max(low - ranked(first, few - 1), ranked(first, SETTLED - few) - high)
        if 0 < (_WILD_AT_FIRST if few == 1 else _WILD) * (high - low) < gap:
            own["count"] = own["mean"] = own["deviation"] = 0.0
            for value in first:
                update(own, min(max(value, low), high), 1.0, math.inf)
            return True
    return False


def include(own: Any, value: float, memory: float, reach_kept: float) -> tuple[float, bool]:
    """Take in a value. It returns what the value counts as, and whether a wild one was found among the first values.

    A wild value counts as an ordinary extreme, and widens the reach. So a stray value does little, while a new level,
    or a rare kind of value that keeps coming, is soon believed. With `reach_kept` below 1 the reach fades, so that
    strays do not add up.
    """
    count, mean = own["count"], own["mean"]
    if count < SETTLED:
        own["first"][int(count)] = value
        update(own, value, 1.0, memory)
        spoiled = count + 1 == SETTLED and review(own)
        return (own["mean"] if spoiled else value), spoiled
    spread = own["deviation"] if own["deviation"] else abs(mean)
    own["reach"] *= reach_kept
    reach = max(own["reach"], _WILD * spread)
    if 0 < reach < abs(value - mean):
        own["reach"], value = min(4 * reach, _LARGEST), mean + math.copysign(ORDINARY * spread, value - mean)
    update(own, value, 1.0, memory)
    return value, False


def weighted_mean(total: float, mean: float, value: float, weight: float) -> tuple[float, float]:
    """The total weight and the mean, after one more value."""
    total = min(total + weight, _LARGEST)
    return total, mean + (value - mean) * (weight / total)
