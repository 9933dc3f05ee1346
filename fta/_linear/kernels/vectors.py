"""What the loops do with one learner's features.

`slots` is a hash table with linear probing, which finds an index among the entries of a sparse vector.
"""

import math
from typing import Any

from fta._arrays.numba import compiled, unsigned
from fta._linear.direction import LARGEST_Q_DOUBLE, LARGEST_Q_SINGLE
from fta._linear.kernels.shared import dense_dot, inner

_EMPTY = -1


@compiled(inline="always")  # Only a loop that may allocate can return a view.
def row(flat: Any, learner: int, length: int) -> Any:
    start = learner * length if len(flat) > length else 0
    return flat[start : start + length]


@inner
def in_range(at: Any, n: int) -> bool:
    outside: Any = False
    for i in range(len(at)):
        outside |= unsigned(at[i]) >= unsigned(n)
    return not outside


@inner
def copy(source: Any, target: Any) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner
def _slot(slots: Any, at: Any, index: int) -> Any:
    """The slot of the hash table that has this index's place in `at`, or else the free slot where that would go."""
    last = unsigned(len(slots) - 1)  # The length is a power of 2.
    slot = (unsigned(index) * unsigned(0x9E3779B97F4A7C15) >> unsigned(32)) & last
    while slots[slot] != _EMPTY and at[unsigned(slots[slot])] != index:
        slot = (slot + unsigned(1)) & last
    return slot


@inner
def merge_repeats(at: Any, values: Any, slots: Any) -> None:
    for slot in range(len(slots)):
        slots[slot] = _EMPTY
    for i in range(len(at)):
        slot = _slot(slots, at, at[i])
        if slots[slot] == _EMPTY:
            slots[slot] = i
        else:
            values[slots[slot]] += values[i]
            values[i] = 0


@inner
def ordinary_q(q: float, values: Any) -> float:
    """`q`, or inf if the definition would have to scale these values down."""
    return q if q < (LARGEST_Q_DOUBLE if values.itemsize == 8 else LARGEST_Q_SINGLE) else math.inf


@inner
def apply_rates(at: Any, values: Any, rates: Any) -> Any:
    """Turn features without repeats into their direction, and return their `ordinary_q`, or inf for a bad rate."""
    q = 0.0 if len(rates) else dense_dot(values, values)
    for i in range(len(values) if len(rates) else 0):
        rate, x = rates[unsigned(at[i] if len(at) else i)], values[i]
        values[i] = rate * x
        q += values[i] * x if rate >= 0 else math.inf
    return ordinary_q(q, values)


@inner
def push(old_at: Any, old: Any, at: Any, x: Any, slots: Any, new_at: Any, new: Any, overlaps: Any) -> None:
    """Drop a trace's oldest features and append these, merged. `overlaps` gets their product with each that stays."""
    m, staying = len(at), len(old) - len(at)
    copy(old_at[m:], new_at)
    copy(old[m:], new)
    copy(at, new_at[staying:])
    copy(x, new[staying:])
    merged = new[staying:]
    merge_repeats(at, merged, slots)
    for age in range(len(overlaps)):
        total = 0.0
        for i in range(unsigned(age * m), unsigned(age * m + m)):
            place = slots[_slot(slots, at, new_at[i])]
            if place != _EMPTY:
                total += new[i] * merged[unsigned(place)]
        overlaps[age] = total
