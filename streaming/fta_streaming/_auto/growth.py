"""What changes the shape of a learner, and so happens outside its steps: new inputs, classes, ranges and scalings.

What is in use changes only through the journal. A function that needs more room returns a new state.
"""

import math
from typing import Any

import numpy as np

import fta
from fta_streaming._auto import ranges
from fta_streaming._auto.definition import standard_scores
from fta_streaming._auto.state import (
    BOUND,
    FIRST_HIDDEN,
    FIRST_SLOT,
    HIDDEN,
    INDICATOR,
    INDICATORS,
    PER_SLOT,
    SCORE,
    TILE_TERMS,
    TILES,
    TILING,
    Records,
    State,
    features_of,
    first_feature,
    in_use,
)
from fta_streaming._inputs import Floats, Indices
from fta_streaming._journal import Journal
from fta_streaming._slots import with_room

# First rates. Those of the hidden tiles and the slots are shared out, so that a step does not grow with their number.
_INTERCEPT_RATE, _HIDDEN_TILE_RATE = 0.015, 0.1
_SLOT_RATES = np.array([0.3, 0.4, 0.15, 0.03] + [0.1] * TILES)
_ADDED_SHARE = 0.1  # The least share of a range that is not its input's first.
_ADDED_INDICATOR_RATE = 4.0  # It takes nearly all of the first errors, which spares the weights that others rely on.
_INPUTS_OF_A_UNIT, _FIRST_SPREAD = 3, 0.85

_KNOTS = np.linspace(-BOUND, BOUND, TILES + 1)
_LINE, _CURVE = slice(TILE_TERMS), slice(TILE_TERMS, None)  # A slot's features in the linear head, and in the other.


def with_output(state: State, journal: Journal) -> State:
    output = state.totals["outputs"].item()
    state = state._replace(weights=with_room(state.weights, output + 1), biases=with_room(state.biases, output + 1))
    state.weights.view(np.float64)[output], state.biases[output] = 0, 0
    rates, of_slots = state.weights["rate"][output], np.outer(in_use(state).ranges["share"], _SLOT_RATES).ravel()
    rates[:FIRST_HIDDEN], rates[FIRST_HIDDEN:FIRST_SLOT] = _INTERCEPT_RATE, _HIDDEN_TILE_RATE / HIDDEN
    rates[FIRST_SLOT : FIRST_SLOT + len(of_slots)] = of_slots
    journal.set(state.totals["outputs"], 0, output + 1)
    return state


def _with_slots(state: State, journal: Journal, count: int, share: float) -> tuple[State, slice]:
    first = state.totals["slots"].item()
    new, features = slice(first, first + count), slice(first_feature(first), first_feature(first + count))
    own = with_room(state.ranges, new.stop)
    size = first_feature(len(own)) if own is not state.ranges else features.stop
    weights, thresholds = with_room(state.weights, size, axis=1), with_room(state.thresholds, size)
    state = State(own, with_room(state.projections, len(own)), weights, thresholds, state.biases, state.totals)
    own[new], state.projections[new], weights[:, features], thresholds[features] = 0, 0, 0, 0
    own["share"][new], own["next"][new], weights["rate"][:, features] = share, -1, np.tile(share * _SLOT_RATES, count)
    journal.set(state.totals["slots"], 0, new.stop)
    return state, new


def with_inputs(state: State, journal: Journal, projected: list[bool], present: int, seed: int) -> State:
    """New inputs of an example that has `present` inputs. Those that are `projected` feed some hidden units at once."""
    state, new = _with_slots(state, journal, len(projected), 1 / present)
    rng, feeding = np.random.default_rng([seed, int(state.totals["steps"].item())]), min(present, _INPUTS_OF_A_UNIT)
    shape = len(projected), 1, HIDDEN
    feeds = (rng.random(shape) < feeding / present) & np.reshape(projected, (-1, 1, 1))
    state.projections["direction"][new] = feeds * rng.normal(0, _FIRST_SPREAD / math.sqrt(feeding), shape)
    state.ranges["room"][new] = ranges.MOST_RANGES - 1
    return state


def _basis(own: Records, values: Floats) -> Floats:
    """A range's features at each value: its indicator, its score and its tiles. `own` has shape (1,)."""
    scores = standard_scores(own, values)
    tiles = fta.activate(scores.clip(-BOUND, BOUND)[:, None], TILING) * (own["scale"] > 0)
    return np.column_stack([np.ones(len(values)), scores, tiles])


def _map_weights(state: State, journal: Journal, source: int, target: int, line: Floats, curve: Floats) -> None:
    """Give one slot the weights of another, or its own, after a linear map of the terms and one of the tile head's."""
    outputs = slice(state.totals["outputs"].item())
    old, new = (state.weights[outputs].take(features_of(slot), axis=1) for slot in (source, target))
    for field in ("value", "average", "memory") if source == target else ("value", "average"):
        new[field][:, _LINE], new[field][:, _CURVE] = old[field][:, _LINE] @ line.T, old[field][:, _CURVE] @ curve.T
    journal.set(state.weights, (outputs, features_of(target)), new)
    journal.set(state.projections["direction"], target, line @ state.projections["direction"][source])


