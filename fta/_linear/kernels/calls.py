"""The loops' form of each public function of the same name. It returns None to decline."""

from typing import Any

import numpy as np

from fta import step_rules
from fta._arrays import Array, Sparse
from fta._linear.kernels import arrays, loops, sizes
from fta._linear.kernels.arrays import INDEX, NO_INDICES, Declined
from fta._linear.losses import quantile

RULES = {
    type(step_rules.sliding): sizes.SLIDING,
    type(step_rules.plain): sizes.PLAIN,
    type(step_rules.implicit): sizes.IMPLICIT,
    type(step_rules.capped): sizes.CAPPED,
}
_QUANTILE = type(quantile(0.5))
_WORTH_SORTING = 64  # Memory is read nearly twice as fast in order, which repays a sort from this many learners on.


def _rule(rule: Any) -> tuple[int, float]:
    """The rule's number and its parameter."""
    if (number := RULES.get(type(rule))) is not None:
        return number, 0.0
    if type(rule) is step_rules._Normalized:
        return sizes.NORMALIZED, rule.eps
    if type(rule) is step_rules._Substeps and rule.k < 2**53:
        return sizes.SUBSTEPS, float(rule.k)
    raise Declined


def _loss(loss: Any, rule: Any) -> tuple[int, tuple[int, float]]:
    """The loss's number, and the rule to go with it."""
    number, parameter = _rule(rule)
    if loss == "squared":
        return sizes.SQUARED, (number, parameter)
    if number in (sizes.SLIDING, sizes.PLAIN):
        if type(loss) is _QUANTILE:
            return sizes.QUANTILE, (number, loss.tau)
        if loss in ("logistic", "hinge"):
            return sizes.LOGISTIC if loss == "logistic" else sizes.HINGE, (number, parameter)
    raise Declined


def predict(w: Array, x: Any) -> Array | None:
    try:
        flat, n, _ = arrays.weights(w)
        if w.ndim == 1 and type(x) is Sparse and type(x.values) is np.ndarray and x.values.ndim > 1 and x.values.size:
            w = np.empty((*x.values.shape[:-1], 0), w.dtype)  # Only its axes count: the states, as learners of one w.
        x = arrays.features(x, w)
    except Declined:
        return None
    predictions = np.empty(w.shape[:-1], w.dtype)
    return predictions[()] if loops.predict(flat, n, x, predictions.ravel()) else None


def add_step(w: Array, step: Any) -> Array | None:
    try:
        (flat, n, _), (at, values, m) = arrays.weights(w), arrays.features(step, w)
    except Declined:
        return None
    if not w.flags.writeable or np.may_share_memory(w, values):
        return None
    if len(at) == m and len(flat) >= _WORTH_SORTING * n:
        order = at.argsort(stable=True)
        return w if loops.add_in_order(flat, n, at[order], values, order) else None
    return w if loops.add_step(flat, n, at, values, m) else None


