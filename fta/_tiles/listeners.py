"""Telling whoever listens about each FTA call whose inputs have values."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from fta._arrays import Array, Namespace
from fta._tiles.layout import units_last
from fta._tiles.tiling import Tiling, Tilings, each_tiling

Listener: TypeAlias = Callable[[Array, tuple[Tiling, ...]], None]
"""Takes a call's inputs, as a NumPy copy in float32 or float64 with the units last, and its tilings."""

_listeners: list[tuple[int, Listener]] = []  # Each with the thread that it listens to.


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    entry = threading.get_ident(), listener
    _listeners.append(entry)
    try:
        yield
    finally:
        _listeners.remove(entry)


def announce(xp: Namespace, z: Array, tiling: Tilings, axis: int = -1) -> None:
    # A graph that read `_listeners` would be compiled again whenever they change.
    if xp.is_compiling() or not _listeners:
        return
    listeners = [listener for thread, listener in tuple(_listeners) if thread == threading.get_ident()]
    if not listeners:
        return
    tilings = each_tiling(tiling)
    values = xp.peek(units_last(xp, xp.widen(z, "z")[0], tilings, axis)[0])
    if values is not None:
        for listener in listeners:
            listener(values.copy(), tilings)
