"""Running statistics, which put data of any units on the tiles."""

import math
import sys
from typing import NamedTuple

import numpy as np

from fta_streaming._inputs import Floats


class Mean(NamedTuple):
    """A weighted mean. Pickles of release 0.1.0 name this class."""

    weight: float = 0.0
    value: float = 0.0

    def including(self, value: float, weight: float) -> "Mean":
        total = min(self.weight + weight, sys.float_info.max)
        mean = self.value + (value - self.value) * (weight / total)
        if not math.isfinite(mean):
            raise OverflowError(f"y={value} is too far from the earlier targets for float64. The learner is unchanged.")
        return Mean(total, mean)


def including(moments: Floats, values: Floats) -> Floats:
    """Each feature's row of count, mean and standard deviation, after one more value."""
    before, mean, deviation = moments.T
    count = before + 1
    shift = (values - mean) / count
    # Welford's update, on the deviation itself: a variance would overflow past 1e154, and vanish below 1e-162.
    return np.array([count, mean + shift, np.hypot(deviation * np.sqrt(before / count), shift * np.sqrt(before))]).T


def standardized(moments: Floats, values: Floats) -> Floats:
    """Standard deviations from the mean, or 0 for a feature that has not varied yet."""
    deviation = moments[:, 2]
    scores: Floats = np.divide(values - moments[:, 1], deviation, out=np.zeros(len(values)), where=deviation > 0)
    return scores
