"""Read examples that may have categories and missing values, alone or as a table."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fta_streaming._inputs import (
    Floats,
    Keys,
    is_missing,
    is_pandas,
    labels_of,
    plain_numbers,
    read_number,
    refuse_masked,
    split,
)

Example = tuple[Keys, Floats]
"""The inputs that are present. A category is the input (key, text), with the value 1."""

Columns = Keys | None
"""The keys that a sequence stands for. The first example settles them: they are None before it, and () for a dict."""


class Block(NamedTuple):
    """Examples that are all numbers, with NaN for a missing one."""

    keys: Keys
    rows: Floats


def _positions(columns: Columns) -> range | None:
    return range(len(columns)) if columns and columns == tuple(range(len(columns))) else None


def _keys_in_order(name: str, count: int, columns: Columns) -> Keys:
    if columns is None:
        return tuple(range(count))
    if count != len(columns):
        if not columns:
            raise TypeError(f"{name} has no labels, but the learner's features have names. Pass dicts or a DataFrame.")
        raise ValueError(f"{name} has {count} values, but the learner has {len(columns)} features.")
    return columns


def present(name: str, keys: Keys, items: Collection[Any]) -> Example:
    if (values := plain_numbers(items)) is not None:
        return keys, values
    found = {}
    for key, item in zip(keys, items, strict=True):
        if isinstance(item, str):
            found[key, item] = 1.0
        elif type(item) is float and item - item == 0:  # Finite. This spares the commonest item its name.
            found[key] = item
        elif not is_missing(item):
            found[key] = read_number(f"{name}[{key!r}]", item)
    return tuple(found), np.fromiter(found.values(), np.float64, len(found))


def read_one(name: str, x: Any, columns: Columns) -> tuple[Example, Keys]:
    """The example, and the columns once it has been learned."""
    if type(x) is dict:
        return present(name, tuple(x), x.values()), columns or ()
    keys, items = split(name, x, _positions(columns))
    if keys is None:
        keys = _keys_in_order(name, len(items), columns)
    if columns is None:
        columns = () if isinstance(x, Mapping) else keys
    return present(name, keys, items), columns


def _block(keys: Keys, rows: Any) -> Block:
    rows = np.array(rows, np.float64, order="C")
    for row, column in np.argwhere(np.isinf(rows))[:1]:
        read_number(f"X[{row}][{keys[column]!r}]", rows[row, column])
    return Block(keys, rows)


def read_many(table: Any, columns: Columns) -> tuple[Block | list[Example], Columns]:
    """The examples, and the columns once they have been learned."""
    if is_pandas(table, "DataFrame"):
        if table.columns.has_duplicates:
            raise ValueError(f"X has more than one column named {table.columns[table.columns.duplicated()][0]!r}.")
        keys = labels_of(table.columns, _positions(columns)) or _keys_in_order("X", table.shape[1], columns)
        columns = keys if columns is None else columns
        if all(dtype.kind in "biuf" for dtype in table.dtypes):
            return _block(keys, table.to_numpy(np.float64, na_value=np.nan)), columns
        rows = table.to_numpy(object).tolist()
        return [present(f"X[{number}]", keys, row) for number, row in enumerate(rows)], columns
    refuse_masked("X", table)
    if isinstance(table, np.ndarray):
        if table.ndim == 2 and table.dtype.kind in "biuf":
            keys = _keys_in_order("X", table.shape[1], columns)
            return _block(keys, table), keys
    # Another library's table may yield its columns when asked for its items.
    elif isinstance(table, Mapping | str) or not isinstance(table, Iterable) or hasattr(table, "shape"):
        raise TypeError(f"X must be a pandas DataFrame, a 2-D array or a list of examples, but got {type(table)}.")
    examples = []
    for number, x in enumerate(table):
        example, columns = read_one(f"X[{number}]", x, columns)
        examples.append(example)
    return examples, columns


def read_each(name: str, items: Any, count: int) -> Any:
    """One item for each example, by position: an array if they are all plain numbers, and otherwise a list."""
    refuse_masked(name, items)
    if is_pandas(items, "Series"):
        items = items.to_numpy() if isinstance(items.dtype, np.dtype) else items.tolist()
    if isinstance(items, Mapping | str) or not isinstance(items, Iterable) or getattr(items, "ndim", 1) != 1:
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
        values = np.array([read_number(f"{name}[{row}]", item, low) for row, item in enumerate(items)], np.float64)
    return values
