"""Read one example, and give its values their keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fta_streaming._auto.values import Example, Vocabulary, read_inputs
from fta_streaming._inputs import Keys, is_pandas, is_sparse, labels_of, split

Columns = Keys | None
"""The keys that a sequence stands for. The first example settles them: they are None before it, and () for a dict."""

_WIDEST = 1000  # In a wider sparse table, such as counts of words, only the stored entries are inputs.


def positions(columns: Columns) -> range | None:
    return range(len(columns)) if columns and columns == tuple(range(len(columns))) else None


def keys_in_order(name: str, count: int, columns: Columns) -> Keys:
    if columns is None:
        return tuple(range(count))
    if count != len(columns):
        if not columns:
            raise TypeError(f"{name} has no labels, but the learner's features have names. Pass dicts or a DataFrame.")
        raise ValueError(f"{name} has {count} values, but the learner has {len(columns)} features.")
    return columns


def keys_of(index: Any, columns: Columns, known: Vocabulary) -> Keys | None:
    """As `labels_of`. But a range of integers is labels too, to a learner that knows some of them as names."""
    if is_pandas(index, "RangeIndex") and not positions(columns) and any(label in known for label in index):
        return tuple(index)
    return labels_of(index, positions(columns))


def leaves_out_zeros(sparse: Any, columns: Columns) -> bool:
    return not columns if sparse.shape[-1] > _WIDEST else columns == ()


def stands_for_sparse(width: int, columns: Columns, known: Vocabulary) -> bool:
    """Whether a dense row is the dense form of the wide sparse rows that the learner knows."""
    return width > _WIDEST and columns == () and type(next(iter(known), 0)) is int


def tidy_rows(sparse: Any) -> Any:
    rows = sparse.reshape(-1, sparse.shape[-1]).tocsr().astype(np.float64)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def read_one(name: str, x: Any, columns: Columns, known: Vocabulary) -> tuple[Example, Keys]:
    """The example, and the columns once it has been learned."""
    if type(x) is not dict and is_sparse(x):
        if (row := tidy_rows(x)).shape[0] != 1:
            raise ValueError(f"{name} must be one example, but got shape {x.shape}.")
        stored = zip(row.indices.tolist(), row.data.tolist(), strict=True)
        x = dict(stored) if leaves_out_zeros(row, columns) else row.toarray()[0]
    if type(x) is dict:
        return read_inputs(name, tuple(x), x.values(), known), columns or ()
    keys, items = (keys_of(x.index, columns, known), x.tolist()) if is_pandas(x, "Series") else split(name, x, None)
    if keys is None and stands_for_sparse(len(items), columns, known):
        return read_one(name, {place: item for place, item in enumerate(items) if item != 0}, columns, known)
    if keys is None:
        keys = keys_in_order(name, len(items), columns)
    if columns is None:
        columns = () if isinstance(x, Mapping) else keys
    return read_inputs(name, keys, items, known), columns
