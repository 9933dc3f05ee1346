"""Lists of PyTorch tensors, changed in place by the operations that `torch.optim` uses, which take a list at a time."""

import math

import torch

from fta._arrays import Array
from fta._optimizer.lists import Arrays, Lists

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class TorchLists(Lists):
    """Factors are tensors, and no value is read."""

    def each(self, factor: Array, arrays: Arrays) -> list[Array]:
        # No cast is needed: a tensor with no axes does not widen the result.
        return list(factor.unbind()) if factor.ndim else [factor] * len(arrays)

    def zero_unless(self, condition: Array, arrays: Arrays) -> Arrays:
        # Multiplying the bits by 0 or 1 is several times as fast as `where`, which also has no form for lists.
        bits = torch._foreach_mul([x.resolve_neg().view(_INTEGERS[x.element_size()]) for x in arrays], condition.int())
        return [kept.view(x.dtype) for kept, x in zip(bits, arrays, strict=True)]

    def dot(self, first: Arrays, second: Arrays, factor: Array) -> Array:
        flat = ([self.xp.like(x.ravel(), factor) for x in arrays] for arrays in (first, second))
        return (factor * torch.stack(list(map(torch.dot, *flat)))).sum()

    def scale(self, arrays: Arrays, factor: Array) -> Arrays:
        return torch._foreach_mul(list(arrays), factor)

    def scale_into(self, arrays: Arrays, factor: Array) -> Arrays:
        torch._foreach_mul_(list(arrays), factor)
        return arrays

    def add_scaled_into(self, arrays: Arrays, factor: Array, others: Arrays) -> Arrays:
        torch._foreach_addcmul_(list(arrays), list(others), self.each(factor, arrays))
        return arrays

    def add_squares_into(self, arrays: Arrays, factor: Array, others: Arrays) -> Arrays:
        torch._foreach_addcmul_(list(arrays), list(self.scale(others, factor)), list(others))
        return arrays

    def shift_into(self, arrays: Arrays, factor: Array) -> Arrays:
        torch._foreach_add_(list(arrays), self.each(factor, arrays))
        return arrays

    def sqrt(self, arrays: Arrays) -> Arrays:
        return torch._foreach_sqrt(list(arrays))

    def sqrt_into(self, arrays: Arrays) -> Arrays:
        torch._foreach_sqrt_(list(arrays))
        return arrays

    def divide(self, arrays: Arrays, divisors: Arrays) -> Arrays:
        return torch._foreach_div(list(arrays), list(divisors))


class HostLists(TorchLists):
    """Factors are Python's numbers, which is quicker on a CPU, where reading a value costs nothing."""

    keeps_temporaries = False  # Fresh pages of memory cost more than the arithmetic.

    def each(self, factor: float, arrays: Arrays) -> list[Array]:
        return [_as_tensor(factor)] * len(arrays)

    def zero_unless(self, condition: bool, arrays: Arrays) -> Arrays:
        return arrays if condition else [torch.zeros_like(x) for x in arrays]

    def dot(self, first: Arrays, second: Arrays, factor: float) -> float:
        flat = ([(x.float() if x.dtype == torch.bfloat16 else x).ravel() for x in arrays] for arrays in (first, second))
        return factor * sum(torch.dot(a, b).item() for a, b in zip(*flat, strict=True))

    def scale_into(self, arrays: Arrays, factor: float) -> Arrays:
        return super().scale_into(arrays, _as_tensor(factor))

    def add_scaled_into(self, arrays: Arrays, factor: float, others: Arrays) -> Arrays:
        torch._foreach_add_(list(arrays), list(others), alpha=self._in_range(factor))
        return arrays

    def add_squares_into(self, arrays: Arrays, factor: float, others: Arrays) -> Arrays:
        torch._foreach_addcmul_(list(arrays), list(others), list(others), self._in_range(factor))
        return arrays

    def divide(self, arrays: Arrays, divisors: Arrays) -> Arrays:
        return [torch.div(x, divisor, out=divisor) for x, divisor in zip(arrays, divisors, strict=True)]

    def _in_range(self, factor: float) -> float:
        return factor if self.xp.isfinite(factor) else factor * math.inf  # PyTorch raises an error where it overflows.


def _as_tensor(number: float) -> torch.Tensor:
    return torch.scalar_tensor(number, dtype=torch.float64)  # PyTorch would make one again for each array.
