"""A mean and a standard deviation that follow drift, and that one wild value cannot spoil.

These are plain functions of numbers, which Numba can compile as they stand. `own` is an array that starts with the
six moments.
"""

import math

from fta_streaming._inputs import Floats

COUNT, MEAN, DEVIATION, REACH, HELD, FAR_IN_A_ROW, MOMENTS = range(7)

_MEMORY = 1000.0  # Examples.
_LEAST_REACH = 4.0  # Standard deviations.
_REACH_FADES = 1 - 1 / 2000
_NEW_LEVEL = 30  # After this many values in a row beyond the least reach, the old moments only mislead.
_LARGEST = 1e300  # No difference of two values overflows.


def standard_score(own: Floats, value: float, most: float) -> float:
    """Deviations from the mean, up to `most`. An input that has never varied, such as a category, is 1 unless 0."""
    if own[DEVIATION] == 0:
        return 1.0 if value else 0.0
    return float(min(max((value - own[MEAN]) / own[DEVIATION], -most), most))


def reach(own: Floats) -> float:
    """How far from the mean a value is believed. One that is farther counts as that far, and doubles the reach.

    So a stray value does little, while a new level, or a rare kind of value that keeps coming, is soon believed.
    """
    return float(max(own[REACH], _LEAST_REACH * own[DEVIATION]))


def include(own: Floats, value: float, weight: float) -> None:
    """Take in a value whose weight is at most 1."""
    value = min(max(value, -_LARGEST), _LARGEST)
    far = 0 < _LEAST_REACH * own[DEVIATION] < abs(value - own[MEAN])
    own[FAR_IN_A_ROW] = own[FAR_IN_A_ROW] + weight if far else 0.0
    if own[COUNT] == 0 or own[FAR_IN_A_ROW] >= _NEW_LEVEL:
        own[COUNT], own[MEAN], own[HELD], own[DEVIATION], own[REACH] = weight, value, value, 0.0, 0.0
        return
    if own[DEVIATION] == 0 and value != own[MEAN]:
        # There is no scale yet to judge by. The first value that differs is held, and of two the nearer is believed.
        if own[HELD] == own[MEAN]:
            own[HELD] = value
            return
        if own[COUNT] <= 1:  # The very first value may be the wild one, so start from the median of the three.
            low, high = min(own[MEAN], own[HELD]), max(own[MEAN], own[HELD])
            own[MEAN], own[HELD], value = min(max(value, low), high), max(value, high), min(value, low)
        if abs(own[HELD] - own[MEAN]) < abs(value - own[MEAN]):
            value, own[HELD] = own[HELD], value
    distance, limit = value - own[MEAN], reach(own)
    if 0 < limit < abs(distance):
        distance, own[REACH] = math.copysign(limit, distance), 2 * limit
    else:
        own[REACH] = limit * _REACH_FADES
    own[COUNT] = min(own[COUNT] + weight, _MEMORY)
    share = weight / own[COUNT]
    own[MEAN] += share * distance
    # Welford's update, on the deviation itself: a variance would overflow past 1e154, and vanish below 1e-162.
    own[DEVIATION] = math.sqrt(1 - share) * math.hypot(own[DEVIATION], math.sqrt(share) * distance)
