"""One step of the learners that need no settings.

                  ┌────────────────────────────────────────→ linear head ─┐
    presences and ┼──────────────────────────→ FTA ─┬──────→ tile head ───┴─→ blend
    scores        └─→ 32 learned projections → FTA ─┘

Each head learns from its own error, by sliding steps whose rates tune themselves. Each gives two opinions: that of its
weights, which follow change, and that of their recent averages, which cancel noise. The blend favours whichever
opinions have lately been right. The projections learn from the tile head's error, through FTA's slope.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fta
from fta_streaming._auto import blend, ranges, targets
from fta_streaming._auto.state import (
    BOUND,
    FIRST_HIDDEN,
    FIRST_SLOT,
    HIDDEN,
    LINEAR_INTERCEPT,
    LINEAR_TERMS,
    OWN_TILES,
    PRESENCE,
    PRESENCES,
    SCORE,
    TILE_INTERCEPT,
    TILE_TERMS,
    TILES,
    TILING,
    Records,
    State,
    first_feature,
    is_presence,
)
from fta_streaming._inputs import Floats, Indices
from fta_streaming._journal import Journal
from fta_streaming._moments import ORDINARY

META_RATE, LOWEST_RATE = 0.2, 1e-9  # How fast a head's rates tune themselves, and their floor.
AVERAGE_RATE = 0.02  # How fast a weight's recent average follows it.
SETTLING = 0.9  # What a step leaves of a presence's rate, while `ranges.is_settling`.
PROJECTION_RATE, SQUARES_FADE, LEAST_SQUARE = 0.07, 0.001, 1e-15  # AdaGrad, with sums that fade.
RETURN_RATE = 0.2  # The share of a hidden unit's overshoot that a step takes back.
_HIDDEN_STARTS = FIRST_HIDDEN + TILES * np.arange(HIDDEN)


class Inputs(NamedTuple):
    """Those of an example that are present and known."""

    slots: Indices
    ranges: Records
    values: Floats
    terms: Floats
    """With shape (inputs, 2): the presence, which is 1, and the standard score."""
    ready: bool
    """Whether they can be learned from as they are. If not, growth.py has work to do first."""


def standard_scores(own: Records, values: Floats) -> Floats:
    scores: Floats = np.divide(values - own["centre"], own["scale"], out=np.zeros(len(values)), where=own["scale"] > 0)
    return scores.clip(-ranges.FARTHEST, ranges.FARTHEST)


def _inputs(state: State, places: tuple[Indices, Indices, Indices], given: Floats) -> Inputs:
    first_slots, known, unknown = places
    present = ~np.isnan(given)
    slots, values = first_slots[present[known]], given[known[present[known]]].clip(-ranges.LARGEST, ranges.LARGEST)
    room = state.ranges["room"][slots]
    for i in (state.ranges["next"][slots] >= 0).nonzero()[0]:
        slots[i] = ranges.place(state.ranges, slots[i], values[i])
    own = state.ranges.take(slots)
    ready = not present[unknown].any() and not (ranges.is_far(own, values) & (room > 0) | ranges.has_moved(own)).any()
    if (absent := ranges.means_absent(own, values)).any():
        slots, own, values = slots[~absent], own[~absent], values[~absent]
    terms = np.ones((len(slots), 2))
    terms[:, SCORE] = standard_scores(own, values)
    return Inputs(slots, own, values, terms, ready)


def _features(inputs: Inputs, hidden: Floats) -> tuple[Indices, Floats]:
    """The active features, and with shape (2, features) their values: for the linear head, and for the tile head."""
    starts, tiled = first_feature(inputs.slots), inputs.ranges["scale"] > 0
    tiles = fta.activate(
        np.concatenate([hidden, inputs.terms[tiled, SCORE]]).clip(-BOUND, BOUND), TILING, flatten=False
    )
    unit, tile = tiles.nonzero()
    tiles_at = np.concatenate([_HIDDEN_STARTS, starts[tiled] + OWN_TILES])[unit] + tile
    slot, term = inputs.terms.nonzero()
    terms, terms_at = inputs.terms[slot, term], starts[slot] + term
    at = np.concatenate(
        [[LINEAR_INTERCEPT], terms_at + LINEAR_TERMS, [TILE_INTERCEPT], terms_at + TILE_TERMS, tiles_at]
    )
    x, split = np.zeros((2, len(at))), 1 + len(terms)
    x[0, :split], x[1, split:] = np.concatenate([[1.0], terms]), np.concatenate([[1.0], terms, tiles[unit, tile]])
    return at, x


def _believe(
    totals: Any, at: Indices, reaches: Floats, target: float, score: float, weight: float
) -> tuple[float, Any, float]:
    """A regressor's goal, whether each feature learns from it, and the share of its error that is not extraordinary.

    A feature believes errors up to its reach. A larger one doubles the reach, which fades again with the examples that
    have that feature. So a rare feature that always brings a large error comes to believe it, and learns it alone. No
    feature believes a stray target. `reaches` starts with the intercept's, and is changed in place.
    """
    if not targets.has_frame(totals):
        return targets.first_goal(totals, target), True, 1.0
    error = targets.surprise(totals, target, score, weight)
    reach = np.maximum(reaches, ORDINARY * totals["target"]["deviation"])
    believed = error if targets.is_new_level(totals) else min(max(error, -reach.max()), reach.max())
    widened, faded = np.where(reach > 0, 2 * reach, abs(error)), reach * (1 - targets.FADE * weight)
    reaches[:] = np.where(abs(error) > reach, widened, faded)
    goal = targets.later_goal(totals, target, score, believed, reach[0], weight)
    believers = (abs(error) <= reach) | (2 * reach >= abs(believed))
    if targets.is_shifting(totals):
        return goal, believers & is_presence(at), 0.0
    return goal, believers, reach[0] / abs(believed) if abs(believed) > reach[0] else 1.0


def _learn_projections(own: Records, inputs: Inputs, hidden: Floats, pull: Floats, weight: float) -> None:
    """`pull` is how fast the loss falls as each hidden tile rises. Only single values move their presences' weights."""
    slopes = fta.derivative(hidden, TILING) * pull
    terms = inputs.terms.copy()
    terms[:, PRESENCE] = inputs.ranges["scale"] == 0
    moving = terms != 0
    terms, moved = terms[moving][:, None], own[moving]
    gradient = terms * slopes.reshape(HIDDEN, TILES).sum(axis=1) * (np.abs(hidden) < BOUND)
    moved["squares"] = (1 - SQUARES_FADE * weight) * moved["squares"] + gradient**2 + LEAST_SQUARE
    # A unit that has left the tiles has no gradient, so it is drawn back.
    overshoot = (hidden - hidden.clip(-BOUND, BOUND)) * weight / max((terms**2).sum(), 1.0)
    moved["direction"] += PROJECTION_RATE * gradient / np.sqrt(moved["squares"]) - RETURN_RATE * terms * overshoot
    own[moving] = moved


