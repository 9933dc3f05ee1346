"""Two models side by side: which rows differ, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fta_conformance._models.compare import jumps
from fta_conformance._models.compare.calls import tiling_difference
from fta_conformance._models.compare.models import Model, Run, is_float
from fta_conformance._models.compare.rounding import Nudger, Tolerance, gap

_GENERIC = 1e-3  # A nudge that takes round inputs, which may all lie on breakpoints, to ordinary ones.
_ENOUGH_FAULTS = 16  # Examining a row takes hundreds of evaluations, and by now the verdict is known.


class Difference(NamedTuple):
    """A row that differs by more than rounding."""

    row: int
    kind: str
    """One of "jump", "fault", or "unconfirmed" where FTA's inputs show a jump that no nudge reaches."""
    outputs_differ: bool
    breakpoint: str | None
    first_call: int | None
    """The first FTA call whose inputs differ, from 0."""


class Pair:
    """It measures the models' rounding on a sample, and then takes the rows in batches."""

    def __init__(self, a: Model, b: Model, sample: Sequence[Any]) -> None:
        self.without_gradients = [model.name for model in (a, b) if not model.differentiates]
        self.models = [replace(model, differentiates=not self.without_gradients) for model in (a, b)]
        self.fields = ["outputs"] if self.without_gradients else ["outputs", "gradients"]
        self._nudge, self._faults = Nudger(sample), 0
        generic = self._nudge(sample, _GENERIC)
        self.sample = self.run(generic)
        numbers = [
            *filter(is_float, sample),
            *(x for run in self.sample for x in (run.outputs, *(c.z for c in run.calls))),
        ]
        self.eps = max(float(np.finfo(each.dtype).eps) for each in numbers)
        moved = self.run(self._nudge(generic, self.eps))
        # The steadier model sets the tolerance, so that a faulty one cannot widen it.
        self.tolerances = {
            field: min(
                Tolerance.measure(getattr(before, field), getattr(after, field), self.eps)
                for before, after in zip(self.sample, moved, strict=True)
            )
            for field in self.fields
        }
        self._watched = 0 if self.sample[0].calls else 1
        self._call_tolerances = [
            Tolerance.measure(before.by_row, after.by_row, self.eps)
            for before, after in zip(self.sample[self._watched].calls, moved[self._watched].calls, strict=False)
        ]
        self.other_tiling = next(self._tiling_differences(), None)

    def run(self, arrays: Sequence[Any]) -> list[Run]:
        return [model.run(arrays) for model in self.models]

    def _tiling_differences(self) -> Iterator[tuple[int, str]]:
        if len(self.sample[0].calls) == len(self.sample[1].calls):
            for number, (a, b) in enumerate(zip(self.sample[0].calls, self.sample[1].calls, strict=True)):
                if text := tiling_difference(a.tilings, b.tilings, self.eps):
                    yield number, text

    def tiles_same_inputs_differently(self) -> bool:
        """Then the models differ, whether or not any row shows it. With other inputs, they may merely be rescaled."""
        if self.other_tiling is None:
            return False
        earlier = [call <= self.other_tiling[0] for call in self._first_calls(*self.sample).values()]
        return sum(earlier) < len(self.sample[0].outputs) / 2

    def _allowed(self, field: str, a: Run, b: Run) -> Any:
        return np.minimum(*(self.tolerances[field].of(getattr(run, field)) for run in (a, b)))

    def _first_calls(self, a: Run, b: Run) -> dict[int, int]:
        """For each row in which some FTA call's inputs differ, the first such call."""
        first: dict[int, int] = {}
        for number, (ours, theirs, tolerance) in enumerate(zip(a.calls, b.calls, self._call_tolerances, strict=False)):
            differs = np.ones(len(ours.z), bool)
            if ours.z.shape == theirs.z.shape:
                differs = np.any(gap(ours.by_row, theirs.by_row) > tolerance.of(ours.by_row), axis=1)
            first = dict.fromkeys(np.flatnonzero(differs).tolist(), number) | first
        return first

    def differences(self, arrays: Sequence[Any], a: Run, b: Run) -> Iterator[Difference]:
        """`a` and `b` are the models' runs on this batch."""
        allowed = {field: self._allowed(field, a, b)[:, 0] for field in self.fields}
        gaps = {field: gap(getattr(a, field), getattr(b, field)).max(axis=1) for field in self.fields}
        first_calls = self._first_calls(a, b)
        for row in np.flatnonzero(np.any([gaps[field] > allowed[field] for field in self.fields], axis=0)).tolist():
            kind, breakpoint = "fault", None
            if self._faults < _ENOUGH_FAULTS and not self.other_tiling:
                kind, breakpoint = self._examine(arrays, a, b, row, {field: allowed[field][row] for field in allowed})
            self._faults += kind == "fault"
            if kind != "jump" or any(gaps[field][row] > jumps.LEAST_JUMP * allowed[field][row] for field in gaps):
                outputs_differ = bool(gaps["outputs"][row] > allowed["outputs"][row])
                yield Difference(row, kind, outputs_differ, breakpoint, first_calls.get(row))

    def _examine(
        self, arrays: Sequence[Any], a: Run, b: Run, row: int, allowed: dict[str, float]
    ) -> tuple[str, str | None]:
        copies = [np.repeat(x[row, None], len(jumps.NUDGES), axis=0) for x in arrays]
        nudged = self.run(self._nudge(copies, jumps.NUDGES * self.eps))
        calls = (a, b)[self._watched].calls
        near = jumps.within_rounding(calls, row, nudged[self._watched].calls, self._call_tolerances)
        aligned = bool(a.calls) and [call.z.shape for call in a.calls] == [call.z.shape for call in b.calls]
        breakpoint = jumps.near_a_breakpoint(calls, b.calls if aligned else [], row, self._call_tolerances)
        here = {field: [getattr(run, field)[row] for run in (a, b)] for field in self.fields}
        around = {field: [getattr(run, field)[near] for run in nudged] for field in self.fields}
        if all(jumps.bridged(*(*here[field], *around[field], allowed[field])) for field in self.fields):
            return "jump", breakpoint
        # No nudge moves an integer, or a saturated tanh.
        stuck = all(
            gap(own, neighbours).max() <= jumps.LEAST_JUMP * allowed[field]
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

    def origin(self, faults: Sequence[Difference]) -> str:
        """Where the faults begin, as far as the FTA calls show."""
        a, b = (run.calls for run in self.sample)
        if not (a and b):
            unseen = " or ".join(name for name, calls in (("a", a), ("b", b)) if not calls)
            return f"No FTA call of {unseen} can be watched, so the first call that differs cannot be named."
        ((number, _),) = Counter(fault.first_call for fault in faults).most_common(1)
        if self.other_tiling and (number is None or self.other_tiling[0] <= number):
            return self.tiling_remark()[0]
        counts = "" if len(a) == len(b) else f"a makes {len(a)} FTA calls, and b makes {len(b)}. "
        if number is not None:
            where = f"between calls {number} and {number + 1}" if number else "before it"
            return (
                f"{counts}FTA call {number + 1} is the first whose inputs differ. Look {where}, "
                "for a transposed weight or a layer norm's epsilon, for example."
            )
        if not any(fault.outputs_differ for fault in faults):
            return "The outputs agree, and only the gradients differ. Look for a detach or a custom gradient."
        return counts or (
            f"Every FTA call has the same tiling and inputs. Look after FTA call {len(a)}, "
            "at the layout of its outputs and at the weights that follow."
        )
