"""What one value of an example stands for: a quantity, a category, both, a time, or nothing."""

import datetime
from collections.abc import Collection
from typing import Any

import numpy as np

from fta_streaming._inputs import TIMES, Floats, Key, Keys, is_missing, plain_numbers, read_number
from fta_streaming._journal import Journal
from fta_streaming._slots import Slots
from fta_streaming._text import meaning_of, plain_number

Example = tuple[Keys, Floats]
"""The inputs that are present. A category is the input (key, text), with the value 1."""

_EPOCH = datetime.datetime(1970, 1, 1)


class Category(str):
    """A value of a column that is declared to hold categories. It is one, whatever else its text spells."""

    __slots__ = ()


def is_code(key: Key) -> bool:
    """Whether an input is a category whose text spells a number."""
    return type(key) is tuple and len(key) == 2 and type(key[1]) is str and plain_number(key[1]) is not None


class Vocabulary(Slots):
    """`coded` has the keys with a category that spells a number. There, a plain number stands for its category too."""

    def __init__(self, slots: dict[Key, int] | None = None) -> None:
        super().__init__(slots or {})
        self.coded = dict.fromkeys([key[0] for key in self if isinstance(key, tuple) and is_code(key)])

    def add(self, journal: Journal, keys: list[Key], first: int) -> None:
        super().add(journal, keys, first)
        for key in keys:
            if isinstance(key, tuple) and is_code(key):
                journal.set(self.coded, key[0], None)


def spelling(value: Any) -> str:
    """A category's text. A whole number has the same one as an integer and as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _hour(time: datetime.time | datetime.datetime) -> float:
    return time.hour + time.minute / 60 + time.second / 3600


def _parts_of_time(key: Key, time: Any) -> dict[Key, float]:
    if isinstance(time, np.timedelta64):
        return {key: float(time / np.timedelta64(1, "s"))}
    if isinstance(time, datetime.timedelta):
        return {key: time.total_seconds()}
    if isinstance(time, datetime.time):
        return {key: _hour(time)}
    if isinstance(time, np.datetime64):
        time = time.astype("datetime64[us]").item()
    elif not isinstance(time, datetime.datetime):
        time = datetime.datetime.combine(time, datetime.time())
    since = time.replace(tzinfo=None) - _EPOCH - (time.utcoffset() or datetime.timedelta())
    cycles = {"hour": _hour(time), "weekday": time.weekday(), "day of the year": time.timetuple().tm_yday}
    return {key: since.total_seconds()} | {(key, name): value for name, value in cycles.items()}


def read_inputs(name: str, keys: Keys, items: Collection[Any], known: Vocabulary) -> Example:
    """The inputs that one example's items stand for. Missing items give none."""
    keys = known.without_mark(keys)
    if not known.coded and (values := plain_numbers(items)) is not None:
        return keys, values
    found: dict[Key, float] = {}
    for key, item in zip(keys, items, strict=True):
        if isinstance(item, str):
            meaning = meaning_of(item)
            if meaning is None or type(item) is Category or (key, item) in known:
                found[key, item] = 1.0
            elif isinstance(meaning, ValueError):
                raise ValueError(f"{name}[{key!r}]={str(item)!r} {meaning}")
            if isinstance(meaning, float):
                found[key] = meaning
                if meaning.is_integer() and plain_number(item) is not None:  # "90210" may be a code; "$5" is not.
                    found[key, item] = 1.0
            elif isinstance(meaning, TIMES):
                found |= _parts_of_time(key, meaning)
        elif type(item) is float and item - item == 0 and key not in known.coded:  # The commonest item: finite.
            found[key] = item
        elif is_missing(item):
            continue
        elif isinstance(item, TIMES):
            found |= _parts_of_time(key, item)
        else:
            found[key] = number = read_number(f"{name}[{key!r}]", item)
            if key in known.coded and (category := (key, spelling(item if type(item) is int else number))) in known:
                found[category] = 1.0
    return tuple(found), np.fromiter(found.values(), np.float64, len(found))
