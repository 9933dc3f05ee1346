"""A model's outputs as a list of arrays, and which of them belong together in two models."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_porting.names import matching


class Key(NamedTuple):
    label: str
    name: str | None
    from_dict: bool
    """Then the user's code depends on the name."""


def _leaves(result: Any, path: tuple[str | int, ...], from_dict: bool) -> Iterator[tuple[Key, Any]]:
    items: Any
    if isinstance(result, Mapping):
        items, from_dict = [(str(key), item) for key, item in result.items()], True
    elif dataclasses.is_dataclass(result):
        items = [(field.name, getattr(result, field.name)) for field in dataclasses.fields(result)]
    elif isinstance(result, tuple | list):
        items = zip(getattr(result, "_fields", range(len(result))), result, strict=True)
    else:
        text = ".".join(map(str, path or (0,)))
        named = any(isinstance(part, str) for part in path)
        if result is not None:
            yield Key(repr(text) if named else text, text if named else None, from_dict), result
        return
    for key, item in items:
        yield from _leaves(item, (*path, key), from_dict)


def flatten(result: Any, names: Sequence[str | None] = ()) -> tuple[list[Key], list[Any]]:
    """In the order in which they were written. `names` are for a result that has none of its own."""
    found = list(_leaves(result, (), False))
    keys = [key for key, _ in found]
    if len(names) == len(keys) and not any(key.name for key in keys):
        keys = [Key(repr(name), name, False) if name else key for key, name in zip(keys, names, strict=True)]
    return keys, [array for _, array in found]


def rows_first(array: Any, rows: int) -> Any:
    """A recurrent state has its rows second, and an output such as a bare log-std is the same for every row."""
    if array.shape[:1] == (rows,):
        return array
    if array.shape[1:2] == (rows,):
        return array[0] if len(array) == 1 else array.swapaxes(0, 1)
    row = array[0] if array.ndim > 1 and len(array) == 1 else array
    return np.broadcast_to(row, (rows, *row.shape))


def pair_outputs(ours: Sequence[Key], theirs: Sequence[Key]) -> list[int] | None:
    """The position in `theirs` of each of `ours`: by name, and the rest in order. None if they cannot be paired."""
    if len(ours) != len(theirs):
        return None
    if all(key.from_dict for key in (*ours, *theirs)):
        positions = {key.name: at for at, key in enumerate(theirs)}
        return [positions[key.name] for key in ours] if positions.keys() == {key.name for key in ours} else None
    named = matching(*([[key.name] if key.name else [] for key in side] for side in (ours, theirs)))
    rest = iter(sorted(set(range(len(theirs))) - set(named.values())))
    return [named[at] if at in named else next(rest) for at in range(len(ours))]