def _learn_heads(own: Records, x: Floats, errors: Floats, importance: float) -> None:
    """Each head of each output is a linear learner. `x` has shape (2, 1, features), and `errors` (2, outputs)."""
    both, importances, weight = np.zeros((2, *own.shape)), importance * (errors != 0), min(importance, 1.0)
    tuned = fta.TunedRates(both + own["rate"], both + own["memory"], both + own["normalizer"])
    tuned = fta.tune_rates(tuned, x, errors, importance=importances, meta_rate=META_RATE)
    direction = tuned.rates * x
    sizes = fta.step_rules.sliding(importances, (direction * x).sum(axis=-1))
    rates, own["memory"], own["normalizer"] = [np.where(x[0] != 0, linear, tile) for linear, tile in tuned]
    own["rate"] = np.maximum(rates, LOWEST_RATE)
    own["value"] += ((sizes * errors)[..., None] * direction).sum(axis=0)
    own["average"] += weight * np.maximum(AVERAGE_RATE, 3 / (own["visits"] + 3)) * (own["value"] - own["average"])
    own["visits"] += weight


@np.errstate(over="ignore", under="ignore")
def step(state: State, places: Any, given: Floats, target: float, importance: float, out: Floats) -> bool:
    """Fill `out` with the prediction, and then learn unless `importance` is 0.

    `places` are those of `Slots.places`, without the keys. A value that is missing is NaN, and a class's `target` is
    its number. If the state must grow before it can learn this example, this changes nothing and returns False.
    """
    totals = state.totals.copy()[0]
    outputs, classifies = slice(totals["outputs"]), totals["classifies"]
    inputs = _inputs(state, places, given)
    projections = state.projections.take(inputs.slots, axis=0)
    hidden = inputs.terms.ravel() @ projections["direction"].reshape(-1, HIDDEN)
    at, x = _features(inputs, hidden)
    weights, biases, reaches = state.weights[outputs].take(at, axis=1), state.biases[outputs], state.reaches[at]

    (linear, tile), (linear_average, tile_average) = x @ weights["value"].T, x @ weights["average"].T
    opinions = np.array([linear, linear_average, tile, tile_average])
    scores = blend.favour(totals["losses"], totals) @ opinions
    if classifies:
        out[outputs] = blend.probabilities(scores, biases, totals)
    else:
        clues, frame = blend.clues(opinions[:, 0], scores[0], totals), totals["target"]
        out[0] = frame["centre"] + frame["scale"] * blend.corrected(scores[0], clues, totals)
    if not importance:
        return True
    if not inputs.ready or (classifies and target >= len(scores)):
        return False

    importance = targets.relative_importance(totals, importance)
    weight, usual_share = min(importance, 1.0), 1.0  # In running means, no example weighs more than 1.
    if classifies:
        label = np.arange(len(scores)) == target
        totals["sharpness"], biases = blend.calibrated(scores, biases, totals, label - out[outputs], importance)
        errors = np.where(label, np.maximum(1 - opinions, 0), np.minimum(-opinions, 0))  # Beyond its aim is no error.
        losses = np.minimum(errors**2, 1).sum(axis=1)
    else:
        had_frame = targets.has_frame(totals)
        goal, believers, usual_share = _believe(totals, at, reaches, target, scores[0], weight)
        x, errors, losses = x * believers, goal - opinions, (goal - opinions[:, 0]) ** 2
        if had_frame:
            blend.learn_correction(totals, clues, (goal - scores[0]) * usual_share, importance)
        if targets.is_new_level(totals):
            intercepts = at < FIRST_HIDDEN
            weights["value"][0, intercepts] += errors[::2, 0]
            weights["average"][0, intercepts] += errors[1::2, 0]
            errors[:] = 0
    totals["losses"] = blend.recent(totals["losses"], losses, totals, importance)
    totals["experience"] += weight
    totals["steps"] += 1

    linear_errors, _, tile_errors, _ = errors
    pull = tile_errors @ state.weights["value"][outputs, FIRST_HIDDEN:FIRST_SLOT]
    _learn_projections(projections, inputs, hidden, pull * usual_share * min(importance, blend.HEAVIEST), weight)
    _learn_heads(weights, x[:, None], np.array([linear_errors, tile_errors]), importance)
    if len(settling := inputs.slots[ranges.is_settling(inputs.ranges)]):
        weights["rate"][:, np.isin(at, np.add.outer(first_feature(settling), PRESENCES))] *= SETTLING
    for own, value in zip(inputs.ranges, inputs.values.tolist(), strict=True):
        ranges.observe(own, value)
    inputs.ranges["last_seen"] = totals["steps"]

    with Journal() as journal:  # All of the above was done to copies.
        journal.set(state.ranges, inputs.slots, inputs.ranges)
        journal.set(state.projections, inputs.slots, projections)
        journal.set(state.weights, (outputs, at), weights)
        journal.set(state.reaches, at, reaches)
        journal.set(state.biases, outputs, biases)
        journal.set(state.totals, 0, totals)
    return True


def over_rows(step: Callable[..., bool]) -> Callable[..., int]:
    """A loop of steps, written so that Numba can compile it too."""

    def steps(state: Any, places: Any, rows: Floats, targets: Floats, importances: Floats, out: Floats) -> int:
        """Stop at a row for which the state must grow, and return the number of rows before it."""
        for row in range(len(rows)):
            if not step(state, places, rows[row], targets[row], importances[row], out[row]):
                return row
        return len(rows)

    return steps


steps = over_rows(step)
