"""Bringing a call's arguments to one framework and dtype, and checking their shapes. No array's values are read."""

from typing import Any

from fta._arrays.dispatch import shared_namespace
from fta._arrays.namespace import Array, Namespace


def floats(**arguments: Any) -> tuple[Namespace, list[Array], Any]:
    """The namespace, the arguments in the dtype to compute in, and the dtype of the result.

    The widest floating array sets the dtype. Numbers, lists and integer arrays follow it.
    """
    xp = shared_namespace(arguments)
    values = list(arguments.values())
    arrays = [name for name, value in arguments.items() if xp.owns(value)]
    floating = [name for name in arrays if xp.kind(arguments[name].dtype) != "integer"]
    widened = [xp.widen(arguments[name], name) for name in floating or arrays or list(arguments)[:1]]
    leader, dtype = widened[0]
    for other, other_dtype in widened[1:]:
        if other_dtype != dtype:
            leader = other if xp.is_double(other) else leader
            dtype = leader.dtype
    return xp, [xp.like(value, leader) for value in values], dtype


def fits(shape: tuple[Any, ...], into: tuple[Any, ...]) -> bool:
    """Whether `shape` broadcasts to `into` without enlarging it. A size of None is unknown, and fits."""
    if len(shape) > len(into):
        return False
    for size, target in zip(shape[::-1], into[::-1], strict=False):
        if size is not None and target is not None and size != 1 and size != target:
            return False
    return True
