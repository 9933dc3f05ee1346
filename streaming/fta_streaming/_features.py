"""From an observation to its active tiles: name the inputs, standardize them, project them, tile them."""

import math
from typing import Any, NamedTuple

import numpy as np

import fta
from fta._plumbing.arguments import read_count
from fta_streaming._inputs import (
    Floats,
    Key,
    Keys,
    Observation,
    check_no_overflow,
    is_pandas,
    key_order,
    read_key,
    read_numbers,
    split,
)
from fta_streaming._journal import Journal
from fta_streaming._moments import MOMENTS, include
from fta_streaming._slots import Slots, with_room

TILING = fta.Tiling(-4, 4, 32, ramp="continuous")
_MOST_WEIGHTS = 10**8  # Of the projections' tiles. They take 800 MB.
_INTERCEPT = fta.Sparse(np.zeros(1, np.intp), np.ones(1))


def read_tilings(tiling: Any) -> tuple[fta.Tiling, ...]:
    # None stands for the default because River accepts only plain values in a signature.
    tilings = (TILING,) if tiling is None else tiling if isinstance(tiling, tuple) else (tiling,)
    if not tilings or not all(isinstance(each, fta.Tiling) for each in tilings):
        raise TypeError(f"tiling must be an fta.Tiling or a tuple of them, but got tiling={tiling!r}.")
    return tilings


def outer_bounds(tilings: tuple[fta.Tiling, ...]) -> Floats:
    """The lowest and the highest bound, with shape (2, units or 1). A value beyond one counts as that bound."""
    bounds = np.broadcast_arrays(*[getattr(tiling, end) for end in ("low", "high") for tiling in tilings])
    lows, highs = np.split(np.array(bounds), 2)
    return np.array([lows.min(axis=0), highs.max(axis=0)], np.float64).reshape(2, -1)


class Example(NamedTuple):
    keys: Keys
    values: Floats
    ordered: bool
    """Whether the keys came in an order that means something, as a sequence's or a pandas row's do."""


class Features:
    """Feature 0 is the constant 1. Then come each unit's tiles, a unit being an input or a projection of them all.

    An input gets the next slot when it is first learned from: its row of `moments` and of `directions`.
    """

    def __init__(self, tilings: tuple[fta.Tiling, ...], projections: int, standardize: bool, seed: int) -> None:
        self._tilings, self.standardize, self.seed = tilings, standardize, seed
        self._tiles = sum(tiling.tiles for tiling in tilings)
        self.projections = projections = read_count("projections", projections, 0, _MOST_WEIGHTS // self._tiles)
        per_unit = [len(tiling.width) for tiling in tilings if isinstance(tiling.width, tuple)]
        self._fixed_inputs = per_unit[0] if per_unit and not projections else None
        for tiling in tilings:
            tiling.out_features(projections or self._fixed_inputs or 0)  # Refuses bounds for another number of units.
        self.bounds = outer_bounds(tilings)
        self.slots = Slots()
        self.ordered = True  # The slots are in the caller's own order, so a sequence can stand for the inputs.
        self._named = False  # Some key is not its own slot.
        self.moments: Any = np.zeros(0, MOMENTS)
        self.directions: Floats = np.zeros((0, projections))

    @property
    def size(self) -> int:
        return 1 + (self.projections or len(self.slots)) * self._tiles

    def add(self, journal: Journal, keys: list[Key], ordered: bool) -> None:
        first, end = len(self.slots), len(self.slots) + len(keys)
        self.directions = with_room(self.directions, end)
        self.moments = with_room(self.moments, end)
        self.moments[first:end] = 0
        for slot in range(first, end) if self.projections else ():
            self.directions[slot] = np.random.default_rng([self.seed, slot]).normal(size=self.projections)
        named = keys != list(range(first, end))
        journal.set(vars(self), "_named", self._named or named)
        journal.set(vars(self), "ordered", self.ordered and (ordered or not named))
        self.slots.add(journal, keys, first)

    def read(self, x: Observation, name: str = "x") -> Example:
        keys, items = split(name, x, None if self._named else self.slots)
        keys, values = keys and self.slots.without_mark(keys), read_numbers(name, keys, items)
        ordered = keys is None or (type(x) is not dict and is_pandas(x, "Series"))
        if keys is None:
            if not self.ordered:
                raise TypeError(f"{name} is a sequence, but the learner's features have names. Pass a dict.")
            if (known := self._fixed_inputs or len(self.slots)) not in (0, len(values)):
                raise ValueError(f"{name} has {len(values)} values, but the learner has {known} features.")
            keys = tuple(self.slots or range(len(values)))
        elif self._fixed_inputs:
            if not ordered:
                raise TypeError(f"{name} is a dict, but the tiling has bounds for each unit in order. Pass a sequence.")
            if len(keys) != self._fixed_inputs or (self.slots and set(keys) != self.slots.keys()):
                wanted = list(self.slots) or f"{self._fixed_inputs} features"
                raise ValueError(f"{name} has the labels {list(keys)}, but the tiling has bounds for {wanted}.")
        return Example(keys, values, ordered)

    def _encode(self, name: str, slots: Any, z: Floats) -> fta.Sparse:
        if not len(slots):
            return _INTERCEPT
        if self.standardize:
            mean, deviation = self.moments["mean"][slots], self.moments["deviation"][slots]
            z = np.divide(z - mean, deviation, out=np.zeros(len(z)), where=deviation > 0)
        if self.projections:
            z = z @ self.directions[slots] / math.sqrt(len(self.slots))
            check_no_overflow(z, f"{name} is too large to project.")
        indices, values = fta.active_tiles(np.minimum(np.maximum(z, self.bounds[0]), self.bounds[1]), self._tilings)
        if not self.projections and len(slots) < len(self.slots):
            units, tiles = np.divmod(indices, self._tiles)
            indices = slots[units] * self._tiles + tiles
        return fta.Sparse(
            np.concatenate([_INTERCEPT.indices, indices + 1]), np.concatenate([_INTERCEPT.values, values])
        )

    @np.errstate(all="ignore")
    def of(self, x: Example, name: str = "x") -> fta.Sparse:
        """The features of `x`, leaving out inputs that were never learned from."""
        places = self.slots.places(x.keys)
        return self._encode(name, places.slots, x.values[places.known])

    def take_in(self, journal: Journal, x: Example) -> fta.Sparse:
        """Learn the keys and the moments of `x`, and give its features."""
        if unseen := [read_key(key) for key in x.keys if key not in self.slots]:
            self.add(journal, unseen if x.ordered else sorted(unseen, key=key_order), x.ordered)
        places = self.slots.places(x.keys)
        slots, values = places.slots, x.values[places.known]
        if self.standardize:
            moments = self.moments.take(slots)
            for own, value in zip(moments, values.tolist(), strict=True):
                include(own, value, math.inf, is_target=False)
            check_no_overflow(
                [moments["mean"], moments["deviation"]], "x is too far from the earlier examples for float64."
            )
            journal.set(self.moments, slots, moments)
        return self._encode("x", slots, values)
