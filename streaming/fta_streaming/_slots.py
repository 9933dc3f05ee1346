"""Where a learner keeps each input: a slot, which is the input's row in each of its arrays."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fta_streaming._inputs import Indices, Key, Keys
from fta_streaming._journal import Journal

_MARK = "\N{BYTE ORDER MARK}"


def with_room(array: NDArray[Any], size: int, axis: int = 0) -> NDArray[Any]:
    """The array, padded with zeros to at least this size along an axis. Spare room keeps the copies rare."""
    shape, had = list(array.shape), array.shape[axis]
    if had >= size:
        return array
    shape[axis] = max(size, had + had // 4)
    larger = np.zeros(shape, array.dtype)
    content = array.view(np.uint8)  # Bytes are copied many times faster than records.
    larger.view(np.uint8)[tuple(map(slice, content.shape))] = content
    return larger


class Places(NamedTuple):
    """Where an example's keys belong. The slots rise, so that a dict's order changes no sum's bits."""

    keys: Keys
    slots: Indices
    known: Indices
    """For each of the slots, its key's place among the keys."""
    unknown: Indices
    """The places of the keys that have no slot."""


class Slots(dict[Key, int]):
    """Each key's slot."""

    _last: Places | None = None

    def add(self, journal: Journal, keys: list[Key], first: int) -> None:
        journal.set(vars(self), "_last", None)
        for slot, key in enumerate(keys, first):
            journal.set(self, key, slot)

    @cached_property
    def _has_marks(self) -> bool:
        """A learner from an older file may know a name by its mark."""
        names = (key[0] if isinstance(key, tuple) and key else key for key in self)
        return any(isinstance(name, str) and name.startswith(_MARK) for name in names)

    def without_mark(self, keys: Keys) -> Keys:
        """A spreadsheet's CSV file leaves a byte order mark in front of its first column's name, and of its quotes."""
        if keys and type(keys[0]) is str and _MARK in keys[0] and not self._has_marks:
            return keys[0].removeprefix(_MARK).strip('"'), *keys[1:]
        return keys

    def places(self, keys: Keys) -> Places:
        last = self._last  # Most examples have the keys of the one before.
        if last is None or last.keys != keys:
            found = [self.get(key, -1) for key in keys]
            slots, missing = np.array(found, np.intp), found.count(-1)
            order = slots.argsort()
            last = self._last = Places(keys, slots[order[missing:]], order[missing:], order[:missing])
        return last
