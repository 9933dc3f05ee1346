"""A group of parameters, and the two passes that a step makes over it.

`measure` changes nothing, so a step that turns out to hold NaN can still be dropped. `move` then changes everything.
No value is read to decide that: a dropped step also moves, by nothing.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fta._arrays import Array
from fta._optimizer.lists import Arrays, Lists

SQUARES_KEPT, EPSILON = 0.999, 1e-8  # Adam's usual β₂ and ε.


class Move(NamedTuple):
    """memory ← kept * memory + push * P ⊙ g, and then weights ← (1 - shrink) * weights + pace * memory."""

    taken: Array
    kept: Array
    push: Array
    pace: Array
    shrink: Array | None = None


@dataclass
class Group:
    """Parameters that share their settings, with what is kept about them. Every list has an array for each."""

    lists: Lists
    weights: Arrays
    gradients: Arrays
    memory: Arrays
    """The average step, or in TD the trace. It starts at 0."""
    squares: Arrays | None
    """The average squared gradient, which starts at 0 and gives the scale P. With None, P is 1."""
    count: Array
    """The steps taken so far: one number, or with `TorchLists` one for each array."""
    rate: Any
    momentum: Any = 0.0
    weight_decay: Any = None
    unclipped: Arrays | None = None
    """If `gradients` were clipped, the true ones, which say what a step along them does to the loss."""
    _weight: Array = field(init=False, repr=False)
    _root: Array = field(init=False, repr=False)
    _scaled: Arrays | None = field(init=False, repr=False)
    """P ⊙ g is `_root` times these."""

    def measure(self, importance: Array) -> Array:
        """The slope g · (P ⊙ g), where P has seen importance * g. It is not finite if the gradients are unusable."""
        lists, xp = self.lists, self.lists.xp
        one, true = xp.like(1.0, importance), self.unclipped or self.gradients
        if not true:
            return 0 * one
        if self.squares is None:
            self._root, self._scaled = one, self.gradients
            return lists.dot(true, self.gradients, one)

        self._weight = importance * importance * (1 - SQUARES_KEPT)
        squares = lists.add_squares_into(lists.scale(self.squares, one * SQUARES_KEPT), self._weight, self.gradients)
        # Adam's P = 1 / (√(v / c) + ε) is √c / (√v + ε√c), which spares a pass over v.
        self._root = xp.sqrt(1 - (one * SQUARES_KEPT) ** (xp.like(self.count, one) + 1))
        scaled = self._divide(lists.sqrt_into(squares))
        self._scaled = scaled if lists.keeps_temporaries else None
        slope = lists.dot(true, scaled, self._root)
        if lists.shows_overflow:
            return slope
        length = lists.dot(true, true, importance * importance)  # A square that overflows has only made P zero.
        return xp.where(xp.isfinite(length), slope, length)

    def _divide(self, roots: Arrays) -> Arrays:
        return self.lists.divide(self.gradients, self.lists.shift_into(roots, self._root * EPSILON))

    def overlap(self, like: Array) -> Array:
        """memory · g."""
        one = self.lists.xp.like(1.0, like)
        return self.lists.dot(self.memory, self.gradients, one) if self.gradients else 0 * one

    def move(self, move: Move) -> None:
        if not self.gradients:
            return
        lists, xp, taken = self.lists, self.lists.xp, move.taken
        one = xp.like(1.0, move.push)
        if self.squares is not None:
            squares = lists.scale_into(self.squares, xp.where(taken, one * SQUARES_KEPT, one))
            weight = xp.where(taken, self._weight, one)
            self.squares = lists.add_squares_into(squares, weight, lists.zero_unless(taken, self.gradients))
        scaled = lists.zero_unless(taken, self._scaled or self._divide(lists.sqrt(self.squares or [])))
        self.memory = lists.add_scaled_into(lists.scale_into(self.memory, move.kept), move.push * self._root, scaled)
        self.count = xp.where(taken, self.count + 1, self.count)
        self.move_weights(move)

    def move_weights(self, move: Move) -> None:
        if move.shrink is not None:
            self.weights = self.lists.scale_into(self.weights, 1 - move.shrink)
        self.weights = self.lists.add_scaled_into(self.weights, move.pace, self.memory)


def check_dtypes(kinds: set[str]) -> None:
    if not kinds <= {"float32", "float64", "bfloat16"}:
        raise TypeError(
            f"Parameters must be float32, float64 or bfloat16, but these are {' and '.join(sorted(kinds))}. "
            "To compute in float16, keep the parameters in float32 and use mixed precision."
        )
