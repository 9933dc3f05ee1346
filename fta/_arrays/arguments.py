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
    values = [xp.like(value, leader) for value in values]
    rank = max(len(value.shape) for value in values)
    return xp, [xp.with_rank(value, rank) for value in values], dtype


def broadcasts(sizes: tuple[Any, ...], into: tuple[Any, ...]) -> Any:
    """Whether `sizes` broadcast to `into` without enlarging it. For sizes that a graph does not know, a tensor."""
    verdict = len(sizes) <= len(into)
    for size, target in zip(sizes[::-1], into[::-1], strict=False):
        verdict = _both(verdict, (size == 1) | (size == target))
    return verdict


def equal_sizes(sizes: tuple[Any, ...], others: tuple[Any, ...]) -> Any:
    """Whether two shapes are equal. For sizes that a graph does not know, a tensor."""
    verdict = len(sizes) == len(others)
    for size, other in zip(sizes, others, strict=False):
        verdict = _both(verdict, size == other)
    return verdict


def _both(first: Any, second: Any) -> Any:
    """`and`, which stays a plain False where either is, so that a known misfit is refused while tracing."""
    return False if first is False or second is False else first & second


def same_rank(xp: Namespace, first: Array, second: Array) -> tuple[Array, Array]:
    """Two arrays, ready to broadcast against each other."""
    return xp.with_rank(first, len(second.shape)), xp.with_rank(second, len(first.shape))


def per_vector(xp: Namespace, factor: Array, vectors: Array) -> Array:
    """Vectors of shape (..., n), each times its own factor of shape (...)."""
    if not len(factor.shape):
        return factor * vectors
    factor, vectors = same_rank(xp, factor[..., None], vectors)
    return factor * vectors
