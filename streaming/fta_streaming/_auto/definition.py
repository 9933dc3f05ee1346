"""One step of the learners that need no settings.

                     ┌────────────────────────────────────────→ linear head ─┐
    indicators and ──┼──────────────────────────→ FTA ─┬──────→ tile head ───┴─→ ensemble
    standard scores  └─→ 32 learned projections → FTA ─┘

Each head is a linear model that learns from its own error, by sliding steps whose rates Autostep tunes. Each is two
experts: its current weights, which follow change, and their running averages, which cancel noise. The ensemble weighs
the four by their recent losses. The projections learn from the tile head's error, through FTA's slope.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fta
from fta_streaming._auto import ensemble, excess, ranges, targets
from fta_streaming._auto import state as layout
from fta_streaming._auto.state import BOUND, HIDDEN, INDICATOR, SCORE, TILES, TILING, Records, State
from fta_streaming._inputs import Floats, Indices
from fta_streaming._journal import Journal
from fta_streaming._moments import ORDINARY

META_RATE, MIN_RATE, MAX_RATE = 0.1, 1e-9, 1.0  # Autostep's own rate, and the limits of those that it tunes.
AVERAGE_RATE = 0.003  # How fast a weight's running average follows it.
WARM_UP_DECAY = 0.9  # What a step leaves of an indicator's rate, while `ranges.indicator_decays`.
PROJECTION_RATE, SQUARES_DECAY, EPSILON = 0.07, 0.001, 1e-15  # AdaGrad, with sums that decay.


class Inputs(NamedTuple):
    """Those of an example that are present and known."""

    slots: Indices
    ranges: Records
    values: Floats
    terms: Floats
    """With shape (inputs, 2): the indicator, which is 1, and the standard score."""
    ready: bool
    """Whether they can be learned from as they are. If not, growth.py has work to do first."""


def standard_scores(own: Records, values: Floats) -> Floats:
    scores: Floats = np.divide(values - own["centre"], own["scale"], out=np.zeros(len(values)), where=own["scale"] > 0)
    return scores.clip(-ranges.MAX_SCORE, ranges.MAX_SCORE)


def _inputs(state: State, places: tuple[Indices, Indices, Indices], given: Floats) -> Inputs:
    first_slots, known, unknown = places
    present = ~np.isnan(given)
    slots, values = first_slots[present[known]], given[known[present[known]]].clip(-ranges.LARGEST, ranges.LARGEST)
    room = state.ranges["room"][slots]
    for i in (state.ranges["next"][slots] >= 0).nonzero()[0]:
        slots[i] = ranges.place(state.ranges, slots[i], values[i])
    own = state.ranges.take(slots)
    must_grow = ranges.is_far(own, values) & (room > 0) | ranges.has_drifted(own)
    if (absent := ranges.means_absent(own, values)).any():
        slots, own, values = slots[~absent], own[~absent], values[~absent]
    terms = np.ones((len(slots), 2))
    terms[:, SCORE] = standard_scores(own, values)
    return Inputs(slots, own, values, terms, not present[unknown].any() and not must_grow.any())


def _features(inputs: Inputs, hidden: Floats) -> tuple[Indices, Floats]:
    """The active features, and with shape (2, features) their values: for the linear head, and for the tile head."""
    starts, tiled = layout.first_feature(inputs.slots), inputs.ranges["scale"] > 0
    units = np.concatenate([hidden, inputs.terms[tiled, SCORE]]).clip(-BOUND, BOUND)
    first_tiles = np.concatenate([layout.FIRST_HIDDEN + TILES * np.arange(HIDDEN), starts[tiled] + layout.OWN_TILES])
    tiles = fta.activate(units, TILING, flatten=False)
    (unit, tile), (slot, term) = tiles.nonzero(), inputs.terms.nonzero()
    terms, terms_at = np.append(1.0, inputs.terms[slot, term]), starts[slot] + term
    linear_at = np.append(layout.LINEAR_INTERCEPT, terms_at + layout.LINEAR_TERMS)
    at = np.concatenate([linear_at, [layout.TILE_INTERCEPT], terms_at + layout.TILE_TERMS, first_tiles[unit] + tile])
    x = np.zeros((2, len(at)))
    x[0, : len(terms)], x[1, len(terms) :] = terms, np.append(terms, tiles[unit, tile])
    return at, x


def _clip(totals: Any, thresholds: Floats, at: Indices, x: Floats, error: float, weight: float) -> tuple[float, float]:
    """A regressor's clipped error, and the intercept's threshold. A feature that must not learn it becomes 0 in `x`.

    Each feature has a Huber threshold, which grows when an error passes it and otherwise decays. So a rare feature that
    always brings a large error soon learns it, and learns it alone. `thresholds` is changed in place.
    """
    limits = np.maximum(thresholds, ORDINARY * totals["target"]["deviation"])
    clipped = min(max(error, -limits.max()), limits.max())
    learning = layout.is_indicator(at) | (not targets.may_be_shifting(totals))
    grown = np.maximum(targets.THRESHOLD_GROWTH * limits, targets.LEAST_THRESHOLD * abs(error))
    thresholds[:] = np.where(learning & (abs(error) > limits), grown, limits * (1 - targets.THRESHOLD_DECAY * weight))
    x *= learning & (limits >= abs(clipped))
    return clipped, limits[0]


def _learn_projections(own: Records, inputs: Inputs, hidden: Floats, descent: Floats, weight: float) -> None:
    """`descent` is minus the loss's gradient in the hidden tiles. An input moves its score's weights, if it has one."""
    slopes = (fta.derivative(hidden, TILING) * descent).reshape(HIDDEN, TILES).sum(axis=1) * (np.abs(hidden) < BOUND)
    terms = inputs.terms.copy()
    terms[:, INDICATOR] = inputs.ranges["scale"] == 0
    gradient, moved = terms[terms != 0][:, None] * slopes, own[terms != 0]
    moved["squares"] = (1 - SQUARES_DECAY * weight) * moved["squares"] + gradient**2 + EPSILON
    moved["direction"] += PROJECTION_RATE * gradient / np.sqrt(moved["squares"])
    own[terms != 0] = moved


def _learn_heads(own: Records, x: Floats, errors: Floats, importance: float) -> None:
    """Each head of each output is a linear learner. `x` has shape (2, 1, features), and `errors` (2, outputs)."""
    both, importances, weight = np.zeros((2, *own.shape)), importance * (errors != 0), min(importance, 1.0)
    tuned = fta.TunedRates(both + own["rate"], both + own["memory"], both + own["normalizer"])
    tuned = fta.tune_rates(tuned, x, errors, importance=importances, meta_rate=META_RATE)
    direction = tuned.rates * x
    sizes = fta.step_rules.sliding(importances, (direction * x).sum(axis=-1))
    rates, own["memory"], own["normalizer"] = [np.where(x[0] != 0, linear, tile) for linear, tile in tuned]
    own["rate"] = rates.clip(MIN_RATE, MAX_RATE)
    own["value"] += ((sizes * errors)[..., None] * direction).sum(axis=0)
    own["average"] += weight * np.maximum(AVERAGE_RATE, 3 / (own["visits"] + 3)) * (own["value"] - own["average"])
    own["visits"] += weight


@np.errstate(over="ignore", under="ignore")
def step(state: State, places: Any, given: Floats, target: float, importance: float, out: Floats) -> bool:
    """Fill `out` with the prediction, and then learn unless `importance` is 0.

    `places` are those of `Slots.places`, without the keys. A value that is missing is NaN, and a class's `target` is
    its number. If the state must grow before it can learn this example, this changes nothing and returns False.
    """
    totals, inputs = state.totals.copy()[0], _inputs(state, places, given)
    outputs, classifies = slice(totals["outputs"]), totals["classifies"]
    projections = state.projections.take(inputs.slots, axis=0)
    hidden = inputs.terms.ravel() @ projections["direction"].reshape(-1, HIDDEN)
    at, x = _features(inputs, hidden)
    weights, thresholds = state.weights[outputs].take(at, axis=1), state.thresholds[at]
    biases, scores = state.biases[outputs].copy(), np.empty(len(weights))

    experts = np.array([weights[field] @ head for head in x for field in ("value", "average")])
    ensemble.mix(totals, experts, np.empty(layout.EXPERTS), scores)
    excess_inputs = inputs.ranges, np.arange(len(inputs.slots)), inputs.terms[:, SCORE]
    effect = excess.effect_of_inputs(totals["excess"], *excess_inputs)
    if classifies:
        ensemble.probabilities(totals, scores, biases, out)
    else:
        out[0] = targets.in_units(totals, scores[0]) + excess.expected(totals["excess"], effect)
    if not importance:
        return True
    if not inputs.ready or (classifies and target >= len(scores)):
        return False

    importance = targets.relative_importance(totals, importance)
    weight, capped = min(importance, 1.0), min(importance, targets.MAX_WEIGHT)  # For moments, and for sums.
    if classifies:
        ensemble.calibrate(totals, scores, biases, out, target, importance)
    elif targets.is_warming_up(totals):
        target = targets.warm_up(totals, target)
    else:
        error = targets.measure_error(totals, target, scores[0], weight)
        clipped, limit = _clip(totals, thresholds, at, x, error, weight)
        excess.learn(totals, *excess_inputs, effect, error - clipped * x[0, 0], capped)
        target = targets.clipped_score(totals, target, scores[0], clipped, limit, weight)
    ensemble.to_errors(totals, experts, target, importance)
    errors = experts[::2]  # Those of each head's current weights.
    totals["experience"] += weight
    totals["steps"] += 1

    if not totals["outlier_run"]:
        descent = capped * errors[1] @ state.weights["value"][outputs, layout.FIRST_HIDDEN : layout.FIRST_SLOT]
        _learn_projections(projections, inputs, hidden, descent, weight)
    _learn_heads(weights, x[:, None], errors, importance)
    if len(new := inputs.slots[ranges.indicator_decays(inputs.ranges)]):
        weights["rate"][:, np.isin(at, np.add.outer(layout.first_feature(new), layout.INDICATORS))] *= WARM_UP_DECAY
    for own, value in zip(inputs.ranges, inputs.values.tolist(), strict=True):
        ranges.observe(own, value)
    inputs.ranges["last_seen"] = totals["steps"]

    with Journal() as journal:  # All of the above was done to copies.
        journal.set(state.ranges, inputs.slots, inputs.ranges)
        journal.set(state.projections, inputs.slots, projections)
        journal.set(state.weights, (outputs, at), weights)
        journal.set(state.thresholds, at, thresholds)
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
