"""The loops of `Regressor` and `TDPredictor`.

They take the ordinary case: known keys, the sliding or the plain rule, and no overflow. Otherwise they change nothing
and say so, and the NumPy definition takes the step or raises the error.
"""

import math
from typing import Any

import numpy as np

import fta
from fta._arrays.numba import unsigned
from fta._linear.kernels.shared import add, credits, dense_dot, dot, follow_trace, inner, outer, sliding
from fta._rules import StepRule
from fta_streaming._compiled.tiles import Scratch, add_active_tiles, joined_tables
from fta_streaming._features import Example, Features
from fta_streaming._inputs import Floats
from fta_streaming._moments import WARM_UP, include, weighted_mean

_NOTHING = np.zeros(0)


@inner
def _include(own: Any, value: float, is_target: bool, before: Any, i: int) -> Any:
    """What the value counts as, or NaN if the moments overflowed. Their old fields go into `before`."""
    before[4 * i], before[4 * i + 1] = own["count"], own["mean"]
    before[4 * i + 2], before[4 * i + 3] = own["deviation"], own["reach"]
    return include(own, value, math.inf, is_target)[0] + 0 * own["mean"] + 0 * own["deviation"]


@inner
def _take_back(own: Any, before: Any, i: int) -> None:
    own["count"], own["mean"] = before[4 * i], before[4 * i + 1]
    own["deviation"], own["reach"] = before[4 * i + 2], before[4 * i + 3]
    if own["count"] < WARM_UP:
        own["first"][int(own["count"])] = 0.0


@inner
def _encode(x: Any, features: Any) -> int:
    """`Features._encode`, into the first row of the scratch arrays. It returns the number of entries.

    The first value is NaN if a projection overflowed.
    """
    slots, known, given = x
    moments, directions, standardize, inputs, tiles, bounds, layout, ends, lines, reals, integers = features
    projections = directions.shape[1]
    units = projections if projections and len(slots) else len(slots)
    values, z, at, starts, cells = reals[0], reals[1][:units], integers[0], integers[1], integers[2]
    at[0], values[0] = 0, 1.0
    for unit in range(units):
        z[unit], starts[unit] = 0.0, 1 + (unit if projections else slots[unit]) * tiles
    for i in range(len(slots)):
        slot, value = slots[i], given[known[i]]
        if standardize:
            mean, deviation = moments[slot]["mean"], moments[slot]["deviation"]
            value = (value - mean) / deviation if deviation > 0 else 0.0
        for unit in range(projections):
            z[unit] += value * directions[slot, unit]
        if not projections:
            z[i] = value
    for unit in range(units):
        if projections:
            z[unit] /= math.sqrt(inputs)
            values[0] += 0 * z[unit]
        own = unit if bounds.shape[1] > 1 else 0
        z[unit] = z[unit] if z[unit] > bounds[0, own] else bounds[0, own]
        z[unit] = z[unit] if z[unit] < bounds[1, own] else bounds[1, own]
    return add_active_tiles(z, starts, layout, ends, lines, cells, at, values, 1)  # type: ignore[no-any-return]


@outer
def _predict(weights: Any, x: Any, features: Any) -> Any:
    count = _encode(x, features)
    return dot(weights, features[-1][0][:count], features[-2][0][:count])


@inner
def _step(
    weights: Any,
    eligibility: Any,
    at: Any,
    values: Any,
    size: float,
    error: float,
    revision: float,
    discount: float,
    decay: float,
) -> bool:
    """The end of `fta.td_lambda_update`, in place, unless it would overflow. With no trace it is one step alone."""
    overlap = dot(eligibility, at, values) if len(eligibility) else 0.0
    change, credit = credits(size, error, revision, overlap, discount, decay)
    # No feature is above 1, so these sums bound every new weight and every new entry of the trace.
    bound = abs(change) + abs(credit)
    for i in range(len(at)):
        bound += abs(weights[unsigned(at[i])])
    for i in range(len(eligibility)):
        bound += abs(weights[i]) + abs(eligibility[i]) * (abs(revision) + decay)
    if not bound < math.inf:
        return False
    add(weights, change, at, values)
    if len(eligibility):
        follow_trace(weights, eligibility, revision, discount * decay)
        add(eligibility, credit, at, values)
    return True


