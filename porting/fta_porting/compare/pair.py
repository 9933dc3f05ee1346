"""Two models side by side, and how far apart rounding can put them, as measured on a sample of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.compare import jumps, rounding
from fta_porting.compare.rounding import UNMEASURED, Nudger, OutputTolerance, Tolerance, either, gap
from fta_porting.running.calls import other_tiling
from fta_porting.running.models import Model, Run

SAMPLE = len(jumps.NUDGES)
"""As many rows as a row has neighbours, so a model that compiles for a shape does so once."""
GENERIC = 1e-3  # A nudge that takes round inputs, which may all lie on breakpoints, to ordinary ones.
_LARGER_NUDGES = 32, 1024  # In epsilons, for outputs that hardly depend on the inputs.


def _weights_of_the_sum(outputs: Any) -> Any:
    """Each number's part in the sum that is differentiated.

    In a plain sum, a softmax or a reordering would not show, and a large output would hide a small one.
    """
    least = np.abs(outputs).min(axis=0, where=np.isfinite(outputs) & (outputs != 0), initial=np.inf)
    scales = np.maximum(rounding.spread(outputs), np.where(np.isfinite(least), least, 1))
    return np.random.default_rng(0).standard_normal(len(scales)) / scales.clip(1)


def _eps(arrays: Sequence[Any]) -> float:
    return max((float(np.finfo(x.dtype).eps) for x in arrays if is_float(x)), default=0.0)


class Pair:
    def __init__(self, a: Model, b: Model, sample: Sequence[Any], tolerance: float | None, *, gradients: bool) -> None:
        self.models, self.names, self.tolerance = (a, b), (a.name, b.name), tolerance
        self.rough_share = float(np.clip(2 * np.sqrt(tolerance or 0), 1e-3, 0.5))
        """For sums over many units. If a share p of them cross a kink, a gradient changes by the root of p."""
        self.has_layers = a.network.has_layers and b.network.has_layers
        self.nudge, plain = Nudger(sample), [model.run(sample) for model in self.models]
        self.weights = _weights_of_the_sum(plain[0].outputs)
        self.has_float_outputs = any(map(is_float, plain[0].parts))
        self.gradient_errors: list[str] = []
        slopes = [
            self._slopes(model, sample) if gradients and self.has_float_outputs else None for model in self.models
        ]
        self.without_gradients = [name for name, each in zip(self.names, slopes, strict=True) if each is None]
        # In half precision the slope of some unit jumps on most rows, so all rows are judged together.
        self.fields = ["outputs"] if self.without_gradients or tolerance else ["outputs", "gradients"]
        if slopes[0] is not None:  # The gradient by a mask that is multiplied by -1e9 would hide all others.
            self._scales = np.where(self.nudge.free, 1, 1 / np.abs(slopes[0]).max(axis=0).clip(1))
        self._measure(sample, plain)
        self.other_tiling = other_tiling(self.sample[0].calls, self.sample[1].calls, self.eps, self.names)

    def _slopes(self, model: Model, sample: Sequence[Any]) -> Any:
        variables = list({each: None for layer in model.network.layers for each in layer.trainable})
        try:
            return model.run(sample, self.weights, variables).gradients
        except Exception as error:  # Each framework has its own errors for a function that cannot be differentiated.
            text = f"{type(error).__name__}: {error}"
            self.gradient_errors.append(f"The gradients of {model.name} could not be computed: {text}")
            return None

    def run(self, arrays: Sequence[Any]) -> list[Run]:
        runs = [model.run(arrays, self.weights if "gradients" in self.fields else None) for model in self.models]
        return [run if run.gradients is None else run._replace(gradients=run.gradients * self._scales) for run in runs]

    def first_calls(self, arrays: Sequence[Any]) -> list[int | None]:
        """For each row, the first FTA call whose inputs differ, from 0."""
        a, b = (model.run(arrays).calls for model in self.models)
        first = np.full(len(arrays[0]), None)
        for number, (x, y, tolerance) in reversed(list(enumerate(zip(a, b, self.of_calls, strict=False)))):
            first[x.z.shape != y.z.shape or np.any(gap(x.by_row, y.by_row) > tolerance.of(x.by_row), axis=1)] = number
        return list(first)

    def _measure(self, sample: Sequence[Any], plain: Sequence[Run]) -> None:
        generic = self.nudge(sample, GENERIC)
        self.sample = self.run(generic)
        own_eps = [_eps([*each.parts, *(call.z for call in each.calls)]) for each in self.sample]
        self.eps = max(_eps(sample), *own_eps) or float(np.finfo(np.float32).eps)
        moved = self.run(self.nudge(generic, self.eps))
        moves = [gap(before.outputs, after.outputs) for before, after in zip(self.sample, moved, strict=True)]
        varies = [
            gap(first.outputs, before.outputs).any(axis=0) for first, before in zip(plain, self.sample, strict=True)
        ]
        for size in (*_LARGER_NUDGES, None):
            unseen = [each & ~rounding.is_measured(own) for each, own in zip(varies, moves, strict=True)]
            if np.any(unseen):
                farther = self.run(self.nudge(generic, size * self.eps)) if size else plain
                for side, own in enumerate(moves):
                    np.copyto(own, gap(self.sample[side].outputs, farther[side].outputs), where=unseen[side])

        distinct = list({b"".join(x[row].tobytes() for x in sample): row for row in range(len(sample[0]))}.values())
        # A model in float64 says nothing about the other's rounding in float32.
        judges = [side if own_eps[side] == max(own_eps) else 1 - side for side in (0, 1)]
        self._of_outputs = [
            self._for_outputs(self.sample[side], moves[side], [part[distinct] for part in plain[side].parts])
            for side in judges
        ]
        if self.sample[0].gradients is not None:
            self._of_gradients = [
                Tolerance.measure(self.sample[side].gradients, moved[side].gradients, self.eps) for side in judges
            ]
            # The slope of a saturated tanh is a difference of numbers near 1. So a slope this flat is all rounding.
            reach = max(float(np.abs(x).mean(where=np.isfinite(x))) for x in generic if is_float(x))
            self._flat = UNMEASURED * self.eps * rounding.unit_of(self.sample[0].outputs) / (reach or 1)

        self.watched = 0 if self.sample[0].calls else 1
        """A model whose FTA calls can be seen, if there is one."""
        calls = zip(self.sample[self.watched].calls, moved[self.watched].calls, strict=False)
        measured = [Tolerance.measure(before.by_row, after.by_row, self.eps) for before, after in calls]
        self.of_calls = [each._replace(share=max(each.share, self.tolerance or 0)) for each in measured]

    def _for_outputs(self, run: Run, moves: Any, distinct: Sequence[Any]) -> OutputTolerance:
        """The user's tolerance widens what was measured. An output of integers gets none at all."""
        sizes, tolerance = rounding.typical_sizes(distinct), self.tolerance or 0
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
