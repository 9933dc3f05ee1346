"""The state that each of a layer's recent calls used.

Activation checkpointing repeats a call during the backward pass. By then later calls may have moved the state on, and
no framework says which call is being repeated. So a call is recognized by its batch's sum of squares.
"""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

from fta._arrays import Array, Namespace

_MOST_CALLS = 4096
_SLACK = 2.0**-20  # A GPU may sum in another order the second time.

# Rows of (sum of squares, *state), newest first. They are kept outside the layers, so no copy or file holds them.
_calls: WeakKeyDictionary[Any, tuple[Hashable, Array]] = WeakKeyDictionary()


def _mark(xp: Namespace, total: Array, state: Array) -> Array:
    total = xp.reshape(xp.cast(total, state.dtype), (1,))
    return xp.where(xp.isfinite(total), total, -1.0)


def remember(xp: Namespace, layer: Any, home: Hashable, total: Array, state: Array) -> None:
    rows = xp.concat([_mark(xp, total, state), state], axis=0)[None, :]
    earlier_home, earlier = _calls.get(layer, (None, None))
    if earlier is not None and earlier_home == home:
        rows = xp.concat([rows, earlier[: _MOST_CALLS - 1]], axis=0)
    _calls[layer] = home, rows


def recall(xp: Namespace, layer: Any, total: Array, state: Array) -> Array:
    """The state of the newest call with this sum of squares, or `state` if no call is remembered."""
    if layer not in _calls:
        return state
    rows, mark = _calls[layer][1], _mark(xp, total, state)
    distance = xp.abs(rows[:, :1] - mark)
    matches = distance <= _SLACK * xp.abs(mark) - xp.max(-distance)
    newest = matches & (xp.cumulative_sum(xp.astype(matches, rows.dtype), axis=0) == 1)
    return xp.sum(xp.where(newest, rows[:, 1:], 0.0), axis=0)
