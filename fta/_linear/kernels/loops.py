"""The loops over the learners. Each returns False to decline.

Every array is flat, so that one compiled loop serves one learner and many. It holds a row for each learner, or one row
for all. What is absent is empty: `rates`, and the indices of a dense vector.

- `weights` is the weights, their number n for each learner, and the rates.
- `x` and `x_next` are the indices, the values, and their number m for each learner.
- `numbers` has a row for each learner with the call's single numbers, as sizes.py takes them.
"""

import math
from typing import Any

from fta._arrays.numba import unsigned
from fta._linear.kernels import sizes
from fta._linear.kernels.shared import add, dense_dot, dot, follow_trace, inner, outer
from fta._linear.kernels.vectors import apply_rates, copy, in_range, merge_repeats, push, row


@inner
def _dot(table: Any, n: int, x: Any, learner: int) -> Any:
    at, values, m = x
    return dot(row(table, learner, n), row(at, learner, m), row(values, learner, m))


@inner
def _predict_next(w: Any, n: int, x_next: Any, learner: int, discount: float) -> Any:
    return _dot(w, n, x_next, learner) if discount else 0.0


@outer
def predict(w: Any, n: int, x: Any, predictions: Any) -> bool:
    if not in_range(x[0], n):
        return False
    for learner in range(len(predictions)):
        predictions[learner] = _dot(w, n, x, learner)
    return True


@outer
def add_step(w: Any, n: int, at: Any, values: Any, m: int) -> bool:
    if not in_range(at, n):
        return False
    for learner in range(len(w) // n):
        add(row(w, learner, n), 1.0, row(at, learner, m), row(values, learner, m))
    return True


@outer
def add_in_order(w: Any, n: int, at: Any, values: Any, order: Any) -> bool:
    """`add_step` for indices that all learners share. They come sorted, and `order` says where their values are."""
    if not in_range(at, n):
        return False
    for learner in range(len(w) // n):
        weights, step = row(w, learner, n), row(values, learner, len(at))
        for i in range(len(at)):
            weights[unsigned(at[i])] += step[unsigned(order[i])]
    return True


@outer
def one_step(weights: Any, x: Any, x_next: Any, numbers: Any, rule: Any, choices: Any, slots: Any, step: Any) -> bool:
    """TD, residual gradient, or SGD as TD with a discount of 0.

    With `adds_w`, the dense `step` gets the new weights instead.
    """
    (w, n, rates), (at, values, m), (at_next, values_next, m_next) = weights, x, x_next
    (loss, is_residual, adds_w), length = choices, step[2]
    if not (in_range(at, n) and in_range(at_next, n)):
        return False
    for learner in range(len(w) // n):
        scalars, where, out = row(numbers, learner, 4), row(step[0], learner, length), row(step[1], learner, length)
        copy(row(at, learner, m), where)
        copy(row(values, learner, m), out)
        if is_residual:  # A sparse x_next follows x, and a dense one is added to it.
            subtracted = out[length - m_next :]
            copy(row(at_next, learner, m_next), where[m:])
            for i, value in enumerate(row(values_next, learner, m_next)):
                subtracted[i] = (0.0 if len(at) else subtracted[i]) - (scalars[1] * value if scalars[1] else 0.0)
        merge_repeats(where, out, slots)
        q, prediction = apply_rates(where, out, row(rates, learner, n)), _dot(w, n, x, learner)
        if loss == sizes.SQUARED:
            move = sizes.move(rule, scalars, q, prediction, _predict_next(w, n, x_next, learner, scalars[1]))
        else:
            move = sizes.loss_move(loss, rule, scalars, q, prediction)
        if abs(move) == math.inf:
            return False
        old = row(w, learner, n)
        for i in range(length):
            out[i] = old[i] + move * out[i] if adds_w else move * out[i]
    return True


@outer
def dense_trace(weights: Any, x: Any, x_next: Any, numbers: Any, rule: Any, scratch: Any, eligibility: Any) -> bool:
    """TD(λ), in place on copies of the weights and the trace. Each learner's last number gets its new prediction."""
    (w, n, rates), (at, values, m), (slots, direction) = weights, x, scratch
    if not (in_range(at, n) and in_range(x_next[0], n)):
        return False
    for learner in range(len(w) // n):
        scalars, where = row(numbers, learner, 7), row(at, learner, m)
        copy(row(values, learner, m), direction)
        merge_repeats(where, direction, slots)
        q = apply_rates(where, direction, row(rates, learner, n))
        next_value = _predict_next(w, n, x_next, learner, scalars[1])
        prediction, overlap = _dot(w, n, x, learner), _dot(eligibility, n, x, learner)
        move, credit, revision, kept = sizes.trace_moves(rule, scalars, q, prediction, next_value, overlap)
        if abs(move) == math.inf:
            return False
        scalars[6], new, trace = next_value, row(w, learner, n), row(eligibility, learner, n)
        follow_trace(new, trace, revision, kept)
        add(new, move, where, direction)
        add(trace, credit, where, direction)
    return True


@outer
def sparse_trace(
    weights: Any, x: Any, x_next: Any, numbers: Any, rule: Any, scratch: Any, old: Any, new: Any, step: Any
) -> bool:
    """As `dense_trace`, over a horizon. The `old` and the `new` trace are each indices, directions and shares."""
    (w, n, rates), (at, values, m), (slots, overlaps) = weights, x, scratch
    if not (in_range(at, n) and in_range(x_next[0], n) and in_range(old[0], n)):
        return False
    horizon, q = len(overlaps) + 1, 0.0
    length = horizon * m
    for learner in range(len(w) // n):
        scalars, directions = row(numbers, learner, 7), row(new[1], learner, length)
        if not learner or len(new[1]) > length:  # Learners that share their features share this work.
            where, indices = row(at, learner, m), row(new[0], learner, length)
            past_at, past = row(old[0], learner, length), row(old[1], learner, length)
            push(past_at, past, where, row(values, learner, m), slots, indices, directions, overlaps)
            q = apply_rates(where, directions[length - m :], row(rates, learner, n))
        shares, next_value = row(old[2], learner, horizon)[1:], _predict_next(w, n, x_next, learner, scalars[1])
        prediction, overlap = _dot(w, n, x, learner), dense_dot(shares, overlaps)
        move, credit, revision, kept = sizes.trace_moves(rule, scalars, q, prediction, next_value, overlap)
        if abs(move) == math.inf:
            return False
        scalars[6], out, faded = next_value, row(step, learner, length), row(new[2], learner, horizon)
        for age in range(horizon):
            factor, faded[age] = (revision * shares[age], kept * shares[age]) if age < horizon - 1 else (move, credit)
            for i in range(unsigned(age * m), unsigned(age * m + m)):
                out[i] = factor * directions[i]
    return True
