"""Measuring two models' rounding on a sample of rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.compare import rounding
from fta_porting.compare.rounding import UNMEASURED, Nudger, OutputTolerance, Tolerance, either, gap
from fta_porting.running.models import Run

GENERIC = 1e-3  # A nudge that takes round inputs, which may all lie on breakpoints, to ordinary ones.
_LARGER_NUDGES = 32, 1024  # In epsilons, for outputs that hardly depend on the inputs.


def weights_of_the_sum(outputs: Any) -> Any:
    """Each number's part in the sum that is differentiated.

    In a plain sum, a softmax or a reordering would not show, and a large output would hide a small one.
    """
    least = np.abs(outputs).min(axis=0, where=np.isfinite(outputs) & (outputs != 0), initial=np.inf)
    scales = np.maximum(rounding.spread(outputs), np.where(np.isfinite(least), least, 1))
    return np.random.default_rng(0).standard_normal(len(scales)) / scales.clip(1)


def _eps(arrays: Sequence[Any]) -> float:
    return max((float(np.finfo(x.dtype).eps) for x in arrays if is_float(x)), default=0.0)


class Measured:
    def __init__(
        self,
        run: Callable[[Sequence[Any]], list[Run]],
        sample: Sequence[Any],
        plain: Sequence[Run],
        nudge: Nudger,
        tolerance: float,
    ) -> None:
        """`run` runs both models, and `plain` is what they gave on the sample. `tolerance` is the user's."""
        generic = nudge(sample, GENERIC)
        self.runs = run(generic)
        own_eps = [_eps([*each.parts, *(call.z for call in each.calls)]) for each in self.runs]
        self.eps = max(_eps(sample), *own_eps) or float(np.finfo(np.float32).eps)
        moved = run(nudge(generic, self.eps))
        moves = [gap(before.outputs, after.outputs) for before, after in zip(self.runs, moved, strict=True)]
        varies = [
            gap(first.outputs, before.outputs).any(axis=0) for first, before in zip(plain, self.runs, strict=True)
        ]
        for size in (*_LARGER_NUDGES, None):
            unseen = [each & ~rounding.is_measured(own) for each, own in zip(varies, moves, strict=True)]
            if np.any(unseen):
                farther = run(nudge(generic, size * self.eps)) if size else plain
                for side, own in enumerate(moves):
                    np.copyto(own, gap(self.runs[side].outputs, farther[side].outputs), where=unseen[side])

        distinct = list({b"".join(x[row].tobytes() for x in sample): row for row in range(len(sample[0]))}.values())
        # A model in float64 says nothing about the other's rounding in float32.
        self._judges = [side if own_eps[side] == max(own_eps) else 1 - side for side in (0, 1)]
        self._of_outputs = [
            self._for_outputs(self.runs[side], moves[side], [part[distinct] for part in plain[side].parts], tolerance)
            for side in self._judges
        ]
        if self.runs[0].gradients is not None:
            self._of_gradients = [
                Tolerance.measure(self.runs[side].gradients, moved[side].gradients, self.eps) for side in self._judges
            ]
            # The slope of a saturated tanh is a difference of numbers near 1. So a slope this flat is all rounding.
            reach = max(float(np.abs(x).mean(where=np.isfinite(x))) for x in generic if is_float(x))
            self._flat = UNMEASURED * self.eps * rounding.unit_of(self.runs[0].outputs) / (reach or 1)

        self.watched = 0 if self.runs[0].calls else 1
        """A model whose FTA calls can be seen, if there is one."""
        calls = zip(self.runs[self.watched].calls, moved[self.watched].calls, strict=False)
        measured = [Tolerance.measure(before.by_row, after.by_row, self.eps) for before, after in calls]
        self.of_calls = [each._replace(share=max(each.share, tolerance)) for each in measured]

    def _for_outputs(self, run: Run, moves: Any, distinct: Sequence[Any], tolerance: float) -> OutputTolerance:
        """The user's tolerance widens what was measured. An output of integers gets none at all."""
        sizes = rounding.typical_sizes(distinct)
        measured = OutputTolerance.measure(run.parts, moves, sizes, self.eps)
        inexact = np.concatenate([np.full(part[0].size, is_float(part)) for part in run.parts])
        return OutputTolerance(*(inexact * np.maximum(measured, [np.full_like(sizes, tolerance), tolerance * sizes])))

    def allowed(self, field: str, a: Run, b: Run) -> Any:
        """For each number of these runs' outputs or gradients, how far the two may be apart."""
        if field == "outputs":
            smaller = np.fmin(np.abs(a.outputs), np.abs(b.outputs))
            return either(*(each.of(smaller) for each in self._of_outputs))
        ours, theirs = self._of_gradients
        return np.maximum(either(ours.of(a.gradients), theirs.of(b.gradients)), self._flat)
