"""Two models side by side: which rows differ, and why."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fta_conformance._models.arrays import is_float
from fta_conformance._models.compare import jumps
from fta_conformance._models.compare.rounding import MARGIN, Nudger, OutputTolerance, Tolerance, gap, typical_sizes
from fta_conformance._models.running.calls import tiling_difference
from fta_conformance._models.running.models import Model, Run

_GENERIC = 1e-3  # A nudge that takes round inputs, which may all lie on breakpoints, to ordinary ones.
_SINGLE = float(np.finfo(np.float32).eps)
_ENOUGH_FAULTS = 16  # Examining a row takes hundreds of evaluations, and by now the verdict is known.


class Difference(NamedTuple):
    """A row that differs by more than rounding."""

    row: int
    kind: str
    """One of "jump", "fault", or "unconfirmed" where FTA's inputs show a jump that no nudge reaches."""
    column: int | None
    """The number of the outputs that is farthest beyond its tolerance. None if only the gradients differ."""
    breakpoint: str | None
    first_call: int | None
    """The first FTA call whose inputs differ, from 0."""


def _distinct_rows(sample: Sequence[Any]) -> list[int]:
    return list({b"".join(x[row].tobytes() for x in sample): row for row in range(len(sample[0]))}.values())


def _weights(outputs: Any, sizes: Any) -> Any:
    """Each number's part in the sum that is differentiated.

    In a plain sum, a softmax or a reordering would not show, and a large output would hide a small one.
    """
    least = np.abs(outputs).min(axis=0, where=np.isfinite(outputs) & (outputs != 0), initial=np.inf)
    scales = np.maximum(sizes, np.where(np.isfinite(least), least, 1))
    return np.random.default_rng(0).standard_normal(len(sizes)) / scales.clip(1e-3)


