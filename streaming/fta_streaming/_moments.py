"""A running mean and standard deviation that outliers cannot spoil.

These are plain functions of numbers, which Numba can compile as they stand. `own` is a record with the fields of
`MOMENTS`, and is changed in place.
"""

import math
import sys
from typing import Any

import numpy as np

WARM_UP = 32  # Values. With fewer, there is no telling which of them is an outlier.
ORDINARY = 4.0  # Standard deviations. An outlier counts as this many.
STRAY = 10.0  # A target is a stray if it is this many times as far out as any before it.
_OUTLIER, _EARLY_OUTLIER = 30.0, 5.0  # Standard deviations; and widths of the range of the warm-up's other values.
_MOST_EARLY_OUTLIERS = 4  # At each end. Several must be as far out as `_OUTLIER` widths, or a long tail would be cut.
_INPUT_LIMIT_KEPT = 0.9  # At each value. So an input's outliers count only if over a tenth of its values are such.
_LARGEST = sys.float_info.max

MOMENTS = np.dtype(
    [
        ("count", float),
        ("mean", float),
        ("deviation", float),
        ("reach", float),  # Because of earlier values, one within this distance of the mean is no outlier.
        ("first", float, WARM_UP),
    ],
    align=True,
)


def update(own: Any, value: float, weight: float, window: float) -> None:
    """Welford's update, on the deviation itself: a variance would overflow past 1e154, and vanish below 1e-162."""
    own["count"] = count = min(own["count"] + weight, window)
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


def winsorize_first(own: Any) -> bool:
    """If the few lowest or highest of the first values are outliers, count them as their neighbours. True if so."""
    first = own["first"]
    for few in range(_MOST_EARLY_OUTLIERS, 0, -1):
        low, high = ranked(first, few), ranked(first, WARM_UP - 1 - few)
        gap = max(low - ranked(first, few - 1), ranked(first, WARM_UP - few) - high)
        if 0 < (_EARLY_OUTLIER if few == 1 else _OUTLIER) * (high - low) < gap:
            own["count"] = own["mean"] = own["deviation"] = 0.0
            for value in first:
                update(own, min(max(value, low), high), 1.0, math.inf)
            return True
    return False


def include(own: Any, value: float, window: float, is_target: bool) -> tuple[float, bool]:
    """Take in a value. It returns what the value counts as, and whether the warm-up has just proved to hold an outlier.

    An outlier is clipped, and raises the limit for later values. A target raises it for good, and far enough that any
    other of its size counts in full: rare large targets belong in the mean. An input's limit decays again.
    """
    count, mean = own["count"], own["mean"]
    if count < WARM_UP:
        own["first"][int(count)] = value
        update(own, value, 1.0, window)
        spoiled = count + 1 == WARM_UP and winsorize_first(own)
        return (own["mean"] if spoiled else value), spoiled
    spread, distance = own["deviation"] if own["deviation"] else abs(mean), abs(value - mean)
    kept = own["reach"] if is_target else own["reach"] * _INPUT_LIMIT_KEPT
    limit = max(kept, _OUTLIER * spread)
    if 0 < limit < distance:
        kept, value = 4 * limit, mean + math.copysign(ORDINARY * spread, value - mean)
    own["reach"] = min(max(kept, STRAY * distance) if is_target else kept, _LARGEST)
    update(own, value, 1.0, window)
    return value, False


def weighted_mean(total: float, mean: float, value: float, weight: float) -> tuple[float, float]:
    """The total weight and the mean, after one more value."""
    total = min(total + weight, _LARGEST)
    return total, mean + (value - mean) * (weight / total)
