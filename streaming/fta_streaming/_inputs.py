"""Read what a caller passes, and refuse what cannot be learned from."""

import datetime
import math
import numbers
import sys
from collections.abc import Collection, Container, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fta._plumbing import arguments
from fta_streaming._text import meaning_of

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Observation: TypeAlias = Mapping[Any, Any] | Sequence[Any] | NDArray[Any]
Key: TypeAlias = "str | int | tuple[Key, ...]"
Keys: TypeAlias = tuple[Any, ...]

TIMES = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64
_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})


def is_pandas(value: Any, kind: str) -> bool:
    """Whether it is a pandas object of this class. Only a caller that has imported pandas can hold one."""
    return isinstance(value, getattr(sys.modules.get("pandas"), kind, ()))


def is_polars(value: Any, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get("polars"), kind, ()))


def without_wide_integers(table: Any) -> Any:
    """NumPy has no type for polars' integers of 128 bits, so they become floats."""
    if is_polars(table, "Series"):
        return without_wide_integers(table.to_frame()).to_series()
    if is_polars(table, "DataFrame"):
        return table.cast({name: float for name, dtype in table.schema.items() if str(dtype).endswith("Int128")})
    return table


def is_sparse(value: Any) -> bool:
    return (sparse := sys.modules.get("scipy.sparse")) is not None and bool(sparse.issparse(value))


def is_missing(value: Any) -> bool:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def refuse_masked(name: str, value: Any) -> None:
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray and np.ma.is_masked(value):
        raise ValueError(f"{name} is masked, and what a mask hides must not be learned from. Fill it, or leave it out.")


def read_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if type(value) is float and math.isfinite(value) and low <= value <= high:
        return value
    refuse_masked(name, value)
    if isinstance(value, TIMES):
        raise TypeError(
            f"{name} must be a number, but got {name}={value!r}. Pass the parts of a time that matter as numbers: its "
            "hour, its weekday, or its seconds."
        )
    return arguments.read_number(name, float(value) if isinstance(value, Decimal) else value, low, high)


def read_value(name: str, value: Any, low: float = -math.inf) -> float:
    """A number, or text that spells one, as a CSV file's cells do."""
    if type(value) is float and low <= value and value - value == 0:
        return value
    if isinstance(meaning := meaning_of(value) if isinstance(value, str) else None, ValueError):
        raise ValueError(f"{name}={str(value)!r} {meaning}")
    return read_number(name, meaning if isinstance(meaning, float) else value, low)


def read_key(key: Any) -> Key:
    """A feature's name, in a form that a saved file can hold."""
    if isinstance(key, tuple):
        return tuple(map(read_key, key))
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, numbers.Integral):
        return int(key)
    raise TypeError(f"A feature's name must be a string, an integer or a tuple of those, but got {key!r}.")


def key_order(key: Key) -> tuple[int, Any]:
    """New keys are taken in this order, so that a dict's own order changes nothing."""
    return (0, key) if isinstance(key, int) else (1, repr(key))


def labels_of(index: Any, positions: Container[Any] | None) -> Keys | None:
    """The names in a pandas index, or None if its values are to be read by position.

    That is so if it only counts them, if its labels cannot be names, such as dates, or if a learner that has known its
    inputs only by their `positions` finds none of them in it.
    """
    if is_pandas(index, "RangeIndex") and index.step == 1:
        return None
    try:
        labels = tuple(map(read_key, index.tolist()))
    except TypeError:
        return None
    if len(set(labels)) < len(labels) or (positions and not any(label in positions for label in labels)):
        return None
    return labels


def split(name: str, x: Any, positions: Container[Any] | None) -> tuple[Keys | None, Collection[Any]]:
    """One example's keys, or None if it has only an order, and its items."""
    if type(x) is dict or isinstance(x, Mapping):
        return tuple(x), x.values()
    if type(x) is list:
        if not x or not isinstance(x[0], list | tuple | np.ndarray):
            return None, x
    elif is_pandas(x, "Series"):
        return labels_of(x.index, positions), x.tolist()
    elif is_sparse(x) and x.shape[:-1] in ((), (1,)):
        x = x.toarray().ravel()
    refuse_masked(name, x)
    items = np.asarray(x, object if isinstance(x, list | tuple) else None)
    if items.ndim != 1:
        given = f"shape {items.shape}" if items.ndim else repr(x)
        raise ValueError(f"{name} must be one example, as a dict or a sequence of numbers, but got {given}.")
    return None, list(items) if items.dtype.kind in "mM" else items.tolist()


def plain_numbers(items: Collection[Any]) -> Floats | None:
    """The items as an array if one quick look shows that all are finite numbers."""
    if _PLAIN_NUMBERS.issuperset(map(type, items)) and math.isfinite(math.hypot(*items)):
        return np.fromiter(items, np.float64, len(items))
    return None


def read_numbers(name: str, keys: Keys | None, items: Collection[Any]) -> Floats:
    if (values := plain_numbers(items)) is not None:
        return values
    named = zip(keys or range(len(items)), items, strict=True)
    return np.array([read_value(f"{name}[{key!r}]", item) for key, item in named])


def check_no_overflow(values: Any, cause: str) -> None:
    if not np.isfinite(values).all():
        raise OverflowError(f"{cause} The learner is unchanged.")
