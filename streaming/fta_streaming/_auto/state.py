"""All that a learner has learned, as four arrays, and how they grow.

The constants here and in the neighbouring modules were chosen on the tuning half of `fta-reproduce streaming`.
"""

import math
from typing import NamedTuple

import numpy as np

import fta
from fta_streaming._auto.moments import MOMENTS
from fta_streaming._inputs import Floats, Indices
from fta_streaming._slots import with_room

BOUND, TILES, HIDDEN = 4.0, 16, 32
TILING = fta.Tiling(-BOUND, BOUND, TILES, ramp="continuous")

# The features: each head's intercept, the hidden units' tiles, and then for each slot its linear term and its tiles.
LINEAR_INTERCEPT, TILE_INTERCEPT, FIRST_HIDDEN = range(3)
FIRST_INPUT, PER_INPUT = FIRST_HIDDEN + HIDDEN * TILES, 1 + TILES

# The columns of each array.
SHARE, LAST_SEEN = MOMENTS, MOMENTS + 1
DIRECTION, SQUARES = range(2)
WEIGHT, RATE, MEMORY, NORMALIZER, AVERAGE, VISITS = range(6)
STEPS, SHARPNESS, FIRST_LOSS = MOMENTS, MOMENTS + 1, MOMENTS + 2
OPINIONS = 4  # The linear head's weights and their averages, then the tile head's.

# First rates. The last three are shared out among the units, so that a step does not grow with their number.
_INTERCEPT_RATE, _LINEAR_RATE, _INPUT_TILE_RATE, _HIDDEN_TILE_RATE = 0.015, 0.4, 0.1, 0.1
_INPUTS_OF_A_UNIT, _FIRST_SPREAD = 3, 0.85
_FIRST_SHARPNESS = 5.0


class State(NamedTuple):
    """The arrays may have room for more slots than are in use.

    Attributes
    ----------
    inputs : (slots, 8)
        Each input's moments, its share of the first rates, and the last step that had it.
    projections : (slots, 2, HIDDEN)
        Its weight in each hidden unit, and a fading sum of that weight's squared gradients.
    heads : (outputs, features, 6)
        Each weight, the fields of its `fta.TunedRates`, its recent average, and the steps that have had it.
    totals : (12,)
        The target's moments, the steps taken, the sharpness of probabilities, and each opinion's recent loss.
    """

    inputs: Floats
    projections: Floats
    heads: Floats
    totals: Floats


def _features(slots: int) -> int:
    return FIRST_INPUT + slots * PER_INPUT


def blank(slots: int, outputs: int) -> State:
    totals = np.zeros(FIRST_LOSS + OPINIONS)
    totals[SHARPNESS] = _FIRST_SHARPNESS
    heads = np.zeros((outputs, _features(slots), VISITS + 1))
    return State(np.zeros((slots, LAST_SEEN + 1)), np.zeros((slots, 2, HIDDEN)), heads, totals)


def in_use(state: State, slots: int) -> State:
    """Views without the spare room."""
    return State(state.inputs[:slots], state.projections[:slots], state.heads[:, : _features(slots)], state.totals)


def _input_rates(shares: Floats) -> Floats:
    return np.outer(shares, [_LINEAR_RATE] + [_INPUT_TILE_RATE] * TILES).ravel()


def with_output(state: State) -> State:
    head = np.zeros((1, *state.heads.shape[1:]))
    head[0, :FIRST_HIDDEN, RATE] = _INTERCEPT_RATE
    head[0, FIRST_HIDDEN:FIRST_INPUT, RATE] = _HIDDEN_TILE_RATE / HIDDEN
    head[0, FIRST_INPUT:, RATE] = _input_rates(state.inputs[:, SHARE])
    return state._replace(heads=np.concatenate([state.heads, head]))


def with_inputs(state: State, first: int, count: int, present: int, seed: int) -> State:
    """Start `count` slots from the `first` free one, for inputs that came in an example of `present` inputs."""
    inputs, projections = with_room(state.inputs, first + count), with_room(state.projections, first + count)
    heads = state.heads
    if more := _features(len(inputs)) - heads.shape[1]:
        heads = np.pad(heads, [(0, 0), (0, more), (0, 0)])
    new = slice(first, first + count)
    inputs[new, SHARE] = 1 / present
    heads[:, _features(first) : _features(first + count), RATE] = _input_rates(inputs[new, SHARE])
    rng, feeding = np.random.default_rng([seed, int(state.totals[STEPS])]), min(present, _INPUTS_OF_A_UNIT)
    feeds = rng.random((count, HIDDEN)) < feeding / present
    projections[new, DIRECTION] = feeds * rng.normal(0, _FIRST_SPREAD / math.sqrt(feeding), (count, HIDDEN))
    return State(inputs, projections, heads, state.totals)


def keeping(state: State, slots: Indices) -> State:
    """Only these slots, numbered from 0 again."""
    own = FIRST_INPUT + PER_INPUT * slots[:, None] + np.arange(PER_INPUT)
    heads = state.heads.take(np.concatenate([np.arange(FIRST_INPUT), own.ravel()]), axis=1)
    return State(state.inputs[slots], state.projections[slots], heads, state.totals)
