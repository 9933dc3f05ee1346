"""The loops of `AutoRegressor` and `AutoClassifier`. They follow _auto/definition.py."""

import math
from typing import Any, cast

import numpy as np
from numba.extending import register_jitable

from fta._arrays.numba import unsigned
from fta._linear.kernels.shared import INNER, inner, outer, sliding
from fta_streaming._auto import definition, moments, verdict
from fta_streaming._auto.definition import (
    AVERAGE_RATE,
    FARTHEST,
    LEAST_SQUARE,
    LOWEST_RATE,
    META_RATE,
    PROJECTION_RATE,
    SQUARES_FADE,
)
from fta_streaming._auto.state import (
    AVERAGE,
    BOUND,
    DIRECTION,
    FIRST_HIDDEN,
    FIRST_INPUT,
    HIDDEN,
    LAST_SEEN,
    LINEAR_INTERCEPT,
    MEMORY,
    NORMALIZER,
    OPINIONS,
    PER_INPUT,
    RATE,
    SQUARES,
    STEPS,
    TILE_INTERCEPT,
    TILES,
    TILING,
    VISITS,
    WEIGHT,
)
from fta_streaming._compiled.tiles import SLOPE, TILE, Scratch, add_active_tiles, joined_tables

_SHARED: list[Any] = [moments.standard_score, moments.reach, moments.include]
_SHARED += [verdict.blend, verdict.announce, verdict.sharpen, verdict.judge]
for _function in _SHARED:
    register_jitable(**INNER)(_function)

_LAYOUT, _ENDS, _LINES = cast(tuple[Any, Any, Any], joined_tables((TILING,)))
_WINDOW = _LINES.shape[1]
_FORGETTING, _SATURATED = 0.01, 16.0  # Those of `fta.tune_rates`.
_EXP_SERIES = np.array([1 / math.factorial(n) for n in range(12)][::-1])  # Right to the last digit up to META_RATE.


@inner
def _opine(heads: Any, at: Any, x: Any, latest: Any, averaged: Any) -> None:
    for output in range(len(heads)):
        own, by_weights, by_averages = heads[output], 0.0, 0.0
        for i in range(len(at)):
            by_weights += own[unsigned(at[i]), WEIGHT] * x[i]
            by_averages += own[unsigned(at[i]), AVERAGE] * x[i]
        latest[output], averaged[output] = by_weights, by_averages


@inner
def _tune(own: Any, at: Any, x: Any, error: float, importance: float, growths: Any, divisors: Any) -> float:
    """The rates and normalizers of `fta.tune_rates`. It returns the new q."""
    for i in range(len(at)):
        k, value = unsigned(at[i]), x[i]
        evidence, reach = importance * error * (value * own[k, MEMORY]), own[k, RATE] * value * value
        strength, normalizer = abs(evidence), own[k, NORMALIZER]
        normalizer = max(strength, normalizer + min(_FORGETTING * importance * reach, 1.0) * (strength - normalizer))
        own[k, NORMALIZER] = normalizer
        growths[i] = min(evidence, 0.0) if reach > _SATURATED else evidence
        divisors[i] = normalizer if normalizer > 0 else 1.0
    for i in range(len(at)):  # In a loop of its own, and as a series, exp takes several numbers an instruction.
        power, total = META_RATE * (growths[i] / divisors[i]), 0.0
        for term in range(len(_EXP_SERIES)):
            total = total * power + _EXP_SERIES[term]
        growths[i] = total
    q = 0.0
    for i in range(len(at)):
        rate = own[unsigned(at[i]), RATE] * growths[i]
        own[unsigned(at[i]), RATE] = rate
        q += rate * x[i] * x[i]
    return q


@inner
def _learn_head(heads: Any, at: Any, x: Any, errors: Any, importance: float, spare: Any) -> None:
    for output in range(len(heads)):
        own, error = heads[output], errors[output]
        size = sliding(importance, _tune(own, at, x, error, importance, spare[0], spare[1])) if error else 0.0
        for i in range(len(at)):
            k, value = unsigned(at[i]), x[i]
            rate, average, visits = own[k, RATE], own[k, AVERAGE], own[k, VISITS] + 1
            step = size * rate * value
            weight, memory = own[k, WEIGHT] + error * step, own[k, MEMORY] * (1 - step * value) + error * step
            own[k, WEIGHT], own[k, RATE], own[k, MEMORY] = weight, max(rate, LOWEST_RATE), memory
            own[k, AVERAGE], own[k, VISITS] = average + max(AVERAGE_RATE, 3 / (visits + 2)) * (weight - average), visits


