"""Two models side by side: which rows differ, and why."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.compare import jumps
from fta_porting.compare.measuring import Measured, weights_of_the_sum
from fta_porting.compare.rounding import MARGIN, Nudger, gap, typical_sizes
from fta_porting.running.calls import tiling_difference
from fta_porting.running.models import Model, Run

_ENOUGH_FAULTS = 16  # Examining a row takes hundreds of evaluations, and by now the verdict is known.
_OFF_KINKS = 0.01  # Of an input's size.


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


class Pair:
    """It measures the models' rounding on a sample, and then takes the rows in batches."""

    def __init__(self, a: Model, b: Model, sample: Sequence[Any], tolerance: float | None, *, gradients: bool) -> None:
        self.models, self.names, self.tolerance = (a, b), (a.name, b.name), tolerance
        self.has_layers = a.network.has_layers and b.network.has_layers
        self.nudge = Nudger(sample)
        plain = [model.run(sample) for model in self.models]
        self.weights = weights_of_the_sum(plain[0].outputs)
        self.has_float_outputs = any(map(is_float, plain[0].parts))
        self.gradient_errors: dict[str, str] = {}
        wanted = gradients and self.has_float_outputs
        slopes = [self._slopes(model, sample) if wanted else None for model in self.models]
        self.without_gradients = [name for name, each in zip(self.names, slopes, strict=True) if each is None]
        # The gradient by a mask that is multiplied by -1e9 would hide those by the other inputs.
        self._scales = (
            1 if slopes[0] is None else np.where(self.nudge.free, 1, 1 / np.abs(slopes[0]).max(axis=0).clip(1))
        )
        # In half precision the slope of some unit jumps on most rows, so training.py judges all rows together.
        self.fields = ["outputs"] if self.without_gradients or tolerance else ["outputs", "gradients"]
        self._rounding = Measured(self.run, sample, plain, self.nudge, tolerance or 0)
        self.sample, self.eps = self._rounding.runs, self._rounding.eps
        self._watched, self._call_tolerances = self._rounding.watched, self._rounding.of_calls
        self.other_tiling = next(self._tiling_differences(), None)

    def _slopes(self, model: Model, sample: Sequence[Any]) -> Any:
        variables = {each.variable: None for layer in model.network.layers for each in layer.weights.values()}
        try:
            return model.run(sample, self.weights, [each for each in variables if each.trainable]).gradients
        except Exception as error:  # Each framework has its own errors for a function that cannot be differentiated.
            self.gradient_errors[model.name] = f"{type(error).__name__}: {error}"
            return None

    def on_and_off_kinks(self, arrays: Sequence[Any]) -> Iterator[Sequence[Any]]:
        """The rows, and then rows close by if zeros or flat regions may have put them exactly on a kink.

        There each framework takes its own slope: for leaky ReLU at 0, or for a tie in a max pool.
        """
        yield arrays
        floats = [x.reshape(len(x), -1) for x in arrays if is_float(x)]
        if not any((x == 0).any() or (x[:, 1:] == x[:, :-1]).any() for x in floats):
            return
        random = np.random.default_rng(0)
        moved = [
            x + (_OFF_KINKS * (np.nanmean(np.abs(x)) or 1) * random.uniform(-1, 1, x.shape)).astype(x.dtype)
            if is_float(x)
            else x
            for x in arrays
        ]
        # Moving a mask would saturate the model, and flat gradients agree whatever is wrong.
        before, after = (self.models[0].run([x[: len(jumps.NUDGES)] for x in each]) for each in (arrays, moved))
        sizes, moves = typical_sizes(before.parts), gap(before.outputs, after.outputs)
        if np.median((moves / np.where(sizes > 0, sizes, np.abs(before.outputs)))[moves > 0].tolist() or [0]) < 0.25:
            yield moved

    def run(self, arrays: Sequence[Any]) -> list[Run]:
        if "gradients" not in self.fields:
            return [model.run(arrays) for model in self.models]
        runs = [model.run(arrays, self.weights) for model in self.models]
        return [run._replace(gradients=run.gradients * self._scales) for run in runs]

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

    def _first_calls(self, a: Run, b: Run) -> dict[int, int]:
        """For each row in which some FTA call's inputs differ, the first such call."""
        first: dict[int, int] = {}
        for number, (ours, theirs, tolerance) in enumerate(zip(a.calls, b.calls, self._call_tolerances, strict=False)):
            differs = np.ones(len(ours.z), bool)
            if ours.z.shape == theirs.z.shape:
                differs = np.any(gap(ours.by_row, theirs.by_row) > tolerance.of(ours.by_row), axis=1)
            first = dict.fromkeys(np.flatnonzero(differs).tolist(), number) | first
        return first

    def differences(self, arrays: Sequence[Any], a: Run, b: Run, count: int, faults: int) -> Iterator[Difference]:
        """Among the first `count` rows. `a` and `b` are the runs on this batch, and `faults` those found so far."""
        allowed = {field: self._rounding.allowed(field, a, b) for field in self.fields}
        gaps = {field: gap(getattr(a, field), getattr(b, field)) for field in self.fields}
        excess = {field: np.where(gaps[field] > allowed[field], gaps[field] / allowed[field], 0) for field in gaps}
        worst = np.max([each.max(axis=1) for each in excess.values()], axis=0)
        first_calls = self._first_calls(a, b)
        for row in np.flatnonzero(worst[:count]).tolist():
            kind, breakpoint = "fault", None
            if faults < _ENOUGH_FAULTS and not self.other_tiling:
                kind, breakpoint = self._examine(arrays, a, b, row, {field: allowed[field][row] for field in allowed})
            faults += kind == "fault"
            if kind != "rounding" and (kind != "jump" or self.tolerance or worst[row] > jumps.LEAST_JUMP):
                column = int(excess["outputs"][row].argmax()) if excess["outputs"][row].any() else None
                yield Difference(row, kind, column, breakpoint, first_calls.get(row))

    def _examine(
        self, arrays: Sequence[Any], a: Run, b: Run, row: int, allowed: dict[str, Any]
    ) -> tuple[str, str | None]:
        copies = [np.repeat(x[row, None], len(jumps.NUDGES), axis=0) for x in arrays]
        nudged = self.run(self.nudge(copies, jumps.NUDGES * max(self.eps, (self.tolerance or 0) / MARGIN**2)))
        here = {field: [getattr(run, field)[row] for run in (a, b)] for field in self.fields}
        for field in () if self.tolerance else self.fields:  # This row may be steeper than those of the sample.
            local = jumps.local_rounding(*(getattr(run, field) for run in nudged))
            local = np.minimum(local, jumps.MOST_LOCAL * allowed[field])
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
