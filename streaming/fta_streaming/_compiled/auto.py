"""The loops of `AutoRegressor` and `AutoClassifier`. They follow _auto/definition.py."""

import math
from functools import cache
from typing import Any, cast

import numba
import numpy as np

from fta._arrays.numba import unsigned
from fta._linear.kernels.shared import inner, outer, sliding
from fta_streaming._auto import definition, ensemble, excess, ranges, targets
from fta_streaming._auto import state as layout
from fta_streaming._auto.definition import WARM_UP_DECAY  # Named in `_step`, its module would spoil the cache's hash.
from fta_streaming._auto.state import (
    BOUND,
    EXPERTS,
    FIRST_HIDDEN,
    FIRST_SLOT,
    HIDDEN,
    INDICATOR,
    PER_SLOT,
    SCORE,
    TILES,
)
from fta_streaming._compiled.tiles import SLOPE, TILE, Scratch, add_active_tiles, joined_tables
from fta_streaming._moments import ORDINARY

_TILINGS, _ENDS, _LINES = cast(tuple[Any, Any, Any], joined_tables((layout.TILING,)))
_WINDOW = _LINES.shape[1]
_FORGETTING, _SATURATED = 0.01, 16.0  # Those of `fta.tune_rates`.
_EXP_SERIES = np.array([1 / math.factorial(n) for n in range(10)][::-1])  # Right to the last digit up to META_RATE.


@inner
def _inputs(all_ranges: Any, places: Any, given: Any, slots: Any, values: Any, z: Any) -> Any:
    """Fill the last three, and return their count and whether they are ready."""
    (first_slots, known, unknown), count, ready = places, 0, True
    for i in unknown:
        ready &= math.isnan(given[i])
    for i in range(len(first_slots)):
        if math.isnan(given[known[i]]):
            continue
        first, value = first_slots[i], min(max(given[known[i]], -ranges.LARGEST), ranges.LARGEST)
        slot = ranges.place(all_ranges, first, value) if all_ranges[first]["next"] >= 0 else first
        own = all_ranges[slot]
        ready &= not ((ranges.is_far(own, value) and all_ranges[first]["room"] > 0) or ranges.has_drifted(own))
        if not ranges.means_absent(own, value):
            score = (value - own["centre"]) / own["scale"] if own["scale"] > 0 else 0.0
            slots[count], values[count], z[count] = slot, value, min(max(score, -ranges.MAX_SCORE), ranges.MAX_SCORE)
            count += 1
    return count, ready


@inner
def _add_terms(intercept: int, terms: int, slots: Any, z: Any, at: Any, x: Any, count: int) -> int:
    at[count], x[count] = intercept, 1.0
    count += 1
    for i in range(len(z)):
        start = FIRST_SLOT + PER_SLOT * slots[i] + terms
        at[count], x[count], at[count + 1], x[count + 1] = start + INDICATOR, 1.0, start + SCORE, z[i]
        count += 1 + (z[i] != 0)
    return count


@inner
def _project(all_ranges: Any, projections: Any, slots: Any, z: Any, hidden: Any, units: Any, starts: Any) -> int:
    """Fill `hidden`, `units` with the values to tile and `starts` with their first tiles. It returns their count."""
    count = HIDDEN
    for unit in range(HIDDEN):
        hidden[unit] = 0.0
    for i in range(len(z)):
        slot, score = unsigned(slots[i]), z[i]
        units[count] = min(max(score, -BOUND), BOUND)
        starts[count] = FIRST_SLOT + PER_SLOT * slots[i] + layout.OWN_TILES
        count += all_ranges[slot]["scale"] > 0
        of_indicator, of_score = projections[slot, INDICATOR]["direction"], projections[slot, SCORE]["direction"]
        for unit in range(HIDDEN):
            hidden[unit] += of_indicator[unit] + score * of_score[unit]
    for unit in range(HIDDEN):
        units[unit], starts[unit] = min(max(hidden[unit], -BOUND), BOUND), FIRST_HIDDEN + TILES * unit
    return count


@inner
def _score(weights: Any, at: Any, x: Any, latest: Any, averaged: Any) -> None:
    for output in range(len(weights)):
        own, by_weights, by_averages = weights[output], 0.0, 0.0
        for i in range(len(at)):
            by_weights += own[unsigned(at[i])]["value"] * x[i]
            by_averages += own[unsigned(at[i])]["average"] * x[i]
        latest[output], averaged[output] = by_weights, by_averages


