"""Read what a caller passes, and refuse what cannot be learned from."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fta_plumbing.arguments import read_number

Floats: TypeAlias = NDArray[np.float64]
Observation: TypeAlias = Mapping[Any, Any] | Sequence[float] | NDArray[Any]
Key: TypeAlias = "str | int | tuple[Key, ...]"


def read_key(key: Any) -> Key:
    """A feature's name, in a form that a saved file can hold."""
    if isinstance(key, tuple):
        return tuple(map(read_key, key))
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, numbers.Integral):
        return int(key)
    raise TypeError(f"A feature's name must be a string, an integer or a tuple of those, but got {key!r}.")


def read_observation(name: str, x: Any) -> tuple[list[Any] | None, Floats]:
    """The keys, or None for a sequence, and the values, which are all finite."""
    keys, items = (list(x), list(x.values())) if isinstance(x, Mapping) else (None, x)
    try:
        values = np.asarray(items)
    except ValueError:  # Some of the items are sequences.
        values = np.fromiter(items, object)
    if keys is None and values.ndim != 1:
        given = f"shape {values.shape}" if values.ndim else repr(x)
        raise ValueError(f"{name} must be one example, as a dict or a sequence of numbers, but got {given}.")
    if values.ndim == 1 and values.dtype.kind in "biuf" and np.isfinite(values).all():
        return keys, values.astype(np.float64, copy=False)
    named = zip(keys or range(len(values)), items, strict=True)
    return keys, np.array([read_number(f"{name}[{key!r}]", item) for key, item in named])


def check_no_overflow(values: Any, cause: str) -> None:
    if not np.isfinite(values).all():
        raise OverflowError(f"{cause} The learner is unchanged.")
