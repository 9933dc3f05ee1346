"""A module that has some names of its own, and takes the rest from a real one."""

from collections.abc import Iterable
from types import ModuleType
from typing import Any


class StandIn(ModuleType):
    def __init__(self, name: str, real: Any = None, /, **own: Any) -> None:
        super().__init__(name)
        self.__real = real
        vars(self).update(own)

    def __getattr__(self, name: str) -> Any:
        if self.__real is None:
            raise AttributeError(f"fta-run-tf1 has no stand-in for {self.__name__}.{name}.")
        found = vars(self)[name] = getattr(self.__real, name)  # Kept, so that the next use costs nothing.
        return found

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(dir(self.__real) if self.__real else ())})


def submodule(top: StandIn, name: str, wanted: Iterable[str]) -> Any:
    """The module with this dotted name, found by attribute. Python would hide why a `wanted` name is missing."""
    module: Any = top
    try:
        for part in name.split(".")[1:]:
            module = getattr(module, part)
        for each in wanted:
            if each != "*" and isinstance(module, StandIn):
                getattr(module, each)
    except AttributeError as error:
        raise ModuleNotFoundError(f"Cannot import from {name}: {error}", name=name) from None
    return module
