"""Sparse feature vectors."""

import sys
from typing import Any, NamedTuple

import numpy as np

from fta._arrays.namespace import Array, Namespace

# Up to these many entries, comparing all pairs and filling a Python set find repeats sooner than sorting does.
_FEW_PAIRS, _FEW_FOR_A_SET = 32, 128
_INDEX, _UNSIGNED = np.dtype(np.intp), np.dtype(np.uintp)  # Read as unsigned, a negative index is the largest.


class Sparse(NamedTuple):
    """The non-zero entries of feature vectors, such as a tile coder's or those of `fta.active_tiles`.

    Repeated indices add up. Padding has any index that is in range, and the value 0.

    Attributes
    ----------
    indices : integer array of shape (..., m)
        Positions in the full vector, from 0. One that is negative or too large is an IndexError in NumPy, and an error
        in eager PyTorch and TensorFlow. In JAX, MLX and compiled code, it makes that learner's result NaN.
    values : array of shape (..., m)

    Examples
    --------
    >>> import fta
    >>> fta.sgd_update([0.0, 0.0, 0.0], fta.Sparse([2], [1.0]), 5.0, alpha=1e9)
    array([0., 0., 5.])
    """

    indices: Array
    values: Array


def is_ready_for(vector: Any, x: Sparse) -> bool:
    """Whether these are one NumPy vector and entries of it that need no conversion. It suits a Python loop."""
    indices, values = x
    return (
        type(vector) is type(indices) is type(values) is np.ndarray
        and vector.ndim == indices.ndim == 1
        and indices.shape == values.shape != (0,)
        and indices.dtype is _INDEX
        and values.dtype is vector.dtype
        and 0 <= indices.item(indices.view(_UNSIGNED).argmax()) < len(vector)
    )


def is_scipy_sparse(x: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(x))


def from_scipy(x: Any) -> Sparse:
    """The rows of a SciPy sparse array, padded to one length. A single row has shape (m,)."""
    rows = x.reshape(-1, x.shape[-1]).tocsr()
    if rows.shape[0] == 1:
        return Sparse(rows.indices, rows.data)
    counts = np.diff(rows.indptr)
    filled = np.arange(counts.max(initial=0)) < counts[:, None]
    indices, values = np.zeros(filled.shape, rows.indices.dtype), np.zeros(filled.shape, rows.dtype)
    indices[filled], values[filled] = rows.indices, rows.data
    shape = *x.shape[:-1], filled.shape[1]
    return Sparse(indices.reshape(shape), values.reshape(shape))


def merge_repeats(xp: Namespace, x: Sparse) -> Sparse:
    """The same vectors, perhaps reordered, with each index's sum in the last of its places and zeros in the others."""
    *leading, count = xp.static_shape(x.indices)
    if count in (0, 1):
        return x
    if not xp.values_are_readable:
        return _merge_by_pairs(xp, x) if count is not None and count <= _FEW_PAIRS else _merge_by_sorting(xp, x)
    if not leading and count <= _FEW_FOR_A_SET and len(set(x.indices.tolist())) == count:
        return x
    return _merge_by_sorting(xp, x)


def _merge_by_pairs(xp: Namespace, x: Sparse) -> Sparse:
    same = x.indices[..., None] == x.indices[..., None, :]
    place = xp.arange(x.indices.shape[-1], x.indices)
    comes_again = xp.any(same & xp.with_rank(place[:, None] < place[None, :], len(same.shape)), axis=-1)
    sums = xp.sum(xp.where(same, x.values[..., None, :], 0.0), axis=-1)
    return Sparse(x.indices, xp.where(comes_again, 0.0, sums))


def _merge_by_sorting(xp: Namespace, x: Sparse) -> Sparse:
    order = xp.argsort(x.indices, axis=-1, stable=True)
    indices, values = xp.take_along_axis(x.indices, order, axis=-1), xp.take_along_axis(x.values, order, axis=-1)
    differs = indices[..., 1:] != indices[..., :-1]
    if xp.known_to_hold(differs):
        return Sparse(indices, values)
    always = indices[..., :1] == indices[..., :1]
    run = xp.cumulative_sum(xp.as_index(xp.concat([~always, differs], axis=-1)), axis=-1)
    sums = xp.take_along_axis(xp.scatter_add(xp.zeros_like(values), run, values), run, axis=-1)
    return Sparse(indices, xp.where(xp.concat([differs, always], axis=-1), sums, 0.0))
