"""From an observation to its active tiles: name the inputs, standardize them, project them, tile them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import fta
from fta_streaming._inputs import Floats, Key, Observation, check_no_overflow, read_key, read_observation
from fta_streaming._running import including, standardized

_INTERCEPT = fta.Sparse(np.zeros(1, np.intp), np.ones(1))


def with_room(array: Floats, rows: int) -> Floats:
    """The array, padded with zeros to at least this many rows. Doubling keeps the copies rare."""
    if len(array) >= rows:
        return array
    larger = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]))
    larger[: len(array)] = array
    return larger


def _key_order(key: Key) -> tuple[int, Any]:
    return (0, key) if isinstance(key, int) else (1, repr(key))


class Features:
    """Feature 0 is the constant 1. Then come each unit's tiles, a unit being an input or a projection of them all.

    An input gets the next slot when it is first learned from: its row of `moments` and of `directions`.
    """

    def __init__(self, tilings: tuple[fta.Tiling, ...], projections: int, standardize: bool, seed: int) -> None:
        self._tilings, self.projections, self.standardize, self.seed = tilings, projections, standardize, seed
        self._tiles = sum(tiling.tiles for tiling in tilings)
        per_unit = [len(tiling.width) for tiling in tilings if isinstance(tiling.width, tuple)]
        self._fixed_inputs = per_unit[0] if per_unit and not projections else None
        for tiling in tilings:
            tiling.out_features(projections or self._fixed_inputs or 0)  # Refuses bounds for another number of units.
        self._low = np.min(np.broadcast_arrays(*[tiling.low for tiling in tilings]), axis=0)
        self._high = np.max(np.broadcast_arrays(*[tiling.high for tiling in tilings]), axis=0)
        self.slots: dict[Key, int] = {}
        self._named = 0  # Inputs whose key is not their slot, so that no sequence can stand for them.
        self.moments: Floats = np.zeros((0, 3))
        self.directions: Floats = np.zeros((0, projections))

    @property
    def size(self) -> int:
        return 1 + (self.projections or len(self.slots)) * self._tiles

    def add(self, keys: list[Key]) -> None:
        self.moments = with_room(self.moments, len(self.slots) + len(keys))
        self.directions = with_room(self.directions, len(self.moments))
        for slot, key in enumerate(keys, len(self.slots)):
            if self.projections:
                self.directions[slot] = np.random.default_rng([self.seed, slot]).normal(size=self.projections)
            self.slots[key] = slot
            self._named += key != slot

    def _read(self, name: str, x: Observation) -> tuple[list[Any] | None, Floats]:
        keys, values = read_observation(name, x)
        if keys is None:
            if self._named:
                raise TypeError(f"{name} is a sequence, but the learner's features have names. Pass a dict.")
            if (known := self._fixed_inputs or len(self.slots)) not in (0, len(values)):
                raise ValueError(f"{name} has {len(values)} values, but the learner has {known} features.")
        elif self._fixed_inputs:
            raise TypeError(f"{name} is a dict, but the tiling has bounds for each unit in order. Pass a sequence.")
        return keys, values

    def _place(self, keys: list[Any] | None, values: Floats) -> tuple[Any, Floats]:
        """The known inputs' slots and values. The slots rise, so that a dict's order changes no sum's bits."""
        if keys is None:
            return np.arange(len(self.slots)), values[: len(self.slots)]
        found = [self.slots.get(key, -1) for key in keys]
        slots = np.array(found, np.intp)
        order = slots.argsort()[found.count(-1) :]
        return slots[order], values[order]

    def _encode(self, name: str, slots: Any, z: Floats) -> fta.Sparse:
        if not len(slots):
            return _INTERCEPT
        if self.standardize:
            z = standardized(self.moments[slots], z)
        if self.projections:
            z = z @ self.directions[slots] / math.sqrt(len(self.slots))
            check_no_overflow(z, f"{name} is too large to project.")
        indices, values = fta.active_tiles(np.minimum(np.maximum(z, self._low), self._high), self._tilings)
        if not self.projections and len(slots) < len(self.slots):
            units, tiles = np.divmod(indices, self._tiles)
            indices = slots[units] * self._tiles + tiles
        return fta.Sparse(
            np.concatenate([_INTERCEPT.indices, indices + 1]), np.concatenate([_INTERCEPT.values, values])
        )

    @np.errstate(all="ignore")
    def of(self, x: Observation, name: str = "x") -> fta.Sparse:
        """The features of `x`, leaving out inputs that were never learned from."""
        return self._encode(name, *self._place(*self._read(name, x)))

    @contextmanager
    def learning(self, x: Observation) -> Iterator[fta.Sparse]:
        """Take in the keys and values of `x`, and give its features. An error in the block undoes that."""
        keys, values = self._read("x", x)
        known, named = len(self.slots), self._named
        unseen = range(known, len(values)) if keys is None else [key for key in keys if key not in self.slots]
        if unseen:
            self.add(sorted(map(read_key, unseen), key=_key_order))
        slots, values = self._place(keys, values)
        before = self.moments[slots]
        try:
            with np.errstate(all="ignore"):
                if self.standardize:
                    self.moments[slots] = after = including(before, values)
                    check_no_overflow(after, "x is too far from the earlier examples for float64.")
                yield self._encode("x", slots, values)
        except BaseException:
            self.moments[slots], self._named = before, named
            while len(self.slots) > known:
                self.slots.popitem()
            raise
