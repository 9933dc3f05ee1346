"""A call's arguments as the flat arrays that the loops take. One learner's pass as they are, since that is quickest."""

from typing import Any

import numpy as np

from fta._arrays import Array, Sparse

INDEX = np.dtype(np.intp)
NO_INDICES = np.empty(0, INDEX)
FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_NO_RATES = {dtype: np.empty(0, dtype) for dtype in FLOATS}
NUMBER_TYPES = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_])


class Declined(Exception):
    """The arguments are not for the loops. They may be wrong, or only unusual."""


def weights(w: Array, rates: Any = None) -> tuple[Array, int, Array]:
    """The weights, their number for each learner, and the rates. Neither array is copied, which would cost O(n)."""
    flat_rates = _NO_RATES.get(w.dtype)
    if flat_rates is None or not w.size or (w.ndim != 1 and not (w.ndim and w.flags.c_contiguous)):
        raise Declined
    if rates is not None:
        fits = type(rates) is np.ndarray and rates.dtype == w.dtype and rates.shape in (w.shape, w.shape[-1:])
        if not (fits and rates.flags.c_contiguous):
            raise Declined
        flat_rates = rates.ravel()
    return (w, len(w), flat_rates) if w.ndim == 1 else (w.ravel(), w.shape[-1], flat_rates)


def _broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    try:
        return array if array.shape == shape else np.broadcast_to(array, shape)
    except ValueError:
        raise Declined from None


def rows(array: Any, w: Array, dtype: Any, own_axes: int = 1) -> Array:
    """An array whose axes before its `own_axes` last ones broadcast to the learners: one row for each, or for all."""
    if type(array) is not np.ndarray or array.ndim < own_axes:
        raise Declined
    if leading := array.ndim - own_axes:
        array = _broadcast(array, w.shape[:-1] + array.shape[leading:])
        if not any(array.strides[: w.ndim - 1]):
            array = array[(0,) * (w.ndim - 1)]
    if array.dtype != dtype:
        if array.dtype.kind not in ("iu" if dtype is INDEX else "fiub"):
            raise Declined
        with np.errstate(over="ignore"):
            array = array.astype(dtype)
    return array.ravel()


def features(x: Any, w: Array) -> tuple[Array, Array, int]:
    """The indices, the values, and their number for each learner."""
    if type(x) is np.ndarray:
        if x.shape == w.shape and x.ndim == 1 and x.dtype == w.dtype:
            return NO_INDICES, x, len(x)
        if x.shape[-1:] == w.shape[-1:]:
            return NO_INDICES, rows(x, w, w.dtype), x.shape[-1]
    elif type(x) is Sparse:
        at, values = x
        is_ready = type(at) is type(values) is np.ndarray and at.dtype is INDEX and values.dtype is w.dtype
        if is_ready and at.ndim == values.ndim == 1 and len(at) == len(values) > 0:
            return at, values, len(at)
        at, values = rows(x.indices, w, INDEX), rows(x.values, w, w.dtype)
        if x.indices.shape == x.values.shape and len(at):
            return at, values, x.indices.shape[-1]
    raise Declined


def numbers(w: Array, *given: Any) -> Array:
    """A row of these numbers for each learner, in float64."""
    if w.ndim == 1 and NUMBER_TYPES.issuperset(map(type, given)):
        return np.array(given, float)
    table = np.empty((*w.shape[:-1], len(given)))
    for column, each in enumerate(given):
        if type(each) not in NUMBER_TYPES:
            if type(each) is not np.ndarray or each.dtype.kind not in "fiub":
                raise Declined
            each = _broadcast(each, w.shape[:-1])
        table[..., column] = each
    return table.ravel()


def slots(entries: int) -> Array:
    """Room for a hash table of this many indices. Its load factor is at most 1/8, so collisions are rare."""
    return np.empty(8 << entries.bit_length(), INDEX)
