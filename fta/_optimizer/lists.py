"""Arithmetic on lists of arrays, such as a network's weights.

A `factor` is one number for the whole list, or a vector with one for each of its arrays. Results keep the dtypes of
the first list. A method whose name ends in `_into` may overwrite that list, but does so only for PyTorch.
"""

from collections.abc import Sequence
from typing import TypeAlias

from fta._arrays.namespace import Array, Namespace

Arrays: TypeAlias = Sequence[Array]


class Lists:
    keeps_temporaries = True
    """Whether it is quicker to keep a list for later than to compute it again."""
    shows_overflow = False
    """Whether `divide` gives NaN, and not 0, for a divisor of inf."""

    def __init__(self, xp: Namespace) -> None:
        self.xp = xp
        """The namespace of factors, conditions and sums."""

    def each(self, factor: Array, arrays: Arrays) -> Arrays:
        """The number of `factor` for each array, in its dtype."""
        return [self.xp.like(factor[i] if len(factor.shape) else factor, x) for i, x in enumerate(arrays)]

    def zero_unless(self, condition: Array, arrays: Arrays) -> Arrays:
        """The arrays, or zeros if the one boolean is false. Unlike a product, this clears NaN."""
        return [self.xp.where(condition, x, self.xp.like(0.0, x)) for x in arrays]

    def dot(self, first: Arrays, second: Arrays, factor: Array) -> Array:
        """The sum of factor * first * second over all arrays, computed in the dtype of `factor`."""
        xp = self.xp
        sums = [xp.sum(xp.like(a, factor) * xp.like(b, factor)) for a, b in zip(first, second, strict=True)]
        return factor * sum(sums[1:], sums[0])

    def scale(self, arrays: Arrays, factor: Array) -> Arrays:
        return [x * number for x, number in zip(arrays, self.each(factor, arrays), strict=True)]

    def scale_into(self, arrays: Arrays, factor: Array) -> Arrays:
        return self.scale(arrays, factor)

    def add_scaled_into(self, arrays: Arrays, factor: Array, others: Arrays) -> Arrays:
        """arrays + factor * others."""
        return [x + n * other for x, n, other in zip(arrays, self.each(factor, arrays), others, strict=True)]

    def add_squares_into(self, arrays: Arrays, factor: Array, others: Arrays) -> Arrays:
        """arrays + factor * others ** 2, for a factor that is one number."""
        return [x + n * (other * other) for x, n, other in zip(arrays, self.each(factor, arrays), others, strict=True)]

    def shift_into(self, arrays: Arrays, factor: Array) -> Arrays:
        return [x + number for x, number in zip(arrays, self.each(factor, arrays), strict=True)]

    def sqrt(self, arrays: Arrays) -> Arrays:
        return [self.xp.sqrt(x) for x in arrays]

    def sqrt_into(self, arrays: Arrays) -> Arrays:
        return self.sqrt(arrays)

    def divide(self, arrays: Arrays, divisors: Arrays) -> Arrays:
        """The quotients, which may overwrite `divisors`."""
        return [x / divisor for x, divisor in zip(arrays, divisors, strict=True)]


class FusedLists(Lists):
    """For XLA, where a further operation on each number is free, and a further sum is not."""

    shows_overflow = True

    def divide(self, arrays: Arrays, divisors: Arrays) -> Arrays:
        return [x / divisor + 0 * divisor for x, divisor in zip(arrays, divisors, strict=True)]
