"""A ported network as a NumPy function."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fta_tf1._steps import Dense, Join, Network, Weights


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    """Takes states, and for a critic actions too, with any leading axes. It computes in float32, as the run did."""

    network: Network
    weights: Weights

    def __call__(self, *inputs: ArrayLike) -> NDArray[Any]:
        return list(self.trace(*inputs))[-1]

    def trace(self, *inputs: ArrayLike) -> Iterator[NDArray[Any]]:
        """The input of each step, and then the output."""
        arrays, sizes = [np.asarray(each, np.float32) for each in inputs], self.network.input_sizes
        if [each.shape[-1:] for each in arrays] != [(size,) for size in sizes]:
            names = ("states", "actions")
            wanted = " and ".join(f"{name} of shape (..., {size})" for name, size in zip(names, sizes, strict=False))
            raise ValueError(f"The network takes {wanted}, but got shapes {[each.shape for each in arrays]}.")
        x, weights = arrays[0], iter(self.weights)
        for step in self.network.steps:
            yield x
            if isinstance(step, Dense):
                kernel, bias = next(weights)
                x = x @ kernel + bias
            elif isinstance(step, Join):
                x = np.concatenate([x, arrays[1]], axis=-1)
            else:
                x = step(x)
        yield x


build = Function
