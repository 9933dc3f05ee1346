"""Guards that keep 0 * inf, which is NaN, out of values and gradients."""

import numpy as np

from fta._arrays import Array, Namespace

_LARGEST_SINGLE, _LARGEST_DOUBLE = float(np.finfo(np.float32).max), float(np.finfo(np.float64).max)


def at_most_largest(xp: Namespace, value: Array) -> Array:
    """`value`, with the largest finite number standing in for inf."""
    return xp.minimum(value, xp.like(_LARGEST_DOUBLE if xp.is_double(value) else _LARGEST_SINGLE, value))


def finite_beside_zero(xp: Namespace, value: Array, factor: Array) -> Array:
    """`value`, ready to be multiplied by `factor`: where that is 0 the product is 0, even if `value` overflowed."""
    if xp.known_to_hold(factor != 0):
        return value
    return xp.where((factor == 0) & ~xp.isfinite(value), xp.like(0.0, value), value)


def product(xp: Namespace, first: Array, second: Array) -> Array:
    """first * second, where 0 * inf is 0."""
    return finite_beside_zero(xp, first, second) * finite_beside_zero(xp, second, first)
