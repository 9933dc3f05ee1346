"""The states that the calls inside an activation checkpoint used.

Checkpointing repeats those calls during the backward pass, when later calls may have moved the state on. No framework
says which call it is repeating. But a checkpoint's first run and its repeats have an object in common, which can be
found on the stack, and they make the same calls in the same order.
"""

import inspect
from types import FrameType
from typing import Any

from fta._arrays import Array


class Checkpoint:
    """One call of a checkpointed function."""

    def __init__(self) -> None:
        self._states: dict[int, list[Array]] = {}
        self._repeated: dict[int, int] = {}
        self._backward_pass: object = None

    def remember(self, layer: Any, state: Array) -> None:
        self._states.setdefault(id(layer), []).append(state)

    def repeating_in(self, backward_pass: object) -> None:
        """Start from the first call again if this is a new pass. PyTorch may have cut the last repeat short."""
        if backward_pass != self._backward_pass:
            self._backward_pass, self._repeated = backward_pass, {}

    def recall(self, layer: Any) -> Array | None:
        """The state of this layer's next call, or None if the first run was not seen."""
        states, done = self._states.get(id(layer)), self._repeated.get(id(layer), 0)
        self._repeated[id(layer)] = done + 1
        return states[done % len(states)] if states else None


def callers() -> list[FrameType]:
    """The frames on the stack, from the innermost."""
    frames, frame = [], inspect.currentframe()
    while frame := frame and frame.f_back:
        frames.append(frame)
    return frames[1:]  # The first would hold this list, which would keep every caller's tensors until a collection.
