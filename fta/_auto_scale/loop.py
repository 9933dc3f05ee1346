"""What a layer with state has to know about the training loop around it."""

from typing import Any

from fta._arrays import Array
from fta._auto_scale.checkpoints import Checkpoint


class Loop:
    """A loop with one replica, in which nothing is computed twice. Each framework overrides what it does otherwise."""

    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        """Each scalar's sum over the replicas. `replicas` is the framework's name for them, or None for the default."""
        return values

    def checkpoints(self) -> tuple[list[Checkpoint], Checkpoint | None]:
        """The activation checkpoints around this call that are on their first run, and the one that is repeating it."""
        return [], None

    def pinned(self, state: Array) -> Array:
        """A new state, in a form that compiled code cannot work out a second time from the one that it replaces."""
        return state
