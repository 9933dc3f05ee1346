"""A group of parameters, and the two passes that a step makes over it.

`measure` changes nothing, so a step that turns out to hold NaN can still be dropped. `move` then changes everything.
No value is read to decide that: a dropped step runs the same operations, with factors that leave all as it was.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fta._arrays import Array
from fta._optimizer.lists import Arrays, Lists

B2, DEFAULT_EPS = 0.999, 1e-8  # Adam's usual β₂ and ε.


class Update(NamedTuple):
    """If accepted, mu ← decay * mu + scale * P ⊙ g, and then weights ← (1 - shrink) * weights + gain * mu."""

    accepted: Array
    decay: Array
    scale: Array
    gain: Array
    shrink: Array | None = None


@dataclass
class Group:
    """Parameters that share their settings, with what is kept about them. Every list has an array for each."""

    lists: Lists
    weights: Arrays
    gradients: Arrays
    mu: Arrays
    """The momentum, which is an average of steps, or in TD the trace."""
    nu: Arrays | None
    """The gradient's second moment, which gives the preconditioner P. With None, P is 1."""
    count: Array
    """The steps taken so far: one number, or in PyTorch one for each array."""
    rate: Any
    momentum: Any = 0.0
    weight_decay: Any = None
    eps: Any = DEFAULT_EPS
    unclipped: Arrays | None = None
    """If `gradients` were clipped, the true ones, which say what a step along them does to the loss."""
    _nu_weight: Array = field(init=False, repr=False)
    _bias_correction: Array = field(init=False, repr=False)
    _directions: Arrays | None = field(init=False, repr=False)
    """P ⊙ g is `_bias_correction` times these."""

    def measure(self, factor: Array) -> Array:
        """The slope g · (P ⊙ g), where nu has seen factor * g. It is not finite if the gradients are unusable."""
        lists, xp = self.lists, self.lists.xp
        one, true = xp.like(1.0, factor), self.unclipped or self.gradients
        if not true:
            return 0 * one
        if self.nu is None:
            self._bias_correction, self._directions = one, self.gradients
            return lists.dot(true, self.gradients, one)

        self._nu_weight = factor * factor * (1 - B2)
        nu = lists.add_squares_into(lists.scale(self.nu, one * B2), self._nu_weight, self.gradients)
        # Adam's P = 1 / (√(nu / c) + ε) is √c / (√nu + ε√c), which spares a pass over nu.
        self._bias_correction = xp.sqrt(1 - (one * B2) ** (xp.like(self.count, one) + 1))
        directions = self._divide(lists.sqrt_into(nu))
        self._directions = directions if lists.keeps_temporaries else None
        slope = lists.dot(true, directions, self._bias_correction)
        if lists.shows_overflow:
            return slope
        squares = lists.dot(true, true, factor * factor)  # A square that overflows has only made P zero.
        return xp.where(xp.isfinite(squares), slope, squares)

    def _divide(self, roots: Arrays) -> Arrays:
        return self.lists.divide(self.gradients, self.lists.shift_into(roots, self._bias_correction * self.eps))

    def _dot_gradients(self, arrays: Arrays, like: Array) -> Array:
        one = self.lists.xp.like(1.0, like)
        return self.lists.dot(arrays, self.gradients, one) if self.gradients else 0 * one

    def overlap(self, like: Array) -> Array:
        """mu · g."""
        return self._dot_gradients(self.mu, like)

    def squared_norm(self, like: Array) -> Array:
        return self._dot_gradients(self.gradients, like)

    def move(self, update: Update) -> None:
        if not self.gradients:
            return
        lists, xp, accepted = self.lists, self.lists.xp, update.accepted
        zero, one = xp.like(0.0, update.scale), xp.like(1.0, update.scale)
        if self.nu is not None:
            nu = lists.scale_into(self.nu, xp.where(accepted, one * B2, one))
            weight = xp.where(accepted, self._nu_weight, one)
            self.nu = lists.add_squares_into(nu, weight, lists.zero_unless(accepted, self.gradients))
        directions = lists.zero_unless(accepted, self._directions or self._divide(lists.sqrt(self.nu or [])))
        mu = lists.scale_into(self.mu, xp.where(accepted, update.decay, one))
        self.mu = lists.add_scaled_into(mu, xp.where(accepted, update.scale, zero) * self._bias_correction, directions)
        self.count = xp.where(accepted, self.count + 1, self.count)
        shrink = None if update.shrink is None else xp.where(accepted, xp.minimum(update.shrink, one), zero)
        self.move_weights(xp.where(accepted, update.gain, zero), shrink)

    def move_weights(self, gain: Array, shrink: Array | None) -> None:
        if shrink is not None:
            self.weights = self.lists.scale_into(self.weights, 1 - shrink)
        self.weights = self.lists.add_scaled_into(self.weights, gain, self.mu)


def check_dtypes(kinds: set[str]) -> None:
    if not kinds <= {"float32", "float64", "bfloat16"}:
        raise TypeError(
            f"Parameters must be float32, float64 or bfloat16, but these are {' and '.join(sorted(kinds))}. "
            "To compute in float16, keep the parameters in float32 and use mixed precision."
        )
