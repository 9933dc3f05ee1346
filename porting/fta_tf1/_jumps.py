"""Where the authors' float32 arithmetic puts each of FTA's jumps.

Their class rounds `left - z` and `z - width - left`, and compares each with 0 and with eta. Rounding is monotone, so
every comparison changes its answer at one float32, a few ulps from the exact breakpoint. That matters after `relu` or
`clip`, which put many inputs exactly on a breakpoint. Those float32s are found here once, and the core does the rest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fta
from fta._tiles import MovedTiling

_LARGEST_PLACE = int(np.finfo(np.float32).max.view(np.int32))


def with_their_jumps(tiling: fta.Tiling, eta: float | None) -> MovedTiling:
    """`eta` is as the authors' class holds it. With None it is their rounded width, as for each of several tilings."""
    low, high = (np.reshape(bound, (-1, 1)) for bound in (tiling.low, tiling.high))
    edges = (np.arange(tiling.tiles + 1) * ((high - low) / tiling.tiles) + low).astype(np.float32)
    left, width = edges[:, :-1], edges[:, 1:2] - edges[:, :1]
    reach = width if eta is None else np.float32(eta)
    thresholds = [
        _least(lambda z: left - z <= reach),
        left,
        _least(lambda z: z - width - left > 0),
        _least(lambda z: z - width - left > reach),
    ]
    return MovedTiling(tiling.low, tiling.high, tiling.tiles, tiling.eta, thresholds=np.stack(thresholds, axis=1))


def _least(has_passed: Callable[[NDArray[np.float32]], NDArray[np.bool_]]) -> NDArray[np.float32]:
    """The least float32 for which each test holds, by bisection over the places of all float32s in their order."""
    last_failed: Any = np.array([-_LARGEST_PLACE])
    with np.errstate(over="ignore", under="ignore"):
        for bit in reversed(range(32)):
            tried = np.minimum(last_failed + 2**bit, _LARGEST_PLACE)
            last_failed = np.where(has_passed(_float_at(tried)), last_failed, tried)
    return _float_at(last_failed + 1)


def _float_at(place: NDArray[np.int64]) -> NDArray[np.float32]:
    """0 is at place 0, and the bits of a positive float32 count its place."""
    size = np.abs(place).astype(np.int32).view(np.float32)
    return np.where(place < 0, -size, size)
