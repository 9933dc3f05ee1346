"""Numba's cache on disk, with a checksum on each entry.

Numba chooses the folder and writes the files. Left at that, it would run the wrong machine code in three cases: when a
constant or a loop in another file has changed, when two processes have given the same file name to different entries,
and when a file is damaged. So each entry carries a hash of its own bytes, of its signature, and of all that the loop
uses. If the hash does not match, the loop is compiled again and the entry is replaced.
"""

import contextlib
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import config
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps
from numba.core.types import BaseTuple

_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}


def _is_from_a_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _parts(value: Any, names: list[str], seen: set[Any]) -> Iterator[Any]:
    """What Numba freezes of a value into a loop whose code has these names. It is read from memory, not from files."""
    if isinstance(value, ModuleType):
        yield value.__name__
        if not _is_from_a_library(value.__name__) and (value, *names) not in seen:
            seen.add((value, *names))
            yield from _parts([vars(value).get(name) for name in names], names, seen)
    elif isinstance(function := inspect.unwrap(value), FunctionType):
        yield function.__module__, function.__qualname__
        yield from _parts(getattr(value, "targetoptions", None), names, seen)
        if not _is_from_a_library(function.__module__) and function not in seen:
            seen.add(function)
            names = _names(function.__code__)
            used = [function.__globals__.get(name) for name in names]
            yield from _parts([function.__code__, function.__defaults__, _enclosed(function), used], names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _parts(value.co_consts, names, seen)
    elif isinstance(value, tuple | list | BaseTuple):
        yield len(value), getattr(value, "_fields", None), getattr(value, "fields", None)
        for each in value:  # type: ignore[union-attr]
            yield from _parts(each, names, seen)
    elif isinstance(value, dict | set | frozenset):  # The order of a set differs between processes.
        yield from _parts(sorted(value.items() if isinstance(value, dict) else value, key=repr), names, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    else:
        yield value, getattr(value, "_fields", None)


def _enclosed(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _fingerprint(*values: Any) -> str:
    return hashlib.sha256(repr(list(_parts(values, [], set()))).encode()).hexdigest()


class _CheckedFiles:
    def __init__(self, files: Any, loop: Any) -> None:
        self._files, self._loop, self.flush = files, loop, files.flush

    def _checksum(self, key: Any, payload: bytes) -> str:
        return _fingerprint(self._loop, key, np.__version__, hashlib.sha256(payload).digest())

    def save(self, key: Any, compiled: Any) -> None:
        payload = dumps(compiled)  # type: ignore[no-untyped-call]
        self._files.save(key, (self._checksum(key, payload), payload))

    def load(self, key: Any) -> Any:
        try:
            checksum, payload = self._files.load(key) or ("", b"")
        except Exception:  # A damaged pickle can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None
        return pickle.loads(payload) if checksum == self._checksum(key, payload) else None


class _NotInWorkingFolder:
    """Without a home folder, Numba would use "./~/.cache", and load whatever another user has left there."""

    def get_cache_path(self) -> str:
        path: str = super().get_cache_path()  # type: ignore[misc]
        chosen = config.CACHE_DIR  # type: ignore[attr-defined]
        if not (Path(path).is_absolute() or (chosen and path.startswith(chosen))):
            raise OSError(f"{path} is relative to the working folder.")
        return path


class _Folders(CompileResultCacheImpl):
    _locator_classes: Any = tuple(
        type(each.__name__, (_NotInWorkingFolder, each), {}) for each in CompileResultCacheImpl._locator_classes
    )


class _CheckedCache(FunctionCache):
    _impl_class: Any = _Folders

    def __init__(self, loop: Any) -> None:
        super().__init__(loop.py_func)  # type: ignore[no-untyped-call]
        self._cache_file: Any = _CheckedFiles(self._cache_file, loop)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # A full disk or a lost folder only costs the next process its time.
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba's key also hashes a closure's pickle, which for an enclosed loop differs in every process."""
        return signature, codegen.magic_tuple()


def uniquely_named(function: Any, options: dict[str, Any]) -> Any:
    """A copy whose name tells it from the other loops of the same code. Files and machine code go by that name."""
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__qualname__ = f"{function.__qualname__}_{_fingerprint(_enclosed(function), options)[:8]}"
    return copy


def cached(loop: Any) -> Any:
    with contextlib.suppress(RuntimeError, OSError, AttributeError):  # No folder can be written, or Numba has changed.
        loop._cache = _CheckedCache(loop)
    return loop
