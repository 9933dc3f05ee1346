"""A module that has some names of its own, and takes the rest from a real one."""

import importlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

REAL_LIBRARY = (
    'Use the real TensorFlow 1.15: see "The real library" in docs/tf1.md. Its environment file is '
    f"{Path(__file__).parents[1] / 'environment.yml'}."
)


class StandIn(ModuleType):
    def __init__(self, name: str, real: Any = None, /, **own: Any) -> None:
        super().__init__(name)
        self.__real = real
        vars(self).update(own)

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = self._find(name)  # Kept, so that the next use costs nothing.
        return found

    def _find(self, name: str) -> Any:
        if self.__real is not None:
            with suppress(AttributeError):
                return member(self.__real, name)
        raise AttributeError(no_stand_in(f"{self.__name__}.{name}"))

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(dir(self.__real) if self.__real else ())})

    def __reduce__(self) -> tuple[Any, ...]:
        # cloudpickle stores the modules that a function uses.
        return old_module, (self.__name__,)


MAKERS: dict[str, Callable[[], StandIn]] = {}
"""What makes the stand-in for each package, by the package's name. hooks.py lists them."""


def old_module(name: str) -> Any:
    return submodule(MAKERS[name.partition(".")[0]](), name)


def member(module: Any, name: str) -> Any:
    """An attribute, or a module of a real package that has not been imported yet."""
    if not isinstance(module, StandIn) and not hasattr(module, name) and hasattr(module, "__path__"):
        path = f"{module.__name__}.{name}"
        if find_spec(path):
            return importlib.import_module(path)
    return getattr(module, name)


def submodule(top: StandIn, name: str, wanted: Iterable[str] = ()) -> Any:
    """The module with this dotted name, found by attribute. Python would hide why a `wanted` name is missing."""
    module: Any = top
    for part in name.split(".")[1:]:
        module = _or_gone(module, part, name)
    for each in (*(_or_gone(module, each, f"{name}.{each}") for each in wanted if each != "*"), module):
        if isinstance(each, Gone):  # An import fails at once, since a program may be ready to catch that.
            raise ModuleNotFoundError(no_stand_in(each.__name__), name=name)
    return module


def _or_gone(module: Any, name: str, path: str) -> Any:
    try:
        return member(module, name)
    except AttributeError:
        return Gone(path)


class Gone(StandIn):
    """A module without a stand-in. The error waits for a name within it, so as to say which."""

    def __call__(self, *_: Any, **__: Any) -> None:
        raise AttributeError(no_stand_in(self.__name__))


def no_stand_in(name: str) -> str:
    return f"{name} is missing from today's libraries, and fta-run-tf1 has no stand-in for it. {REAL_LIBRARY}"
