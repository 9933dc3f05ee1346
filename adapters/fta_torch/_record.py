"""Keeping the loss together with the gradients that the parameters hold."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdRef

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
            return WeakIdRef(gradient), gradient._version if _HAS_VERSIONS else 0
    return None


class _Part(NamedTuple):
    loss: Any
    importance: Any
    mark: Any


class Record:
    """The parts of the next step's loss.

    A part goes when its gradients go, as after a `GradScaler` has skipped a step. But a loop may also record a loss,
    then clear the last step's gradients, and then call `backward`. Marks tell the two cases apart.
    """

    def __init__(self, mark: Any) -> None:
        self.parts: list[_Part] = []
        self.settled = mark
        """The mark after the last step, or after the gradients were last cleared."""
        self._precedes_backward = False
        """Whether the loop records a loss before it calls `backward` on it."""
        self._backpropagated = 0
        """How many parts were recorded before the last backward pass."""
        self._hooks: list[Any] = []

    def add(self, loss: Any, importance: Any, mark: Any) -> None:
        if not self.parts:
            self._precedes_backward, self._backpropagated = mark in (None, self.settled), 0
        self.parts.append(_Part(loss, importance, mark))

    def before_clearing(self, mark: Any) -> None:
        self._keep_waiting_parts()
        self.parts = [part for part in self.parts if part.mark == mark]

    def after_clearing(self, mark: Any) -> None:
        self.parts, self.settled = [part._replace(mark=mark) for part in self.parts], mark

    def _keep_waiting_parts(self) -> None:
        self.parts, self._backpropagated = self.parts[self._backpropagated :] if self._precedes_backward else [], 0

    def watch(self, parameters: Iterable[Tensor]) -> None:
        """Until the step, have each backward pass check whether the model's own `zero_grad` has run since the last."""
        trained: list[Any] = [] if self._hooks else [each for each in parameters if each.requires_grad and each.is_leaf]
        if not trained:
            return
        probe = next((each for each in trained if each.grad is not None), trained[0])
        began_nonzero = was_nonzero = probe.grad is not None and probe.grad.any()

        def before_accumulating(_: Tensor) -> None:
            if probe.grad is None or (was_nonzero and not probe.grad.any()):
                self._precedes_backward |= not began_nonzero  # Gradients that were cleared in place have a new mark.
                self._keep_waiting_parts()

        def after_accumulating(_: Tensor) -> None:
            nonlocal was_nonzero
            self._backpropagated, was_nonzero = len(self.parts), probe.grad is not None and probe.grad.any()

        self._hooks = [
            probe.register_hook(before_accumulating),
            probe.register_post_accumulate_grad_hook(after_accumulating),
        ]

    def take(self, loss: Any, importance: Any, mark: Any) -> tuple[Any, Any]:
        """`loss` plus the recorded ones, and `importance` times their mean importance. The record starts again."""
        while self._hooks:
            self._hooks.pop().remove()
        parts, self.parts, self.settled = self.parts, [], mark
        if not parts:
            return loss, importance
        total = sum((part.loss for part in parts), 0 if loss is None else loss)
        return total, importance * sum(part.importance for part in parts) / len(parts)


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
