"""How a flatten after a convolution has reordered a layer's input features.

One framework flattens (channels, positions), and the other (positions, channels). Matching the features one by one
would go wrong for any that the example leaves at zero. So whole blocks are fitted, each with one such rule.
"""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

import numpy as np

_PROBES = 8


class Unclear(Exception):
    """The example fits more than one order."""


def _origin(place: Any, start: Any, sides: tuple[Any, Any], tiles: int) -> Any:
    """Where a feature is in a block of shape (first, second, tiles), given its place in (second, first, tiles)."""
    first, second = sides
    unit, tile = np.divmod(place - start, tiles)
    return start + (unit % first * second + unit // first) * tiles + tile


def reordering(
    ours: Any, theirs: Any, channels: Collection[int], tiles: Collection[int], share: float
) -> tuple[int, ...] | None:
    """For each column of `theirs`, the column of `ours` that it is. None if they agree, or if no flatten explains it.

    `channels` are the numbers of channels that a block might have, and `tiles` those by which FTA may have widened it.
    """
    mix = np.random.default_rng(0).uniform(1, 2, len(ours))
    a, b = (mix @ np.nan_to_num(each.astype(float), posinf=0, neginf=0) for each in (ours, theirs))
    if len(a) > 1 and np.ptp(a) == 0 == np.ptp(b):
        raise Unclear
    floor = np.median(np.abs(a[a != 0])) if a.any() else 0

    def fits(origins: Any, places: Any) -> Any:
        return np.abs(a[origins] - b[places]) <= share * (np.abs(b[places]) + floor)

    def blocks(done: int, wrong: Any) -> Iterator[tuple[int, ...]]:
        """Each (start, *origins) that covers the first wrong feature."""
        for count, widening in product(channels, {1, *tiles}):
            step = count * widening
            start, size = np.ogrid[done : wrong[0] + 1, 2 : (len(a) - done) // step + 1]
            start, size = (np.broadcast_to(each, (start.size, size.size)) for each in (start, size))
            inside = (wrong[0] < start + size * step) & (start + size * step <= len(a))
            for swapped in (False, True):
                starts, sizes = start[inside], size[inside]
                for place in wrong[:_PROBES]:  # A quick test on single features leaves few blocks to test in full.
                    covered = place < starts + sizes * step
                    origins = _origin(place, starts, (sizes, count) if swapped else (count, sizes), widening)
                    keep = ~covered | fits(np.where(covered, origins, 0), place)
                    starts, sizes = starts[keep], sizes[keep]
                for begin, positions in zip(starts, sizes, strict=True):
                    places = np.arange(begin, begin + positions * step)
                    origins = _origin(places, begin, (positions, count) if swapped else (count, positions), widening)
                    if fits(origins, places).all():
                        yield int(begin), *origins.tolist()

    order, done = np.arange(len(a)), 0
    while len(wrong := np.flatnonzero(~fits(order, np.arange(len(a))))):
        found = set(blocks(done, wrong))
        if len(found) > 1:
            raise Unclear
        if not found:
            return None
        start, *origins = found.pop()
        done = start + len(origins)
        order[start:done] = origins
    return tuple(order.tolist()) if done else None
