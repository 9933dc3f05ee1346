"""One step of the learners that need no settings.

                  ┌────────────────────────────────────────→ linear head ─┐
    standardized ─┼──────────────────────────→ FTA ─┬──────→ tile head ───┴─→ blend
    inputs        └─→ 32 learned projections → FTA ─┘

Each head learns from its own error, by sliding steps whose rates tune themselves. Each gives two opinions: that of its
weights, which follow change, and that of their recent averages, which cancel noise. The blend favours whichever
opinions have lately been right. The projections learn from the tile head's error, through FTA's slope.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import fta
from fta._tiles import double_tables
from fta_streaming._auto import moments, verdict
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
    PER_INPUT,
    RATE,
    SQUARES,
    STEPS,
    TILE_INTERCEPT,
    TILES,
    TILING,
    VISITS,
    WEIGHT,
    State,
)
from fta_streaming._inputs import Floats, Indices

FARTHEST = 6.0  # Standard deviations, for the linear terms and the projections.
META_RATE, LOWEST_RATE = 0.2, 1e-9
AVERAGE_RATE = 0.02
PROJECTION_RATE, SQUARES_FADE, LEAST_SQUARE = 0.07, 0.999, 1e-15


def _active(at: list[Any], values: list[Any]) -> fta.Sparse:
    indices, x = np.concatenate(at), np.concatenate(values)
    return fta.Sparse(indices[x != 0], x[x != 0])


def _learn_head(heads: Floats, x: fta.Sparse, errors: Floats, importance: float) -> None:
    own = heads[:, x.indices]
    w, a = own[..., WEIGHT], importance * (errors != 0)
    tuned = fta.TunedRates(own[..., RATE], own[..., MEMORY], own[..., NORMALIZER])
    tuned = fta.tune_rates(tuned, x.values, errors, importance=a, meta_rate=META_RATE)
    # From weights of 0, a step towards the error is the step that these weights would take towards the target.
    w += fta.sgd_step(np.zeros_like(w), x.values, errors, alpha=1.0, importance=a, rates=tuned.rates)
    own[..., RATE], own[..., MEMORY], own[..., NORMALIZER] = np.maximum(tuned.rates, LOWEST_RATE), *tuned[1:]
    own[..., VISITS] += 1
    own[..., AVERAGE] += np.maximum(AVERAGE_RATE, 3 / (own[..., VISITS] + 2)) * (w - own[..., AVERAGE])
    heads[:, x.indices] = own


def _hidden_gradient(heads: Floats, hidden: Floats, windows: Indices, errors: Floats) -> Floats:
    """How fast the tile head's loss falls as each hidden unit rises."""
    tables: Any = double_tables(TILING)
    cells = np.searchsorted(tables.ends.host[0], hidden.clip(-BOUND, BOUND), side="right")
    pull = errors @ heads[:, windows, WEIGHT]
    return np.where(np.abs(hidden) < BOUND, (pull.reshape(HIDDEN, -1) * tables.windows.slope.host.T[cells]).sum(1), 0.0)


@np.errstate(over="ignore", under="ignore")
def step(
    slots: Indices,
    known: Indices,
    given: Floats,
    target: float,
    importance: float,
    classifies: bool,
    state: State,
    out: Floats,
) -> None:
    """Fill `out` with the prediction, and then learn unless `importance` is 0.

    The input in `slots[i]` has the value `given[known[i]]`, which is NaN if it is missing.
    """
    inputs, projections, heads, totals = state
    present = ~np.isnan(given[known])
    slots, values = slots[present], given[known][present]
    z = np.array([moments.standard_score(inputs[slot], v, FARTHEST) for slot, v in zip(slots, values, strict=True)])
    hidden = z @ projections[slots, DIRECTION]
    starts = FIRST_INPUT + PER_INPUT * slots
    tiles = fta.active_tiles(np.concatenate([hidden, z]).clip(-BOUND, BOUND), TILING)
    unit, tile = np.divmod(tiles.indices, TILES)
    at = np.concatenate([FIRST_HIDDEN + TILES * np.arange(HIDDEN), starts + 1])[unit] + tile
    features = _active([[LINEAR_INTERCEPT], starts], [[1.0], z]), _active([[TILE_INTERCEPT], at], [[1.0], tiles.values])

    opinions = np.concatenate([fta.predict(heads[:, x.indices].T[[WEIGHT, AVERAGE]].mT, x.values) for x in features])
    scores = np.empty(len(heads))
    verdict.blend(opinions, totals, scores)
    verdict.announce(scores, totals, classifies, out)
    if not importance:
        return

    if classifies:
        verdict.sharpen(scores, totals, out, int(target), importance)
    verdict.judge(opinions, len(heads), totals, classifies, target, importance)
    linear_errors, tile_errors = opinions[::2]
    gradient = np.outer(z, _hidden_gradient(heads, hidden, at[unit < HIDDEN], tile_errors))
    gradient *= min(importance, verdict.HEAVIEST)
    projections[slots, SQUARES] = squares = SQUARES_FADE * projections[slots, SQUARES] + gradient**2 + LEAST_SQUARE
    projections[slots, DIRECTION] += PROJECTION_RATE * gradient / np.sqrt(squares)
    _learn_head(heads, features[0], linear_errors, importance)
    _learn_head(heads, features[1], tile_errors, importance)
    for slot, value in zip(slots, values, strict=True):
        moments.include(inputs[slot], value, min(importance, 1.0))
    inputs[slots, LAST_SEEN] = totals[STEPS]


def over_rows(step: Callable[..., None]) -> Callable[..., int]:
    """A loop of steps, written so that Numba can compile it too."""

    def steps(
        first: int, places: Any, rows: Any, targets: Any, importances: Any, classifies: bool, state: Any, out: Any
    ) -> int:
        """Step from the `first` row on. Stop at one that brings a new input or class, and return its number."""
        (slots, known, unknown), heads = places, state[2]
        for row in range(first, len(rows)):
            target, importance = targets[row], importances[row]
            if importance:
                if classifies and target >= len(heads):
                    return row
                for column in unknown:
                    if not np.isnan(rows[row, column]):
                        return row
            step(slots, known, rows[row], target, importance, classifies, state, out[row])
        return len(rows)

    return steps


steps = over_rows(step)
