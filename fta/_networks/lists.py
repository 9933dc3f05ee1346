"""Arithmetic on lists of arrays, such as a network's weights.

A `factor` is an array with one number for the whole list, or with one for each of its arrays. Results keep the dtypes
of the first list. A method whose name ends in `_into` may overwrite that list, but does so only in `TorchLists`.
"""

from collections.abc import Sequence
from typing import TypeAlias

from fta._arrays.namespace import Array, Namespace

Arrays: TypeAlias = Sequence[Array]


class Lists:
    def __init__(self, xp: Namespace) -> None:
        self.xp = xp

    def each(self, factor: Array, arrays: Arrays) -> Arrays:
        """The number of `factor` for each array, in its dtype."""
        return [self.xp.like(factor[i] if len(factor.shape) else factor, x) for i, x in enumerate(arrays)]

    def zero_unless(self, condition: Array, arrays: Arrays) -> Arrays:
        """Copies, or zeros if the one boolean is false. Unlike a product, this clears NaN."""
        return [self.xp.where(condition, x, self.xp.like(0.0, x)) for x in arrays]

    def sqrt(self, arrays: Arrays) -> Arrays:
        return [self.xp.sqrt(x) for x in arrays]

    def dots(self, first: Arrays, second: Arrays, like: Array) -> Array:
        """A vector with the inner product of each pair of arrays, computed in the dtype of `like`."""
        xp = self.xp
        sums = [xp.sum(xp.like(a, like) * xp.like(b, like)) for a, b in zip(first, second, strict=True)]
        return xp.concat([xp.reshape(each, (1,)) for each in sums], axis=0)

    def scale_into(self, arrays: Arrays, factor: Array) -> Arrays:
        return [x * number for x, number in zip(arrays, self.each(factor, arrays), strict=True)]

    def shift_into(self, arrays: Arrays, factor: Array) -> Arrays:
        return [x + number for x, number in zip(arrays, self.each(factor, arrays), strict=True)]

    def divide_into(self, arrays: Arrays, divisors: Arrays) -> Arrays:
        return [x / divisor for x, divisor in zip(arrays, divisors, strict=True)]

    def add_squares_into(self, arrays: Arrays, weight: float, others: Arrays) -> Arrays:
        """arrays + weight * others ** 2."""
        return [x + (weight * other) * other for x, other in zip(arrays, others, strict=True)]

    def add_scaled_into(self, arrays: Arrays, factor: Array, others: Arrays) -> Arrays:
        """arrays + factor * others."""
        return [x + n * other for x, n, other in zip(arrays, self.each(factor, arrays), others, strict=True)]
