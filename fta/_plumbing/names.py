"""Public paths for what private modules define, so that a stored object outlives a move of the code."""

import sys
from types import FunctionType


def publish(package: str) -> None:
    """Make the functions and classes in a package's `__all__` name that package as their module."""
    module = sys.modules[package]
    for name in module.__all__:
        if isinstance(item := getattr(module, name), FunctionType | type):
            item.__module__ = package
