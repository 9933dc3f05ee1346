"""The passes of groups.py as Numba loops, each over one parameter's flat NumPy arrays."""

import math
from typing import Any

import numpy as np

from fta._arrays.numba import compiled, unsigned
from fta._optimizer.groups import B2, Group, Update
from fta._optimizer.lists import Arrays

_BLOCK = 4096  # Sums in float32 stay accurate over this many terms.
# Sums may be reordered, but NaN and inf keep their meaning.
_loop = compiled(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


@compiled(fastmath={"arcp", "afn", "ninf", "contract"}, error_model="numpy")
def _quotient(above: Any, below: Any) -> Any:
    """To within an ulp or two, by a quicker instruction. A step with inf in it is dropped without using this."""
    return above / below


@_loop
def _dot(first: Any, second: Any) -> float:
    total = 0.0
    for start in range(0, len(first), _BLOCK):
        part = first.dtype.type(0)
        for i in range(unsigned(start), unsigned(min(start + _BLOCK, len(first)))):
            part += first[i] * second[i]
        total += part
    return total


@_loop
def _slope(g: Any, nu: Any, count: Any, factor: float, eps: float) -> float:
    real, bias_correction, slope, squares = g.dtype.type, math.sqrt(1 - B2 ** (count[0] + 1.0)), 0.0, 0.0
    weight, shift = real(factor * factor * (1 - B2)), real(bias_correction * eps)
    for start in range(0, len(g), _BLOCK):
        block_slope = block_squares = real(0)
        for i in range(unsigned(start), unsigned(min(start + _BLOCK, len(g)))):
            square = g[i] * g[i]
            block_squares += square
            block_slope += _quotient(square, np.sqrt(real(B2) * nu[i] + weight * square) + shift)
        slope, squares = slope + block_slope, squares + block_squares
    return bias_correction * slope if math.isfinite(real(factor * factor * squares)) else math.inf


@_loop
def _move(w: Any, g: Any, mu: Any, nu: Any, count: Any, numbers: tuple[float, ...]) -> None:
    factor, eps, decay, scale, gain, shrink = numbers
    real, bias_correction = g.dtype.type, 1.0 if nu is None else math.sqrt(1 - B2 ** (count[0] + 1.0))
    weight, shift = real(factor * factor * (1 - B2)), real(bias_correction * eps)
    for i in range(len(g)):
        direction = g[i]
        if nu is not None:
            nu[i] = moment = real(B2) * nu[i] + weight * (direction * direction)
            direction = _quotient(direction, np.sqrt(moment) + shift)
        mu[i] = average = real(decay) * mu[i] + real(scale * bias_correction) * direction
        w[i] = real(1 - shrink) * w[i] + real(gain) * average
    count[0] += 1


class CompiledGroup(Group):
    """A group of flat NumPy arrays, of one length for each parameter. `count` has an array of one number for each."""

    def measure(self, factor: float) -> float:
        self._factor = factor
        if self.nu is None:
            return self._dot_gradients(self.gradients, factor)
        eps = float(self.eps)
        return sum(_slope(*each, factor, eps) for each in zip(self.gradients, self.nu, self.count, strict=True))

    def _dot_gradients(self, arrays: Arrays, like: float) -> float:
        return sum(map(_dot, arrays, self.gradients))  # type: ignore[no-any-return]

    def move(self, update: Update) -> None:
        if update.accepted:
            shrink = min(update.shrink or 0.0, 1.0)
            numbers = self._factor, float(self.eps), update.decay, update.scale, update.gain, shrink
            nu = self.nu or [None] * len(self.mu)
            for each in zip(self.weights, self.gradients, self.mu, nu, self.count, strict=True):
                _move(*each, numbers)
