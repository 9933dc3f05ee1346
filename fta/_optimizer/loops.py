"""The two passes of groups.py as Numba loops, which take all of a group's arrays by their addresses in one call."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from fta._arrays.numba import compiled
from fta._optimizer.groups import EPSILON, SQUARES_KEPT, Group, Move

_BLOCK = 4096  # Sums in float32 stay accurate over this many terms.
# Sums may be reordered, but NaN and inf keep their meaning.
_loop = compiled(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


def _pointer(context: Any, address: Any, dtype: Any) -> Any:
    """A pointer to numbers of this dtype, which can be indexed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(dtype.instance_type)(address, dtype), generate  # type: ignore[no-untyped-call]


_at: Any = intrinsic(_pointer)  # Loops call it without the context.


@compiled(fastmath={"arcp", "afn", "ninf", "contract"}, error_model="numpy")
def _quotient(above: Any, below: Any) -> Any:
    """To within an ulp or two, by a quicker instruction. A step with inf in it is dropped without using this."""
    return above / below


@_loop
def _root(count: int) -> float:
    return math.sqrt(1 - SQUARES_KEPT ** (_at(count, np.float32)[0] + 1.0))


@cache
def _loops(real: Any) -> tuple[Any, Any, Any]:
    """For arrays of the dtype `real`. `table` is as `CompiledGroup` describes it."""

    @_loop
    def measure(table: Any, weight: float, adaptive: bool) -> float:
        slope = length = 0.0
        for row in range(0, len(table), 6):
            size, root, g, v = table[row], _root(table[row + 1]), _at(table[row + 3], real), _at(table[row + 5], real)
            new, shift = real(weight * (1 - SQUARES_KEPT)), real(root * EPSILON)
            for start in range(0, size, _BLOCK):
                own_slope = own_length = real(0)
                for i in range(start, min(start + _BLOCK, size)):
                    square = g[i] * g[i]
                    own_length += square
                    if adaptive:
                        own_slope += _quotient(square, np.sqrt(real(SQUARES_KEPT) * v[i] + new * square) + shift)
                slope, length = slope + root * own_slope, length + own_length
        if not adaptive:
            return length
        return slope if math.isfinite(real(weight * length)) else math.inf

    @_loop
    def overlap(table: Any) -> float:
        total = 0.0
        for row in range(0, len(table), 6):
            g, m, own = _at(table[row + 3], real), _at(table[row + 4], real), real(0)
            for i in range(table[row]):
                own += g[i] * m[i]
            total += own
        return total

    @_loop
    def move(table: Any, weight: float, adaptive: bool, kept: float, push: float, pace: float, shrink: float) -> None:
        for row in range(0, len(table), 6):
            root = _root(table[row + 1]) if adaptive else 1.0
            _at(table[row + 1], np.float32)[0] += np.float32(1)
            w, g = _at(table[row + 2], real), _at(table[row + 3], real)
            m, v = _at(table[row + 4], real), _at(table[row + 5], real)
            new, shift = real(weight * (1 - SQUARES_KEPT)), real(root * EPSILON)
            for i in range(table[row]):
                scaled = g[i]
                if adaptive:
                    v[i] = square = real(SQUARES_KEPT) * v[i] + new * (scaled * scaled)
                    scaled = _quotient(scaled, np.sqrt(square) + shift)
                m[i] = average = real(kept) * m[i] + real(push * root) * scaled
                w[i] = real(1 - shrink) * w[i] + real(pace) * average

    return measure, overlap, move


class CompiledGroup(Group):
    """A group of contiguous arrays of one dtype, in the host's memory. Its count is a float32 array for each.

    `table` has six integers for each parameter: its size, and the addresses of its count, weights, gradient, memory
    and squares. The last is not used without squares. The group's lists keep that memory alive.
    """

    table: Any
    real: Any

    def measure(self, importance: float) -> float:
        self._weight = importance * importance
        return _loops(self.real)[0](self.table, self._weight, self.squares is not None)  # type: ignore[no-any-return]

    def overlap(self, like: float) -> float:
        return _loops(self.real)[1](self.table)  # type: ignore[no-any-return]

    def move(self, move: Move) -> None:
        if move.taken:
            numbers = move.kept, move.push, move.pace, move.shrink or 0.0
            _loops(self.real)[2](self.table, self._weight, self.squares is not None, *numbers)
