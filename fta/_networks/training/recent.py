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


def _comparable(xp: Namespace, totals: Array) -> Array:
    return xp.where(xp.isfinite(totals), totals, -1.0)


def remember(xp: Namespace, layer: Any, home: Hashable, total: Array, state: Array) -> None:
    rows = xp.concat([xp.cast(total, state.dtype)[None], state], axis=0)[None, :]
    earlier_home, earlier = _calls.get(layer, (None, None))
    if earlier is not None and earlier_home == home:
        rows = xp.concat([rows, earlier[: _MOST_CALLS - 1]], axis=0)
    _calls[layer] = home, rows


def recall(xp: Namespace, layer: Any, total: Array, state: Array) -> Array:
    """The state of the newest call with this sum of squares, or `state` if no call is remembered."""
    if layer not in _calls:
        return state
    rows, wanted = _calls[layer][1], _comparable(xp, xp.cast(total, state.dtype))
    distance = xp.abs(_comparable(xp, rows[:, :1]) - wanted)
    least = -xp.max(-distance)
    matches = distance <= least + _SLACK * xp.abs(wanted)
    newest = matches & (xp.cumulative_sum(xp.astype(matches, rows.dtype), axis=0) == 1)
    return xp.sum(xp.where(newest, rows[:, 1:], 0.0), axis=0)