def one_step(
    w: Array, x: Any, x_next: Any, numbers: Any, rule: Any, loss: Any, rates: Any, method: str, as_update: bool
) -> Array | Sparse | None:
    """The `*_update` or `*_step` of "sgd", "td" or "residual". `numbers` is target, discount, alpha and importance."""
    is_residual = method == "residual"
    try:
        weights, x, (loss, rule) = arrays.weights(w, rates), arrays.features(x, w), _loss(loss, rule)
        x_next, numbers = x if method == "sgd" else arrays.features(x_next, w), arrays.numbers(w, *numbers)
    except Declined:
        return None
    is_dense = x[0] is NO_INDICES
    if is_residual and is_dense != (x_next[0] is NO_INDICES):
        return None
    length = x[2] + x_next[2] if is_residual and not is_dense else x[2]
    out = np.empty(w.size // weights[1] * length, w.dtype)
    at, slots = (NO_INDICES, NO_INDICES) if is_dense else (np.empty(len(out), INDEX), arrays.slots(length))
    choices = loss, is_residual, as_update and is_dense
    if not loops.one_step(weights, x, x_next, numbers, rule, choices, slots, (at, out, length)):
        return None
    if is_dense:
        return out.reshape(w.shape)
    step = Sparse(at, out) if w.ndim == 1 else Sparse(*(each.reshape(*w.shape[:-1], length) for each in (at, out)))
    return add_step(w.copy(), step) if as_update else step


def _new_predictions(numbers: Array, w: Array) -> Array:
    if w.ndim == 1 and w.dtype == numbers.dtype:
        return numbers[6]
    with np.errstate(over="ignore"):
        return numbers[6::7].astype(w.dtype).reshape(w.shape[:-1])[()]


def td_lambda_update(w: Array, trace: Any, x: Any, x_next: Any, numbers: Any, rule: Any, rates: Any) -> Any:
    """`numbers` is reward, discount, alpha, importance, lam and rho. The result is w and the fields of a trace."""
    eligibility, prediction = trace
    fits = type(eligibility) is np.ndarray and eligibility.shape == w.shape and eligibility.dtype == w.dtype
    if not fits or getattr(prediction, "shape", None) != w.shape[:-1]:
        return None
    try:
        (_, n, rates), x, x_next = arrays.weights(w, rates), arrays.features(x, w), arrays.features(x_next, w)
        numbers, rule = arrays.numbers(w, *numbers, prediction), _rule(rule)
    except Declined:
        return None
    new, eligibility = w.copy(), eligibility.copy()
    scratch = NO_INDICES if x[0] is NO_INDICES else arrays.slots(x[2]), np.empty(x[2], w.dtype)
    if not loops.dense_trace((new.ravel(), n, rates), x, x_next, numbers, rule, scratch, eligibility.ravel()):
        return None
    return new, (eligibility, _new_predictions(numbers, w))


def _for_each(flat: Array, w: Array, *sizes: int) -> Array:
    """Rows as an array with the learners' axes. One row for all becomes a view, which `arrays.rows` sees through."""
    if w.ndim == 1:
        return flat.reshape(sizes)
    many = flat.reshape(-1, *sizes)
    return np.broadcast_to(many[0], w.shape[:-1] + sizes) if len(many) == 1 else many.reshape(w.shape[:-1] + sizes)


def _old_trace(trace: Any, w: Array, horizon: int, m: int) -> tuple[tuple[Array, Array, Array], Any]:
    if trace is None:
        return (np.zeros(horizon * m, INDEX), np.zeros(horizon * m, w.dtype), np.zeros(horizon, w.dtype)), 0.0
    (indices, directions, shares, prediction), shape = trace, (*w.shape[:-1], horizon, m)
    old = arrays.rows(indices, w, INDEX, 2), arrays.rows(directions, w, w.dtype, 2), arrays.rows(shares, w, w.dtype)
    fits = indices.shape == directions.shape == shape and shares.shape == shape[:-1]
    if not fits or getattr(prediction, "shape", None) != shape[:-2]:
        raise Declined
    return old, prediction


def td_lambda_step(w: Array, trace: Any, x: Any, x_next: Any, numbers: Any, rule: Any, rates: Any, horizon: int) -> Any:
    """As `td_lambda_update`, but the result is a step and the fields of a sparse trace."""
    try:
        weights, x, x_next = arrays.weights(w, rates), arrays.features(x, w), arrays.features(x_next, w)
        old, prediction = _old_trace(trace, w, horizon, m := x[2])
        numbers, rule = arrays.numbers(w, *numbers, prediction), _rule(rule)
    except Declined:
        return None
    (_, n, rates), length = weights, horizon * m
    is_shared = len(x[0]) == len(x[1]) == m and len(old[0]) == len(old[1]) == length and len(rates) <= n
    count, dtype = w.size // n, w.dtype
    stored = length if is_shared else count * length
    new = at, directions, shares = np.empty(stored, INDEX), np.empty(stored, dtype), np.empty(count * horizon, dtype)
    scratch, step = (arrays.slots(m), np.empty(horizon - 1, dtype)), np.empty(count * length, dtype)
    if not loops.sparse_trace(weights, x, x_next, numbers, rule, scratch, old, new, step):
        return None
    fields = _for_each(at, w, horizon, m), _for_each(directions, w, horizon, m), _for_each(shares, w, horizon)
    return Sparse(_for_each(at, w, length), _for_each(step, w, length)), (*fields, _new_predictions(numbers, w))
