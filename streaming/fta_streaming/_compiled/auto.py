"""The loops of `AutoRegressor` and `AutoClassifier`. They follow _auto/definition.py."""

import math
from typing import Any, cast

import numba
import numpy as np

from fta._arrays.numba import unsigned
from fta._linear.kernels.shared import inner, outer, sliding
from fta_streaming._auto import definition, ranges, targets
from fta_streaming._auto.blend import HEAVIEST
from fta_streaming._auto.definition import (
    AVERAGE_RATE,
    LEAST_SQUARE,
    LOWEST_RATE,
    META_RATE,
    PROJECTION_RATE,
    RETURN_RATE,
    SETTLING,
    SQUARES_FADE,
)
from fta_streaming._auto.state import (
    BOUND,
    CLUES,
    FIRST_HIDDEN,
    FIRST_SLOT,
    HIDDEN,
    LINEAR_INTERCEPT,
    LINEAR_TERMS,
    OPINIONS,
    OWN_TILES,
    PER_SLOT,
    PRESENCE,
    PRESENCES,
    SCORE,
    TILE_INTERCEPT,
    TILE_TERMS,
    TILES,
    TILING,
)
from fta_streaming._compiled import judging
from fta_streaming._compiled.tiles import SLOPE, TILE, Scratch, add_active_tiles, joined_tables

_LAYOUT, _ENDS, _LINES = cast(tuple[Any, Any, Any], joined_tables((TILING,)))
_WINDOW = _LINES.shape[1]
_FORGETTING, _SATURATED = 0.01, 16.0  # Those of `fta.tune_rates`.
_EXP_SERIES = np.array([1 / math.factorial(n) for n in range(12)][::-1])  # Right to the last digit up to META_RATE.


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
        ready &= not ((ranges.is_far(own, value) and all_ranges[first]["room"] > 0) or ranges.has_moved(own))
        if not ranges.means_absent(own, value):
            score = (value - own["centre"]) / own["scale"] if own["scale"] > 0 else 0.0
            slots[count], values[count], z[count] = slot, value, min(max(score, -ranges.FARTHEST), ranges.FARTHEST)
            count += 1
    return count, ready


@inner
def _add_terms(intercept: int, terms: int, slots: Any, z: Any, at: Any, x: Any, count: int) -> int:
    at[count], x[count] = intercept, 1.0
    count += 1
    for i in range(len(z)):
        start = FIRST_SLOT + PER_SLOT * slots[i] + terms
        at[count], x[count], at[count + 1], x[count + 1] = start + PRESENCE, 1.0, start + SCORE, z[i]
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
        units[count], starts[count] = min(max(score, -BOUND), BOUND), FIRST_SLOT + PER_SLOT * slots[i] + OWN_TILES
        count += all_ranges[slot]["scale"] > 0
        of_presence, of_score = projections[slot, PRESENCE]["direction"], projections[slot, SCORE]["direction"]
        for unit in range(HIDDEN):
            hidden[unit] += of_presence[unit] + score * of_score[unit]
    for unit in range(HIDDEN):
        units[unit], starts[unit] = min(max(hidden[unit], -BOUND), BOUND), FIRST_HIDDEN + TILES * unit
    return count


@inner
def _opine(weights: Any, at: Any, x: Any, latest: Any, averaged: Any) -> None:
    for output in range(len(weights)):
        own, by_weights, by_averages = weights[output], 0.0, 0.0
        for i in range(len(at)):
            by_weights += own[unsigned(at[i])]["value"] * x[i]
            by_averages += own[unsigned(at[i])]["average"] * x[i]
        latest[output], averaged[output] = by_weights, by_averages


@inner
def _tune(weights: Any, at: Any, x: Any, error: float, importance: float, growths: Any, divisors: Any) -> float:
    """The rates and normalizers of `fta.tune_rates`. It returns the new q."""
    for i in range(len(at)):
        own, value = weights[unsigned(at[i])], x[i]
        evidence, reach = importance * error * (value * own["memory"]), own["rate"] * value * value
        strength, normalizer = abs(evidence), own["normalizer"]
        normalizer = max(strength, normalizer + min(_FORGETTING * importance * reach, 1.0) * (strength - normalizer))
        own["normalizer"] = normalizer
        growths[i] = min(evidence, 0.0) if reach > _SATURATED else evidence
        divisors[i] = normalizer if normalizer > 0 else 1.0
    for i in range(len(at)):  # In a loop of its own, and as a series, exp takes several numbers an instruction.
        power, total = META_RATE * (growths[i] / divisors[i]), 0.0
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
        size = sliding(importance, _tune(head, at, x, error, importance, spare[0], spare[1])) if error else 0.0
        for i in range(len(at)):
            own = head[unsigned(at[i])]
            rate, average, visits = own["rate"], own["average"], own["visits"]
            step = size * rate * x[i]
            value, memory = own["value"] + error * step, own["memory"] * (1 - step * x[i]) + error * step
            own["value"], own["rate"], own["memory"] = value, max(rate, LOWEST_RATE), memory
            own["average"] = average + weight * max(AVERAGE_RATE, 3 / (visits + 3)) * (value - average)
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
def _learn_projections(
    all_ranges: Any, projections: Any, slots: Any, z: Any, hidden: Any, slopes: Any, weight: float
) -> None:
    """`hidden` is overwritten with its overshoot."""
    size, kept = 0.0, 1 - SQUARES_FADE * weight
    for i in range(len(z)):
        size += z[i] * z[i] + (all_ranges[slots[i]]["scale"] == 0)
    for unit in range(HIDDEN):
        hidden[unit] = (hidden[unit] - min(max(hidden[unit], -BOUND), BOUND)) * (weight / max(size, 1.0))
    for i in range(len(z)):
        term, value = (PRESENCE, 1.0) if all_ranges[slots[i]]["scale"] == 0 else (SCORE, z[i])
        if value:
            direction, squares = projections[slots[i], term]["direction"], projections[slots[i], term]["squares"]
            for unit in range(HIDDEN):
                gradient = value * slopes[unit]
                squares[unit] = square = kept * squares[unit] + gradient * gradient + LEAST_SQUARE
                direction[unit] += PROJECTION_RATE * gradient / math.sqrt(square) - RETURN_RATE * value * hidden[unit]