@inner
def _clip(totals: Any, thresholds: Any, at: Any, x: Any, error: float, weight: float) -> Any:
    """The clipped error and the intercept's threshold. A feature that does not learn from it gets the value 0."""
    least = ORDINARY * totals["target"]["deviation"]
    of_intercept = largest = max(thresholds[at[0]], least)
    for i in range(len(at) if abs(error) > least else 0):
        largest = max(largest, thresholds[unsigned(at[i])])
    clipped, shifting = min(max(error, -largest), largest), targets.may_be_shifting(totals)
    for i in range(len(at)):
        limit, learning = max(thresholds[unsigned(at[i])], least), not shifting or layout.is_indicator(at[i])
        if learning and abs(error) > limit:
            thresholds[unsigned(at[i])] = max(targets.THRESHOLD_GROWTH * limit, targets.LEAST_THRESHOLD * abs(error))
        else:
            thresholds[unsigned(at[i])] = limit * (1 - targets.THRESHOLD_DECAY * weight)
        if not learning or limit < abs(clipped):
            x[i] = 0.0
    return clipped, of_intercept


@inner
def _tune(weights: Any, at: Any, x: Any, error: float, importance: float, spare: Any) -> float:
    """The rates and normalizers of `fta.tune_rates`. It returns the new q."""
    growths, divisors = spare[0], spare[1]
    for i in range(len(at)):
        own, value = weights[unsigned(at[i])], x[i]
        gradient, step = importance * error * (value * own["memory"]), own["rate"] * value * value
        size, normalizer = abs(gradient), own["normalizer"]
        normalizer = max(size, normalizer + min(_FORGETTING * importance * step, 1.0) * (size - normalizer))
        own["normalizer"] = normalizer
        growths[i] = min(gradient, 0.0) if step > _SATURATED else gradient
        divisors[i] = normalizer if normalizer > 0 else 1.0
    for i in range(len(at)):  # In a loop of its own, and as a series, exp takes several numbers an instruction.
        power, total = definition.META_RATE * (growths[i] / divisors[i]), 0.0
        for term in range(len(_EXP_SERIES)):
            total = total * power + _EXP_SERIES[term]
        growths[i] = total
    q = 0.0
    for i in range(len(at)):
        own = weights[unsigned(at[i])]
        own["rate"] = rate = own["rate"] * growths[i]
        q += rate * x[i] * x[i]
    return q


@inner
def _learn_head(weights: Any, at: Any, x: Any, errors: Any, importance: float, spare: Any) -> None:
    weight = min(importance, 1.0)
    for output in range(len(weights)):
        head, error = weights[output], errors[output]
        size = sliding(importance, _tune(head, at, x, error, importance, spare)) if error else 0.0
        for i in range(len(at)):
            own = head[unsigned(at[i])]
            rate, average, visits = own["rate"], own["average"], own["visits"]
            step = size * rate * x[i]
            value, memory = own["value"] + error * step, own["memory"] * (1 - step * x[i]) + error * step
            own["value"], own["memory"] = value, memory
            own["rate"] = min(max(rate, definition.MIN_RATE), definition.MAX_RATE)
            own["average"] = average + weight * max(definition.AVERAGE_RATE, 3 / (visits + 3)) * (value - average)
            own["visits"] = visits + weight


@inner
def _hidden_slopes(weights: Any, hidden: Any, cells: Any, errors: Any, factor: float, slopes: Any) -> None:
    for unit in range(HIDDEN):
        total, cell = 0.0, unsigned(cells[unit])
        if abs(hidden[unit]) < BOUND:
            first = FIRST_HIDDEN + unit * TILES + int(_LINES[cell, 0, TILE])
            for output in range(len(weights)):
                for i in range(_WINDOW):
                    total += errors[output] * weights[output, unsigned(first + i)]["value"] * _LINES[cell, i, SLOPE]
        slopes[unit] = total * factor


@inner
def _learn_projections(all_ranges: Any, projections: Any, slots: Any, z: Any, slopes: Any, weight: float) -> None:
    kept = 1 - definition.SQUARES_DECAY * weight
    for i in range(len(z)):
        term, value = (INDICATOR, 1.0) if all_ranges[slots[i]]["scale"] == 0 else (SCORE, z[i])
        if value:
            direction, squares = projections[slots[i], term]["direction"], projections[slots[i], term]["squares"]
            for unit in range(HIDDEN):
                gradient = value * slopes[unit]
                squares[unit] = square = kept * squares[unit] + gradient * gradient + definition.EPSILON
                direction[unit] += definition.PROJECTION_RATE * gradient / math.sqrt(square)


