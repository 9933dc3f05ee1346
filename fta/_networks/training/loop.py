"""What a layer with state has to know about the training loop around it."""

from collections.abc import Hashable
from typing import Any

from fta._arrays import Array


class Loop:
    """A loop with one replica, in which nothing is computed twice. Each framework overrides what it does otherwise."""

    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        """Each scalar's sum over the replicas. `replicas` is the framework's name for them, or None for the default."""
        return values

    def is_recomputing(self) -> bool:
        """Whether activation checkpointing is repeating an earlier call, to get back what it did not store."""
        return False

    def home(self, x: Array) -> Hashable | None:
        """Arrays of different calls can be combined if their homes are equal. None: `x` must not outlive this call."""
        return None

    def pinned(self, state: Array) -> Array:
        """A new state, in a form that compiled code cannot work out a second time from the one that it replaces."""
        return state
