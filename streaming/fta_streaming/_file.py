"""A saved learner: a NumPy .npz archive of plain arrays, one of them a JSON header."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fta._plumbing.files import read_arrays, write_whole
from fta_streaming._locks import new_lock
from fta_streaming._migrations import FORMAT, upgraded


class Stored:
    """A learner as a header and arrays, which are what both a file and a pickle hold."""

    _kind: ClassVar[str]
    _rebuilt: ClassVar[tuple[str, ...]] = "_lock", "_loops"

    def __init__(self) -> None:
        self._lock = new_lock()

    def _header(self) -> dict[str, Any]:
        raise NotImplementedError

    def _arrays(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        raise NotImplementedError

    def _file_header(self) -> dict[str, Any]:
        """What a file must say in words, and a pickle holds as objects."""
        return {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and all that was learned to exactly this path. A failure leaves an older file whole."""
        pickled, content = self.__getstate__(), io.BytesIO()
        header, arrays = pickled["learned"]
        text = json.dumps({"kind": self._kind, **self._file_header(), **header})
        try:
            object.__new__(type(self)).__setstate__(pickled | {"learned": (json.loads(text), arrays)})
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path} was not written, because it would not load: {error}.") from error
        np.savez(content, allow_pickle=False, header=np.bytes_(text.encode()), **arrays)
        write_whole(Path(path), content.getvalue())

    def __getstate__(self) -> dict[str, Any]:
        """Attributes that are public objects or plain data, and under "learned" what a file would hold."""
        with self._lock:
            kept = {name: value for name, value in vars(self).items() if name not in self._rebuilt}
            arrays = {name: array.copy() for name, array in self._arrays().items()}
            return kept | {"learned": ({"format": FORMAT, **self._header()}, arrays)}

    def __setstate__(self, state: Any) -> None:
        Stored.__init__(self)
        vars(self).update({name: value for name, value in state.items() if name not in (*self._rebuilt, "learned")})
        self._restore(*upgraded(*state["learned"]))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report any failure as the file's. One wrong byte can raise nearly anything from zipfile, NumPy or json."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path} is damaged, or is not a saved learner: {error!r}") from error


def _is_sound(array: Any, name: str = "") -> bool:
    if array.dtype.names:
        return all(_is_sound(array[field], field) for field in array.dtype.names)
    return bool(np.isfinite(array).all() and (name != "count" or (array >= 0).all()))


def fill(own: dict[str, Any], stored: dict[str, Any]) -> None:
    """Copy stored arrays into a learner's own. The compiled loops rely on their shapes, and on counts as indices."""
    for name, array in own.items():
        fits = (stored[name].shape, stored[name].dtype.names) == (array.shape, array.dtype.names)
        if not (fits and _is_sound(stored[name])):
            raise ValueError(f"{name} must be finite, with shape {array.shape}")
        array[...] = stored[name]


def read(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and the arrays, in today's format."""
    content = path.read_bytes()
    with blaming(path):
        arrays = read_arrays(content)
        header = json.loads(arrays.pop("header").item())
        newer, found = header["format"] > FORMAT, header["kind"]
    if newer:
        raise ValueError(
            f"{path} has format {header['format']}, and this release reads up to {FORMAT}. Upgrade fuzzy-tiling."
        )
    if found != kind:
        raise ValueError(f"{path} was saved by {found}, not by {kind}. Load it with {found}.load.")
    with blaming(path):
        return upgraded(header, arrays)


def parse_key(key: Any) -> Any:
    """JSON gives a tuple back as a list."""
    return tuple(map(parse_key, key)) if isinstance(key, list) else key