@outer
def _learn(learned: Any, trace: Any, x: Any, x_next: Any, features: Any, numbers: Any, slides: bool) -> bool:
    """One step of TD(λ). Regression is the case of no discount and an empty trace, and has the `importance`."""
    (weights, of_target, offset), (eligibility, last_prediction), (slots, known, given) = learned, trace, x
    moments, standardize, reals, integers = features[0], features[2], features[-2], features[-1]
    (reward, discount, a, decay, importance), before, check = numbers, reals[2], 0.0
    total, mean = offset[0], offset[1]
    if standardize:
        if of_target[0]["count"] == WARM_UP - 1:  # The head may have to start again.
            return False
        for i in range(len(slots)):
            check += 0 * _include(moments[slots[i]], given[known[i]], False, before, i)
        reward = _include(of_target[0], reward, True, before, len(slots))
        if importance:
            total, mean = weighted_mean(total, mean, reward, importance)
    following = _predict(weights, x_next, features) if len(last_prediction) else 0.0
    count = _encode(x, features)
    at, values = integers[0][:count], reals[0][:count]
    target, q = reward - mean + discount * following + check, dense_dot(values, values)
    revision = decay * (target - last_prediction[0]) if len(eligibility) else 0.0
    size, error = sliding(a, q) if slides else a, target - dot(weights, at, values)
    if not _step(weights, eligibility, at, values, size, error, revision, discount, decay):
        for i in range(len(slots) + 1 if standardize else 0):
            _take_back(moments[slots[i]] if i < len(slots) else of_target[0], before, i)
        return False
    offset[0], offset[1] = total, mean
    if len(eligibility):
        last_prediction[0] = following
    return True


class Loops:
    def __init__(self, tiles: int, tables: tuple[Any, ...], features: Features, rule: StepRule) -> None:
        self._features, self._tables = features, (tiles, features.bounds, *tables)
        self._scratch, self._per_unit = Scratch(3), 4 + len(tables[0]) * tables[2].shape[1]
        self._slides = rule == fta.step_rules.sliding
        self._has_rule = self._slides or rule == fta.step_rules.plain

    def _state(self, inputs: int) -> tuple[Any, ...]:
        own = self._features
        scratch = self._scratch.of(4 + (inputs + own.projections) * self._per_unit)
        return own.moments, own.directions, own.standardize, len(own.slots), *self._tables, *scratch

    def predict(self, weights: Floats, x: Example) -> Any:
        """NaN if it declines."""
        _, slots, known, _ = self._features.slots.places(x.keys)
        return _predict(weights, (slots, known, x.values), self._state(len(slots)))

    def regress(self, learner: Any, x: Example, target: float, alpha: float, importance: float) -> bool:
        numbers = target, 0.0, alpha * importance, 0.0
        return self.learn_transition(learner, (_NOTHING, _NOTHING), x, x, numbers, importance)

    def learn_transition(
        self, learner: Any, trace: Any, x: Example, x_next: Example, numbers: Any, importance: float = 0.0
    ) -> bool:
        """`numbers` are the reward, the discount, α times the step's weight, and λρ."""
        _, slots, known, unknown = self._features.slots.places(x.keys)
        if len(unknown) or not self._has_rule:
            return False
        now = following = slots, known, x.values
        if x_next is not x:
            _, slots, known, _ = self._features.slots.places(x_next.keys)
            following = slots, known, x_next.values
        state = self._state(len(now[0]) + len(following[0]))
        learned = learner._weights, learner._target, learner._offset
        return bool(_learn(learned, trace, now, following, state, (*numbers, importance), self._slides))


def loops_for(tilings: tuple[fta.Tiling, ...], features: Features, rule: StepRule) -> Loops | None:
    tables = joined_tables(tilings)
    return None if tables is None else Loops(sum(tiling.tiles for tiling in tilings), tables, features, rule)
