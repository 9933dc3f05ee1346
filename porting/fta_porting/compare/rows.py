"""Which rows differ by more than rounding, and whether by a jump or by a fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fta_porting.compare import jumps
from fta_porting.compare.pair import SAMPLE, Pair
from fta_porting.compare.rounding import MARGIN, gap
from fta_porting.running.models import Run

_BATCH, _BATCH_NUMBERS = 2048, 2**20
_ENOUGH_FAULTS = 16  # Examining a row takes hundreds of evaluations, and by now the verdict is known.
_MOST_UNCONFIRMED = 0.01  # Of the rows. The others must vouch for what comes after the jump.


class Rows:
    def __init__(self, pair: Pair, arrays: Sequence[Any]) -> None:
        self._pair, count = pair, len(arrays[0])
        self.gaps = {field: np.zeros(count) for field in pair.fields}
        """Each row's largest difference, in its outputs and perhaps in its gradients."""
        self.columns: dict[int, int] = {}
        """For each row whose outputs differ, the number that is farthest beyond its tolerance."""
        self.jumped: dict[int, str | None] = {}
        """Each with its breakpoint in words, if that is known."""
        self.faults: list[int] = []
        self._unconfirmed: list[int] = []
        """FTA's inputs show a jump in these, which no nudge reaches."""
        size, any_finite = max(SAMPLE, min(_BATCH, _BATCH_NUMBERS // sum(x[0].size for x in arrays))), False
        for rows in np.split(np.arange(count), range(size, count, size)):
            batch = [x[np.resize(rows, max(len(rows), SAMPLE))] for x in arrays]
            a, b = pair.run(batch)
            self._take(rows, batch, a, b)
            any_finite |= bool(np.isfinite(a.outputs).any() or np.isfinite(b.outputs).any())
        if not any_finite:
            raise ValueError("Every output of both models is NaN or infinite, so there is nothing to compare.")
        if len(self._unconfirmed) > _MOST_UNCONFIRMED * count:
            self.faults = sorted(self.faults + self._unconfirmed)
            self.jumped = {row: text for row, text in self.jumped.items() if row not in self._unconfirmed}

    def ordinary(self, field: str) -> Any:
        """The rows on which the outputs, or the gradients, met no jump."""
        jumped = [row for row in self.jumped if field == "gradients" or row in self.columns]
        return np.delete(np.arange(len(self.gaps[field])), jumped)

    def largest(self, field: str) -> float:
        return float(self.gaps[field][self.ordinary(field)].max(initial=0))

    def _take(self, rows: Any, batch: Sequence[Any], a: Run, b: Run) -> None:
        pair, allowed, excess = self._pair, {}, {}
        for field in pair.fields:
            allowed[field], gaps = pair.allowed(field, a, b), gap(getattr(a, field), getattr(b, field))
            excess[field] = np.where(gaps > allowed[field], gaps / allowed[field], 0)
            self.gaps[field][rows] = gaps.max(axis=1)[: len(rows)]
        worst = np.max([each.max(axis=1) for each in excess.values()], axis=0)
        for at in np.flatnonzero(worst[: len(rows)]).tolist():
            row, kind, breakpoint = int(rows[at]), "fault", None
            if len(self.faults) < _ENOUGH_FAULTS and not pair.other_tiling:
                kind, breakpoint = self._examine(batch, a, b, at, {field: allowed[field][at] for field in allowed})
            if kind == "rounding" or (kind == "jump" and not pair.tolerance and worst[at] <= jumps.LEAST_JUMP):
                continue
            if excess["outputs"][at].any():
                self.columns[row] = int(excess["outputs"][at].argmax())
            if kind == "fault":
                self.faults.append(row)
            else:
                self.jumped[row] = breakpoint
                self._unconfirmed += [row] * (kind == "unconfirmed")

    def _examine(
        self, arrays: Sequence[Any], a: Run, b: Run, row: int, allowed: dict[str, Any]
    ) -> tuple[str, str | None]:
        pair = self._pair
        copies = [np.repeat(x[row, None], len(jumps.NUDGES), axis=0) for x in arrays]
        nudged = pair.run(pair.nudge(copies, jumps.NUDGES * max(pair.eps, (pair.tolerance or 0) / MARGIN**2)))
        here = {field: [getattr(run, field)[row] for run in (a, b)] for field in pair.fields}
        for field in () if pair.tolerance else pair.fields:  # This row may be steeper than those of the sample.
            local = jumps.local_rounding(*(getattr(run, field) for run in nudged))
            local = np.minimum(local, jumps.MOST_LOCAL * allowed[field])
            allowed[field] = np.maximum(allowed[field], local if field == "outputs" else local.max())
        if all(np.all(gap(*here[field]) <= allowed[field]) for field in pair.fields):
            return "rounding", None
        calls = (a, b)[pair.watched].calls
        near = jumps.within_rounding(calls, row, nudged[pair.watched].calls, pair.of_calls)
        aligned = bool(a.calls) and [call.z.shape for call in a.calls] == [call.z.shape for call in b.calls]
        breakpoint = jumps.near_a_breakpoint(calls, b.calls if aligned else [], row, pair.of_calls)
        around = {field: [getattr(run, field)[near] for run in nudged] for field in pair.fields}
        if all(jumps.bridged(*(*here[field], *around[field], allowed[field])) for field in pair.fields):
            return "jump", breakpoint
        # No nudge moves an integer, or a saturated tanh.
        stuck = all(
            np.all(gap(own, neighbours) <= jumps.LEAST_JUMP * allowed[field])
            for field in pair.fields
            for own, neighbours in zip(here[field], around[field], strict=True)
        )
        return "unconfirmed" if aligned and breakpoint and stuck else "fault", breakpoint