@outer
def _step(state: Any, places: Any, given: Any, target: float, importance: float, out: Any) -> bool:
    all_ranges, projections, weights, reaches, biases, all_totals, reals, integers = state
    totals = all_totals[0]
    weights, opinions, scores = weights[: totals["outputs"]], reals[:OPINIONS], reals[OPINIONS][: totals["outputs"]]
    values, z, x, hidden = reals[-8], reals[-7], reals[-6], reals[-5]
    units, clues, spare = reals[-4], reals[-3], reals[-2:]
    at, slots, starts, cells = integers[0], integers[1], integers[2], integers[3]

    count, ready = _inputs(all_ranges, places, given, slots, values, z)
    z = z[:count]
    tiled = _project(all_ranges, projections, slots, z, hidden, units, starts)
    split = end = 0
    for head in range(2):
        split = end
        end = _add_terms(
            TILE_INTERCEPT if head else LINEAR_INTERCEPT, TILE_TERMS if head else LINEAR_TERMS, slots, z, at, x, end
        )
    end = add_active_tiles(units[:tiled], starts, _LAYOUT, _ENDS, _LINES, cells, at, x, end)

    for head in range(2):
        first, last = (split, end) if head else (0, split)
        _opine(weights, at[first:last], x[first:last], opinions[2 * head], opinions[2 * head + 1])
    judging.favour(totals["losses"], totals, spare[0])
    for output in range(len(scores)):
        scores[output] = 0.0
        for opinion in range(OPINIONS):
            scores[output] += spare[0, opinion] * opinions[opinion, output]
    if totals["classifies"]:
        judging.probabilities(scores, biases, totals, out)
    else:
        frame = totals["target"]
        out[0] = frame["centre"] + frame["scale"] * judging.corrected(
            opinions, scores[0], totals, clues[:CLUES], spare[0]
        )
    if not importance:
        return True
    if not ready or (totals["classifies"] and target >= len(scores)):
        return False

    importance = targets.relative_importance(totals, importance)
    weight, usual_share = min(importance, 1.0), 1.0
    if totals["classifies"]:
        judging.judge_classes(opinions, scores, biases, totals, out, target, importance)
    else:
        features, work = (at[:end], x[:end]), (clues[:CLUES], spare[0])
        usual_share = judging.judge_number(opinions, scores[0], totals, reaches, features, target, importance, work)
        if targets.is_new_level(totals):
            for head in range(2):
                weights[0, head]["value"] += opinions[2 * head, 0]
                weights[0, head]["average"] += opinions[2 * head + 1, 0]
                opinions[2 * head, 0] = 0.0
    totals["experience"] += weight
    totals["steps"] += 1

    _hidden_slopes(weights, hidden, cells, opinions[2], usual_share * min(importance, HEAVIEST), spare[0])
    _learn_projections(all_ranges, projections, slots, z, hidden, spare[0], weight)
    for head in range(2):
        first, last = (split, end) if head else (0, split)
        _learn_head(weights, at[first:last], x[first:last], opinions[2 * head], importance, spare)
    for i in range(count):
        if ranges.is_settling(all_ranges[slots[i]]):
            for output in range(len(weights)):
                for presence in PRESENCES:
                    weights[output, FIRST_SLOT + PER_SLOT * slots[i] + presence]["rate"] *= SETTLING
        ranges.observe(all_ranges[slots[i]], values[i])
        all_ranges[slots[i]]["last_seen"] = totals["steps"]
    return True


_steps = outer(definition.over_rows(_step))


class Loops:
    """The definition's `step` and `steps`, for one learner."""

    def __init__(self) -> None:
        self._scratch = Scratch(OPINIONS + 9)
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
            loop = cast(Any, _step).compile(tuple(map(numba.typeof, arguments)))
            # River measures a model by all that it refers to, but stops at a function. The loop refers to all of Numba.
            self._compiled = lambda *values: loop(*values)
        return self._compiled(*arguments)

    def steps(self, state: Any, places: Any, rows: Any, targets: Any, importances: Any, out: Any) -> Any:
        return _steps(self._with_scratch(state, rows.shape[1]), places, rows, targets, importances, out)
