"""Read many examples at once: a pandas or polars DataFrame, an array, SciPy's sparse rows, or a list."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fta_streaming._auto import examples
from fta_streaming._auto.examples import Columns, keys_in_order, stands_for_sparse
from fta_streaming._auto.values import Category, Example, Vocabulary, read_inputs, spelling
from fta_streaming._inputs import (
    Floats,
    Keys,
    is_missing,
    is_pandas,
    is_polars,
    is_sparse,
    plain_numbers,
    read_number,
    read_value,
    refuse_masked,
    without_wide_integers,
)

_DENSE_AT_ONCE = 1000  # Rows of a sparse table.


class Table(NamedTuple):
    length: int
    key_sets: list[Keys]
    blocks: Iterable[Example]
    """Each has keys, and rows of their values with NaN for a missing one."""


def _of_examples(rows: list[Example]) -> Table:
    key_sets = list(dict.fromkeys(keys for keys, _ in rows))
    return Table(len(rows), key_sets, [(keys, values[None]) for keys, values in rows])


def _of_rows(keys: Keys, rows: Iterable[Any], known: Vocabulary) -> Table:
    return _of_examples([read_inputs(f"X[{number}]", keys, row, known) for number, row in enumerate(rows)])


def _of_numbers(keys: Keys, rows: Any, known: Vocabulary) -> Table:
    keys, rows = known.without_mark(keys), np.array(rows, np.float64, order="C")
    if np.isinf(rows).any() or not known.coded.keys().isdisjoint(keys):
        return _of_rows(keys, rows.tolist(), known)
    return Table(len(rows), [keys], [(keys, rows)])


def _of_sparse(sparse: Any, columns: Columns, known: Vocabulary) -> tuple[Table, Columns]:
    rows = examples.tidy_rows(sparse)
    for entry in np.isinf(rows.data).nonzero()[0][:1]:
        read_number(f"X[{rows.indptr.searchsorted(entry, side='right') - 1}][{rows.indices[entry]}]", rows.data[entry])
    if examples.leaves_out_zeros(rows, columns):
        stored = [slice(*ends) for ends in zip(rows.indptr[:-1], rows.indptr[1:], strict=True)]
        return _of_examples([(tuple(rows.indices[own].tolist()), rows.data[own]) for own in stored]), ()
    keys, starts = keys_in_order("X", rows.shape[1], columns), range(0, rows.shape[0], _DENSE_AT_ONCE)
    parts = (_of_numbers(keys, rows[start : start + _DENSE_AT_ONCE].toarray(), known) for start in starts)
    return Table(rows.shape[0], [keys], (block for part in parts for block in part.blocks)), keys


def is_frame(table: Any) -> bool:
    return is_pandas(table, "DataFrame") or is_polars(table, "DataFrame")


def holds_only_numbers(frame: Any) -> bool:
    if is_pandas(frame, "DataFrame"):
        return all(dtype.kind in "biuf" for dtype in frame.dtypes)
    return all(dtype.to_python() in (bool, int, float) for dtype in frame.dtypes)


def rows_of(frame: Any) -> Iterator[tuple[Any, ...]]:
    """A DataFrame's rows, with each value of a categorical column as a `Category`."""
    columns = []
    for column in (own for _, own in frame.items()) if is_pandas(frame, "DataFrame") else frame.iter_columns():
        items = column.to_list()
        if str(column.dtype).startswith(("category", "Categorical", "Enum")):
            items = [None if is_missing(item) else Category(spelling(item)) for item in items]
        columns.append(items)
    return zip(*columns, strict=True) if columns else iter([()] * len(frame))


def _keys_of_frame(frame: Any, columns: Columns, known: Vocabulary) -> Keys:
    labels = frame.columns
    if is_polars(frame, "DataFrame"):
        return keys_in_order("X", len(labels), columns) if examples.positions(columns) else tuple(labels)
    if labels.has_duplicates:
        raise ValueError(f"X has more than one column named {labels[labels.duplicated()][0]!r}.")
    if columns is None and is_pandas(labels, "RangeIndex"):
        return tuple(labels)
    return examples.keys_of(labels, columns, known) or keys_in_order("X", len(labels), columns)


def read_many(table: Any, columns: Columns, known: Vocabulary) -> tuple[Table, Columns]:
    """The examples, and the columns once they have been learned."""
    if is_frame(table := without_wide_integers(table)):
        keys = _keys_of_frame(table, columns, known)
        columns = keys if columns is None else columns
        if not holds_only_numbers(table):
            return _of_rows(keys, rows_of(table), known), columns
        numbers = table.to_numpy(np.float64, na_value=np.nan) if is_pandas(table, "DataFrame") else table.to_numpy()
        return _of_numbers(keys, numbers, known), columns
    if is_sparse(table):
        return _of_sparse(table, columns, known)
    refuse_masked("X", table)
    if isinstance(table, np.ndarray):
        if table.ndim == 2 and table.dtype.kind in "biuf" and not stands_for_sparse(table.shape[1], columns, known):
            keys = keys_in_order("X", table.shape[1], columns)
            return _of_numbers(keys, table, known), keys
    # Another library's table may yield its columns when asked for its items.
    elif isinstance(table, Mapping | str) or not isinstance(table, Iterable) or hasattr(table, "shape"):
        raise TypeError(
            f"X must be a pandas DataFrame, a polars DataFrame, a 2-D array, sparse rows or a list of examples, but "
            f"got {type(table)}."
        )
    rows = []
    for number, x in enumerate(table):
        example, columns = examples.read_one(f"X[{number}]", x, columns, known)
        rows.append(example)
    return _of_examples(rows), columns


def read_each(name: str, items: Any, count: int) -> Any:
    """One item for each example, by position: an array if they are all plain numbers, and otherwise a list."""
    refuse_masked(name, items)
    if is_pandas(items, "Series"):
        items = items.to_numpy() if isinstance(items.dtype, np.dtype) else items.tolist()
    dimensions = len(getattr(items, "shape", "n"))
    if isinstance(items, Mapping | str) or not isinstance(items, Iterable) or dimensions != 1:
        given = f"shape {items.shape}" if hasattr(items, "shape") else repr(items)
        raise ValueError(f"{name} must have one value for each row of X, but got {given}.")
    if not (isinstance(items, np.ndarray) and items.dtype.kind in "biuf"):
        items = list(items)
    if len(items) != count:
        raise ValueError(f"X has {count} rows, but {name} has {len(items)} values.")
    return items


def read_each_number(name: str, items: Any, count: int, low: float = -np.inf) -> Floats:
    items = read_each(name, items, count)
    values = items.astype(np.float64) if isinstance(items, np.ndarray) else plain_numbers(items)
    if values is None or not (np.isfinite(values) & (values >= low)).all():
        values = np.array([read_value(f"{name}[{row}]", item, low) for row, item in enumerate(items)], np.float64)
    return values