def _with_range(state: State, journal: Journal, first: int) -> tuple[State, int]:
    """One more range for the input whose first slot is given."""
    state, new = _with_slots(state, journal, 1, max(state.ranges["share"][first], _ADDED_SHARE))
    last = first
    while state.ranges["next"][last] >= 0:
        last = state.ranges["next"][last]
    journal.set(state.ranges["next"], last, new.start)
    journal.set(state.ranges["room"], first, state.ranges["room"][first] - 1)
    return state, new.start


def _start_range(state: State, journal: Journal, first: int, nearest: int, value: float) -> State:
    """A range for a far value. Its indicator takes over what the nearest range predicted there."""
    state, slot = _with_range(state, journal, first)
    curve = np.zeros((PER_SLOT - TILE_TERMS, PER_SLOT - TILE_TERMS))
    curve[INDICATOR] = _basis(state.ranges[[nearest]], np.array([value]))
    _map_weights(state, journal, nearest, slot, curve[_LINE, _LINE], curve)
    state.weights["rate"][:, first_feature(slot) + np.array(INDICATORS)] = _ADDED_INDICATOR_RATE
    return state


def _refit(new: Floats, old: Floats, importances: Floats) -> Floats:
    """The map from weights of the old features to those of the new ones that predict the same, by least squares."""
    weighted = new.T * importances
    return np.linalg.solve(weighted @ new + 1e-6 * np.eye(len(weighted)), weighted @ old).astype(np.float64)


def _without_the_future(own: Any, values: Floats, now: float) -> Floats:
    """For an input that only goes one way, as a clock does, the values ahead of it become the present one.

    Nothing is known there. A slope that the first noisy errors left in the tile head would grow into a steep trend.
    """
    steps, ahead = np.sign(np.diff(own["first"])), now - own["mean"]
    if set(steps[steps != 0]) != {np.sign(ahead)} or abs(ahead) < own["deviation"] / 2:
        return values
    return np.minimum(values, now) if ahead > 0 else np.maximum(values, now)


def _rescale(state: State, journal: Journal, first: int, slot: int, value: float) -> State:
    """Bring a range's centre and scale to its moments. Keep its predictions, above all near its data and this value."""
    old, new, target = state.ranges[[slot]], state.ranges[[slot]], slot
    narrows = ranges.is_too_wide(old).item()
    new["centre"], new["scale"] = old["mean"], old["deviation"]
    if narrows and state.ranges["room"][first]:  # The wide range stays, for when the values spread out again.
        state, target = _with_range(state, journal, first)
        journal.set(state.ranges["mean"], slot, old["centre"].item())
        journal.set(state.ranges["deviation"], slot, old["scale"].item())
    for field in ("count", "mean", "deviation", "centre", "scale"):
        journal.set(state.ranges[field], target, new[field].item())

    near = new if narrows else old
    values = np.concatenate(
        [new["centre"] + new["scale"] * _KNOTS, near["centre"] + near["scale"] * [-1, 0, 1], [value]]
    )
    before, after = _basis(old, values), _basis(new, values)
    is_knot = np.arange(len(values)) < len(_KNOTS)
    line = _refit(after[:, : SCORE + 1], before[:, : SCORE + 1], np.where(is_knot, 1e-4, 1.0))
    known = _basis(old, _without_the_future(old[0], values, value))
    _map_weights(state, journal, slot, target, line, _refit(after, known, np.where(is_knot, 0.3, 1.0)))
    return state


@np.errstate(over="ignore", under="ignore")
def with_scalings(state: State, journal: Journal, first_slots: Indices, values: Floats) -> State:
    """Give each of these values a range that is near it, if there is room, and a scaling that fits that range."""
    values, own = values.clip(-ranges.LARGEST, ranges.LARGEST), state.ranges.take(first_slots)
    for i in ((own["next"] >= 0) | ranges.is_far(own, values) | ranges.has_drifted(own)).nonzero()[0]:
        first, value = first_slots[i], values[i]
        slot = ranges.place(state.ranges, first, value)
        if ranges.is_far(state.ranges[slot], value) and state.ranges["room"][first]:
            state = _start_range(state, journal, first, slot, value)
        elif ranges.has_drifted(state.ranges[slot]):
            state = _rescale(state, journal, first, slot, value)
    return state


def owners(own: Records) -> Indices:
    """For each slot, the first slot of its input."""
    first = np.arange(len(own))
    for slot in (own["next"] >= 0).nonzero()[0]:  # A range's next one has a later slot.
        first[own["next"][slot]] = first[slot]
    return first


def keeping(state: State, first_slots: Indices) -> tuple[State, Indices]:
    """A new state with only these inputs, and their first slots in it."""
    own = in_use(state)
    slots = np.isin(owners(own.ranges), first_slots).nonzero()[0]
    features = np.concatenate([np.arange(FIRST_SLOT), features_of(slots).ravel()])
    kept, totals = own.ranges[slots], own.totals.copy()
    kept["next"], totals["slots"] = np.where(kept["next"] >= 0, slots.searchsorted(kept["next"]), -1), len(slots)
    weights = own.weights.take(features, axis=1)
    state = State(kept, own.projections[slots], weights, own.thresholds[features], own.biases.copy(), totals)
    return state, slots.searchsorted(first_slots)
