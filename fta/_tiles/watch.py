"""Seeing what a model's FTA calls are given, without changing the model."""

from collections.abc import Iterator
from contextlib import contextmanager

from fta._tiles.diagnosis import Diagnosis, diagnosis_of
from fta._tiles.listeners import listening


@contextmanager
def watch() -> Iterator[list[Diagnosis]]:
    """Record a `Diagnosis` for each eager FTA call in the block, in order and in any framework.

    It sees `activate`, `linear` and `active_tiles`, and so every layer, in the thread that opened the block. For
    `AutoFTA` it sees the rescaled inputs. A call that is being compiled, exported or mapped has no values to show,
    and runs unrecorded.

    Examples
    --------
    >>> import fta
    >>> with fta.watch() as calls:
    ...     features = fta.activate([[0.5, 3.0]], fta.Tiling(-1, 1, 4))
    >>> [call.out_of_range for call in calls]
    [0.5]
    """
    calls: list[Diagnosis] = []
    with listening(lambda z, tilings: calls.append(diagnosis_of(z, tilings))):
        yield calls