class Pair:
    """It measures the models' rounding on a sample, and then takes the rows in batches."""

    def __init__(self, a: Model, b: Model, sample: Sequence[Any], tolerance: float | None, *, gradients: bool) -> None:
        self.models, self.names, self.tolerance = (a, b), (a.name, b.name), tolerance
        self._nudge, self._faults = Nudger(sample), 0
        plain, distinct = [model.run(sample) for model in self.models], _distinct_rows(sample)
        sizes = [typical_sizes([part[distinct] for part in run.parts]) for run in plain]
        self.weights = _weights(plain[0].outputs, sizes[0])
        self.without_gradients = [
            model.name for model in self.models if not (gradients and self._differentiates(model, sample))
        ]
        # In half precision the slope of some unit jumps on most rows, so training.py judges all rows together.
        self.fields = ["outputs"] if self.without_gradients or tolerance else ["outputs", "gradients"]
        generic = self._nudge(sample, _GENERIC)
        self.sample = self.run(generic)
        numbers = [*sample, *(x for run in self.sample for x in (*run.parts, *(call.z for call in run.calls)))]
        self.eps = max((float(np.finfo(x.dtype).eps) for x in numbers if is_float(x)), default=_SINGLE)
        moved = self.run(self._nudge(generic, self.eps))
        self._output_tolerances = [
            self._widened(OutputTolerance.measure(before.outputs, after.outputs, own, self.eps), own, before)
            for before, after, own in zip(self.sample, moved, sizes, strict=True)
        ]
        self._gradient_tolerances = [
            Tolerance.measure(before.gradients, after.gradients, self.eps)
            for before, after in zip(self.sample, moved, strict=True)
            if "gradients" in self.fields
        ]
        self._watched = 0 if self.sample[0].calls else 1
        measured = [
            Tolerance.measure(before.by_row, after.by_row, self.eps)
            for before, after in zip(self.sample[self._watched].calls, moved[self._watched].calls, strict=False)
        ]
        self._call_tolerances = [each._replace(share=max(each.share, tolerance or 0)) for each in measured]
        self.other_tiling = next(self._tiling_differences(), None)

    def _differentiates(self, model: Model, sample: Sequence[Any]) -> bool:
        with suppress(Exception):  # Each framework has its own errors for a function that cannot be differentiated.
            return model.run(sample, self.weights).gradients is not None
        return False

    def _widened(self, measured: OutputTolerance, sizes: Any, run: Run) -> OutputTolerance:
        """By the user's tolerance. An output of integers gets none at all."""
        inexact = np.concatenate([np.full(part[0].size, is_float(part)) for part in run.parts])
        share, floor = np.maximum(measured, np.multiply(self.tolerance or 0, [np.ones_like(sizes), sizes]))
        return OutputTolerance(share * inexact, floor * inexact)

    def run(self, arrays: Sequence[Any]) -> list[Run]:
        return [model.run(arrays, self.weights if "gradients" in self.fields else None) for model in self.models]

    def _tiling_differences(self) -> Iterator[tuple[int, str]]:
        if len(self.sample[0].calls) == len(self.sample[1].calls):
            for number, (a, b) in enumerate(zip(self.sample[0].calls, self.sample[1].calls, strict=True)):
                if text := tiling_difference(a.tilings, b.tilings, self.eps, self.names):
                    yield number, text

    def tiles_same_inputs_differently(self) -> bool:
        """Then the models differ, whether or not any row shows it. With other inputs, they may merely be rescaled."""
        if self.other_tiling is None:
            return False
        earlier = [call <= self.other_tiling[0] for call in self._first_calls(*self.sample).values()]
        return sum(earlier) < len(self.sample[0].outputs) / 2

    def _allowed(self, field: str, a: Run, b: Run) -> Any:
        """The steadier model sets the tolerance, so that a faulty one cannot widen it."""
        ours, theirs = self._output_tolerances if field == "outputs" else self._gradient_tolerances
        return np.minimum(ours.of(getattr(a, field)), theirs.of(getattr(b, field)))

    def _first_calls(self, a: Run, b: Run) -> dict[int, int]:
        """For each row in which some FTA call's inputs differ, the first such call."""
        first: dict[int, int] = {}
        for number, (ours, theirs, tolerance) in enumerate(zip(a.calls, b.calls, self._call_tolerances, strict=False)):
            differs = np.ones(len(ours.z), bool)
            if ours.z.shape == theirs.z.shape:
                differs = np.any(gap(ours.by_row, theirs.by_row) > tolerance.of(ours.by_row), axis=1)
            first = dict.fromkeys(np.flatnonzero(differs).tolist(), number) | first
        return first

    def differences(self, arrays: Sequence[Any], a: Run, b: Run, count: int) -> Iterator[Difference]:
        """Among the first `count` rows. `a` and `b` are the models' runs on this batch."""
        allowed = {field: self._allowed(field, a, b) for field in self.fields}
        gaps = {field: gap(getattr(a, field), getattr(b, field)) for field in self.fields}
        excess = {field: np.where(gaps[field] > allowed[field], gaps[field] / allowed[field], 0) for field in gaps}
        worst = np.max([each.max(axis=1) for each in excess.values()], axis=0)
        first_calls = self._first_calls(a, b)
        for row in np.flatnonzero(worst[:count]).tolist():
            kind, breakpoint = "fault", None
            if self._faults < _ENOUGH_FAULTS and not self.other_tiling:
                kind, breakpoint = self._examine(arrays, a, b, row, {field: allowed[field][row] for field in allowed})
            self._faults += kind == "fault"
            if kind != "rounding" and (kind != "jump" or self.tolerance or worst[row] > jumps.LEAST_JUMP):
                column = int(excess["outputs"][row].argmax()) if excess["outputs"][row].any() else None
                yield Difference(row, kind, column, breakpoint, first_calls.get(row))

    def _examine(
        self, arrays: Sequence[Any], a: Run, b: Run, row: int, allowed: dict[str, Any]
    ) -> tuple[str, str | None]:
        copies = [np.repeat(x[row, None], len(jumps.NUDGES), axis=0) for x in arrays]
        nudged = self.run(self._nudge(copies, jumps.NUDGES * max(self.eps, (self.tolerance or 0) / MARGIN**2)))
        here = {field: [getattr(run, field)[row] for run in (a, b)] for field in self.fields}
        for field in () if self.tolerance else self.fields:  # This row may be steeper than those of the sample.
            local = jumps.local_rounding(*(getattr(run, field) for run in nudged))
            allowed[field] = np.maximum(allowed[field], local if field == "outputs" else local.max())
        if all(np.all(gap(*here[field]) <= allowed[field]) for field in self.fields):
            return "rounding", None
        calls = (a, b)[self._watched].calls
        near = jumps.within_rounding(calls, row, nudged[self._watched].calls, self._call_tolerances)
        aligned = bool(a.calls) and [call.z.shape for call in a.calls] == [call.z.shape for call in b.calls]
        breakpoint = jumps.near_a_breakpoint(calls, b.calls if aligned else [], row, self._call_tolerances)
        around = {field: [getattr(run, field)[near] for run in nudged] for field in self.fields}
        if all(jumps.bridged(*(*here[field], *around[field], allowed[field])) for field in self.fields):
            return "jump", breakpoint
        # No nudge moves an integer, or a saturated tanh.
        stuck = all(
            np.all(gap(own, neighbours) <= jumps.LEAST_JUMP * allowed[field])
            for field in self.fields
            for own, neighbours in zip(here[field], around[field], strict=True)
        )
        return "unconfirmed" if aligned and breakpoint and stuck else "fault", breakpoint

    def tiling_remark(self) -> list[str]:
        return (
            [f"FTA call {self.other_tiling[0] + 1} has another tiling: {self.other_tiling[1]}."]
            if self.other_tiling
            else []
        )