@outer
def _step(state: Any, places: Any, given: Any, target: float, importance: float, out: Any) -> bool:
    all_ranges, projections, weights, thresholds, biases, all_totals, reals, integers = state
    totals, outputs = all_totals[0], all_totals[0]["outputs"]
    weights, experts, scores = weights[:outputs], reals[:EXPERTS, :outputs], reals[EXPERTS][:outputs]
    values, z, x, hidden, units, spare = reals[-7], reals[-6], reals[-5], reals[-4], reals[-3], reals[-2:]
    at, slots, starts, cells = integers[0], integers[1], integers[2], integers[3]

    count, ready = _inputs(all_ranges, places, given, slots, values, z)
    z = z[:count]
    tiled = _project(all_ranges, projections, slots, z, hidden, units, starts)
    split = end = 0
    for intercept, terms in (
        (layout.LINEAR_INTERCEPT, layout.LINEAR_TERMS),
        (layout.TILE_INTERCEPT, layout.TILE_TERMS),
    ):
        split, end = end, _add_terms(intercept, terms, slots, z, at, x, end)
    end = add_active_tiles(units[:tiled], starts, _TILINGS, _ENDS, _LINES, cells, at, x, end)
    heads = (at[:split], x[:split]), (at[split:end], x[split:end])

    for head in range(2):
        _score(weights, *heads[head], reals[2 * head], reals[2 * head + 1])
    ensemble.mix(totals, experts, spare[0][:EXPERTS], scores)
    effect = excess.effect_of_inputs(totals["excess"], all_ranges, slots, z)
    if totals["classifies"]:
        ensemble.probabilities(totals, scores, biases, out)
    else:
        out[0] = targets.in_units(totals, scores[0]) + excess.expected(totals["excess"], effect)
    if not importance:
        return True
    if not ready or (totals["classifies"] and target >= outputs):
        return False

    importance = targets.relative_importance(totals, importance)
    weight, capped = min(importance, 1.0), min(importance, targets.MAX_WEIGHT)
    if totals["classifies"]:
        ensemble.calibrate(totals, scores, biases, out, target, importance)
    elif targets.is_warming_up(totals):
        target = targets.warm_up(totals, target)
    else:
        error = targets.measure_error(totals, target, scores[0], weight)
        clipped, limit = _clip(totals, thresholds, at[:end], x, error, weight)
        excess.learn(totals, all_ranges, slots, z, effect, error - clipped * x[0], capped)
        target = targets.clipped_score(totals, target, scores[0], clipped, limit, weight)
    ensemble.to_errors(totals, experts, target, importance)
    totals["experience"] += weight
    totals["steps"] += 1

    if not totals["outlier_run"]:
        _hidden_slopes(weights, hidden, cells, reals[2], capped, spare[0])
        _learn_projections(all_ranges, projections, slots, z, spare[0], weight)
    for head in range(2):
        _learn_head(weights, *heads[head], reals[2 * head], importance, spare)
    for i in range(count):
        for output in range(outputs if ranges.indicator_decays(all_ranges[slots[i]]) else 0):
            for indicator in layout.INDICATORS:
                weights[output, FIRST_SLOT + PER_SLOT * slots[i] + indicator]["rate"] *= WARM_UP_DECAY
        ranges.observe(all_ranges[slots[i]], values[i])
        all_ranges[slots[i]]["last_seen"] = totals["steps"]
    return True


_steps = outer(definition.over_rows(_step))


@cache
def _compiled_step(types: tuple[Any, ...]) -> Any:
    """Numba's `compile` takes its global lock even when it has nothing to do, and Ctrl-C can leave that lock held."""
    loop = cast(Any, _step).compile(types)
    # River measures a model by all that it refers to, but stops at a function. The loop refers to all of Numba.
    return lambda *values: loop(*values)


class Loops:
    """The definition's `step` and `steps`, for one learner."""

    def __init__(self) -> None:
        self._scratch = Scratch(EXPERTS + 8)
        self._last: tuple[Any, int, tuple[Any, ...]] = None, 0, ()
        self._compiled: Any = None

    def _with_scratch(self, state: Any, inputs: int) -> tuple[Any, ...]:
        if state is not self._last[0] or inputs > self._last[1]:
            scratch = self._scratch.of(2 + 4 * inputs + (HIDDEN + inputs) * _WINDOW + len(state.biases))
            self._last = state, inputs, (*state, *scratch)
        return self._last[2]

    def step(self, state: Any, places: Any, given: Any, target: float, importance: float, out: Any) -> Any:
        arguments = self._with_scratch(state, len(given)), places, given, target, importance, out
        if self._compiled is None:  # The types never change, and finding them takes a tenth of an example's time.
            self._compiled = _compiled_step(tuple(map(numba.typeof, arguments)))
        return self._compiled(*arguments)

    def steps(self, state: Any, places: Any, rows: Any, targets: Any, importances: Any, out: Any) -> Any:
        return _steps(self._with_scratch(state, rows.shape[1]), places, rows, targets, importances, out)
