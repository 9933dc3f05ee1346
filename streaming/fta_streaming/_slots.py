"""Where a learner keeps each input: a slot, which is the input's row in each of its arrays."""

from typing import NamedTuple

import numpy as np

from fta_streaming._inputs import Floats, Indices, Key, Keys


def with_room(array: Floats, size: int, axis: int = 0) -> Floats:
    """The array, padded with zeros to at least this size along an axis. Doubling keeps the copies rare."""
    had = array.shape[axis]
    if had >= size:
        return array
    return np.pad(array, [(0, max(size - had, had) * (each == axis)) for each in range(array.ndim)])


class Places(NamedTuple):
    """Where an example's keys belong. The slots rise, so that a dict's order changes no sum's bits."""

    keys: Keys
    slots: Indices
    known: Indices
    """For each of the slots, its key's place among the keys."""
    unknown: Indices
    """The places of the keys that have no slot."""


class Slots(dict[Key, int]):
    """Each key's slot. Call `forget_places` after a change."""

    _last: Places | None = None

    def forget_places(self) -> None:
        self._last = None

    def places(self, keys: Keys) -> Places:
        last = self._last  # Most examples have the keys of the one before.
        if last is None or last.keys != keys:
            found = [self.get(key, -1) for key in keys]
            slots, missing = np.array(found, np.intp), found.count(-1)
            order = slots.argsort()
            last = self._last = Places(keys, slots[order[missing:]], order[missing:], order[:missing])
        return last
