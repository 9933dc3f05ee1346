"""Lists of PyTorch tensors, changed in place by the operations that `torch.optim` uses, which take a list at a time."""

import torch

from fta._arrays.namespace import Array
from fta._networks.lists import Arrays, Lists

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class TorchLists(Lists):
    def each(self, factor: Array, arrays: Arrays) -> Arrays:
        # No cast is needed: a tensor with no axes does not widen the result.
        return list(factor.unbind()) if factor.ndim else [factor] * len(arrays)

    def zero_unless(self, condition: Array, arrays: Arrays) -> Arrays:
        # Multiplying the bits by 0 or 1 is several times as fast as `where`, which also has no form for lists.
        bits = torch._foreach_mul([x.view(_INTEGERS[x.element_size()]) for x in arrays], condition.int())
        return [kept.view(x.dtype) for kept, x in zip(bits, arrays, strict=True)]

    def sqrt(self, arrays: Arrays) -> Arrays:
        return torch._foreach_sqrt(list(arrays))

    def dots(self, first: Arrays, second: Arrays, like: Array) -> Array:
        flat = ([self.xp.like(x.ravel(), like) for x in arrays] for arrays in (first, second))
        return torch.stack(list(map(torch.dot, *flat)))

    def scale_into(self, arrays: Arrays, factor: Array) -> Arrays:
        torch._foreach_mul_(list(arrays), factor.unbind() if factor.ndim else factor)
        return arrays

    def shift_into(self, arrays: Arrays, factor: Array) -> Arrays:
        torch._foreach_add_(list(arrays), list(self.each(factor, arrays)))
        return arrays

    def divide_into(self, arrays: Arrays, divisors: Arrays) -> Arrays:
        torch._foreach_div_(list(arrays), list(divisors))
        return arrays

    def add_squares_into(self, arrays: Arrays, weight: float, others: Arrays) -> Arrays:
        torch._foreach_addcmul_(list(arrays), list(others), list(others), weight)
        return arrays

    def add_scaled_into(self, arrays: Arrays, factor: Array, others: Arrays) -> Arrays:
        torch._foreach_addcmul_(list(arrays), list(others), list(self.each(factor, arrays)))
        return arrays