@inner
def _learn_projections(
    projections: Any, heads: Any, slots: Any, z: Any, hidden: Any, cells: Any, errors: Any, importance: float
) -> None:
    """`hidden` is overwritten with its gradient."""
    for unit in range(HIDDEN):
        total, cell = 0.0, unsigned(cells[unit])
        if abs(hidden[unit]) < BOUND:
            first = FIRST_HIDDEN + unit * TILES + int(_LINES[cell, 0, TILE])
            for output in range(len(heads)):
                for i in range(_WINDOW):
                    total += errors[output] * heads[output, unsigned(first + i), WEIGHT] * _LINES[cell, i, SLOPE]
        hidden[unit] = total * min(importance, verdict.HEAVIEST)
    for i in range(len(z)):
        own, value = projections[slots[i]], z[i]
        for unit in range(HIDDEN):
            gradient = value * hidden[unit]
            own[SQUARES, unit] = SQUARES_FADE * own[SQUARES, unit] + gradient * gradient + LEAST_SQUARE
            own[DIRECTION, unit] += PROJECTION_RATE * gradient / math.sqrt(own[SQUARES, unit])


@inner
def _project(projections: Any, slots: Any, z: Any, hidden: Any, units: Any, starts: Any) -> None:
    """Fill `hidden`, and for it and then the inputs, `units` with the values to tile and `starts` with their tiles."""
    for unit in range(HIDDEN):
        hidden[unit] = 0.0
    for i in range(len(z)):
        slot, value = unsigned(slots[i]), z[i]
        units[HIDDEN + i], starts[HIDDEN + i] = min(max(value, -BOUND), BOUND), FIRST_INPUT + PER_INPUT * slots[i] + 1
        for unit in range(HIDDEN):
            hidden[unit] += value * projections[slot, DIRECTION, unit]
    for unit in range(HIDDEN):
        units[unit], starts[unit] = min(max(hidden[unit], -BOUND), BOUND), FIRST_HIDDEN + TILES * unit


@outer
def _step(
    slots: Any, known: Any, given: Any, target: float, importance: float, classifies: bool, state: Any, out: Any
) -> None:
    inputs, projections, heads, totals, reals, integers = state
    opinions, scores, spare = reals[:OPINIONS], reals[OPINIONS][: len(heads)], reals[-2:]
    x, z, hidden, units = reals[-6], reals[-5], reals[-4], reals[-3]
    at, present, starts, cells = integers[0], integers[1], integers[2], integers[3]

    at[0], x[0], count, linear = LINEAR_INTERCEPT, 1.0, 0, 1
    for i in range(len(slots)):
        if not math.isnan(given[known[i]]):
            present[count], z[count] = slots[i], moments.standard_score(inputs[slots[i]], given[known[i]], FARTHEST)
            at[linear], x[linear] = FIRST_INPUT + PER_INPUT * slots[i], z[count]
            linear += z[count] != 0
            count += 1
    z = z[:count]
    _project(projections, present, z, hidden, units, starts)
    at[linear], x[linear] = TILE_INTERCEPT, 1.0
    end = add_active_tiles(units[: HIDDEN + count], starts, _LAYOUT, _ENDS, _LINES, cells, at, x, linear + 1)

    for head in range(2):
        first, last = (linear, end) if head else (0, linear)
        _opine(heads, at[first:last], x[first:last], opinions[2 * head], opinions[2 * head + 1])
    verdict.blend(opinions, totals, scores)
    verdict.announce(scores, totals, classifies, out)
    if not importance:
        return

    if classifies:
        verdict.sharpen(scores, totals, out, int(target), importance)
    verdict.judge(opinions, len(heads), totals, classifies, target, importance)
    _learn_projections(projections, heads, present, z, hidden, cells, opinions[2], importance)
    for head in range(2):
        first, last = (linear, end) if head else (0, linear)
        _learn_head(heads, at[first:last], x[first:last], opinions[2 * head], importance, spare)
    for i in range(len(slots)):
        if not math.isnan(given[known[i]]):
            moments.include(inputs[slots[i]], given[known[i]], min(importance, 1.0))
            inputs[slots[i], LAST_SEEN] = totals[STEPS]


_steps = outer(definition.over_rows(_step))


class Loops:
    """The definition's `step` and `steps`, for one learner."""

    def __init__(self) -> None:
        self._scratch = Scratch(OPINIONS + 7)

    def _with_scratch(self, state: Any, inputs: int) -> tuple[Any, ...]:
        return *state, *self._scratch.of(2 + inputs + (HIDDEN + inputs) * _WINDOW + len(state.heads))

    def step(
        self,
        slots: Any,
        known: Any,
        given: Any,
        target: float,
        importance: float,
        classifies: bool,
        state: Any,
        out: Any,
    ) -> None:
        _step(slots, known, given, target, importance, classifies, self._with_scratch(state, len(slots)), out)

    def steps(
        self, first: int, places: Any, rows: Any, targets: Any, importances: Any, classifies: bool, state: Any, out: Any
    ) -> Any:
        return _steps(
            first, places, rows, targets, importances, classifies, self._with_scratch(state, rows.shape[1]), out
        )
