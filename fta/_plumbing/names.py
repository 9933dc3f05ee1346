"""Public paths for what private modules define, so that a stored object outlives a move of the code."""

import sys
from types import FunctionType
from typing import Any


class _PublicPath(str):
    """A class's `__module__`, which reads as the public package but finds the defining module in `sys.modules`.

    pickle, Keras and PyTorch store the text. `inspect.getsource`, doctest and `typing` look the module up, and with a
    plain string they would search the package's `__init__.py` for the class.
    """

    home: str

    def __hash__(self) -> int:
        return hash(self.home)

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self.home)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def publish(package: str) -> None:
    """Make the functions and classes in a package's `__all__` name that package as their module."""
    module = sys.modules[package]
    for name in module.__all__:
        item = getattr(module, name)
        if isinstance(item, FunctionType):
            item.__module__ = package
        elif isinstance(item, type):
            path, line = _PublicPath(package), vars(item).get("__firstlineno__")
            path.home = item.__module__
            item.__module__ = path
            if line is not None:  # Python 3.13 finds the source by it, and drops it when the module changes.
                setattr(item, "__firstlineno__", line)  # noqa: B010


def keep_old_paths(home: str, former_modules: str) -> None:
    """Let pickles that name these former modules of a package find their functions and classes in `home`."""
    package = home.partition(".")[0]
    for name in former_modules.split():
        sys.modules[f"{package}.{name}"] = sys.modules[home]
