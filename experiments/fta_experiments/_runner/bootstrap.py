"""Percentile bootstrap intervals over seeds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2000
# A diverged run counts as a huge error, since inf would turn differences and quantiles into NaN.
HUGE = 1e100


def bounded(samples: ArrayLike) -> Any:
    return np.clip(np.asarray(samples, dtype=np.float64), -HUGE, HUGE)


def resampled_means(samples: ArrayLike, stream: int = 0) -> Any:
    """Means over the first axis, one for each resample. Different streams are independent."""
    values = bounded(samples)
    count = len(values)
    return np.random.default_rng(stream).multinomial(count, np.full(count, 1 / count), _RESAMPLES) @ values / count


def interval(resampled: Any) -> Any:
    """The low and the high end of the central 95%."""
    return np.quantile(resampled, [0.025, 0.975], axis=0)
