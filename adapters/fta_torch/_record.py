"""Keeping the loss together with the gradients that the parameters hold."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fta._arrays.private_names import has

_HAS_VERSIONS = has("seeing that a backward pass has run")
_ACCUMULATED = (
    "The closure added its gradients to earlier ones, but returned only its own loss. This is what Lightning does with "
    "accumulate_grad_batches=k. Call optimizer.record(loss / k) for each batch, which in Lightning is "
    "self.optimizers().record(loss / k) in training_step. Otherwise, call zero_grad() in the closure."
)


def mark_of(parameters: Iterable[Tensor]) -> Any:
    """A value that changes with each backward pass, and is None while there are no gradients."""
    for parameter in parameters:
        if (gradient := parameter.grad) is not None:
            return id(gradient), gradient._version if _HAS_VERSIONS else 0
    return None


class _Part(NamedTuple):
    loss: Any
    importance: Any
    mark: Any


class Record:
    """The parts of the next step's loss.

    A part goes when its gradients go, as after a `GradScaler` has skipped a step. But loops may also record, then clear
    the last step's gradients, and then call `backward`. Marks tell the two cases apart.
    """

    def __init__(self, mark: Any) -> None:
        self.parts: list[_Part] = []
        self.settled = mark
        """The mark after the last step, or after the gradients were last cleared."""

    def add(self, loss: Any, importance: Any, mark: Any) -> None:
        self.parts.append(_Part(loss, importance, mark))

    def gradients_cleared(self, before: Any, after: Any) -> None:
        records_first = self.parts and self.parts[0].mark in (None, self.settled)
        self.parts = [part._replace(mark=after) for part in self.parts if records_first and part.mark == before]
        self.settled = after

    def take(self) -> tuple[Any, Any]:
        """The sum of the losses and the mean of the importances."""
        parts, self.parts = self.parts, []
        return sum(part.loss for part in parts), sum(part.importance for part in parts) / len(parts)


def call_closure(closure: Callable[[], Any], parameters: Iterable[Tensor], is_whole: Callable[[], bool]) -> Any:
    """What the closure returns. It is refused if it added to earlier gradients, unless the loss `is_whole` anyway."""
    probe = next((each for each in parameters if each.grad is not None and each.requires_grad), None)
    held: list[Any] = []

    def look(_: Tensor) -> None:
        if not held:
            held.append(probe is not None and probe.grad is not None and probe.grad.any())

    hook = None if probe is None else probe.register_hook(look)  # type: ignore[no-untyped-call]
    try:
        with torch.enable_grad():
            returned = closure()
    finally:
        if hook:
            hook.remove()
    if held and not is_whole() and held[0]:
        raise ValueError(_ACCUMULATED)
    return returned
