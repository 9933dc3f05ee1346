"""Comparing the inputs of paired layers, each by its own rounding, since a small head or a softmax hides them.

Frameworks order axes differently, and pad inside a layer or before it. So each row's numbers are compared in sorted
order, filled up with zeros. A wrong order shows in the next layer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fta_porting.compare import jumps, origin, training
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.pair import GENERIC, Pair
from fta_porting.compare.rounding import MARGIN, UNMEASURED, either, gap
from fta_porting.networks.layers import BATCH_NORM
from fta_porting.running.traces import ROWS, Trace

_BATCH_NUMBERS = 2**24
_COPIES = 3  # Of a row that differs, each nudged in its own direction.
_UNRELATED = 0.05  # Of a row's size. Numbers so far apart are not two forms of one activation.


class HiddenLayers:
    def __init__(self, pair: Pair, layers: Counterparts) -> None:
        self._pair, self._layers, (a, b) = pair, layers, layers.traces
        self.compared = [ours for ours, theirs in layers.pairs.items() if a.inputs_of(ours) and b.inputs_of(theirs)]
        self._sides = list(self.compared), [layers.pairs[each] for each in self.compared]
        numbers = sum(use.given[0].size for each in self.compared for use in a.inputs_of(each))
        self._batch = int(np.clip(_BATCH_NUMBERS // (numbers or 1), ROWS, len(jumps.NUDGES)))

    def _rows(self, arrays: Sequence[Any], rows: Any) -> list[Any]:
        return [x[np.resize(rows, self._batch)] for x in arrays]

    def _inputs(self, batch: Sequence[Any]) -> list[list[Any]]:
        """For each model and layer, the numbers of all its calls, with shape (rows, numbers)."""
        found, zeros = [], np.zeros((self._batch, 1), np.float32)
        for model, layers in zip(self._pair.models, self._sides, strict=True):
            calls = map(Trace(model, batch, self._batch).inputs_of, layers)
            found.append([np.hstack([zeros, *(use.given.reshape(self._batch, -1) for use in each)]) for each in calls])
        return found

    def _apart(self, ours: Sequence[Any], theirs: Sequence[Any]) -> Any:
        """For each layer and row, the difference as a share of that row's size, or of a typical row's."""
        shares, order = [], 2 if self._pair.tolerance else np.inf  # In half precision, most rows meet some jump.
        for both in zip(ours, theirs, strict=True):
            width = max(each.shape[1] for each in both)
            x, y = (np.sort(np.pad(each, [(0, 0), (0, width - each.shape[1])])) for each in both)
            sizes = np.linalg.norm(np.nan_to_num(x, posinf=0, neginf=0), order, axis=1)
            shares.append(np.linalg.norm(gap(x, y), order, axis=1) / np.maximum(sizes, np.median(sizes) or 1))
        return np.array(shares)

    def _nearby(self, arrays: Sequence[Any], rows: Any) -> tuple[list[list[Any]], Any]:
        """The inputs near these rows, off any jump, and how far the last bit of the models' inputs moves them."""
        batch = self._pair.nudge(self._rows(arrays, rows), GENERIC)
        before, after = self._inputs(batch), self._inputs(self._pair.nudge(batch, self._pair.eps))
        return before, either(*map(self._apart, before, after))

    def first_difference(self, arrays: Sequence[Any]) -> list[str]:
        """In words, if there is one. Layers whose inputs turn out not to line up leave `compared`."""
        if not self.compared:
            return []
        pair, every = self._pair, np.arange(len(arrays[0]))
        batches = (self._rows(arrays, every[start : start + self._batch]) for start in every[:: self._batch])
        apart = np.hstack([self._apart(*self._inputs(batch)) for batch in batches])[:, every]
        moves = self._nearby(arrays, every[:: -(-len(every) // self._batch)])[1]
        noise = np.quantile(moves, 0.9, axis=1, method="lower")  # The largest moves may be jumps.
        allowed = np.where(noise > 0, MARGIN * (pair.eps + noise), UNMEASURED * pair.eps).clip(0, pair.eps**0.5)
        for at, (ours, theirs) in enumerate(zip(*self._sides, strict=True)):
            limit = pair.rough_share if pair.tolerance else allowed[at]
            rows = np.flatnonzero(apart[at] > limit)
            if len(rows) <= (len(every) / 2 if pair.tolerance else 0):
                continue
            # Unlike a jump or a steep row's rounding, a fault is still there nearby.
            rows = rows[np.argsort(-apart[at, rows])][:: -(-len(rows) * _COPIES // (self._batch - _COPIES))]
            inputs, moves = self._nearby(arrays, rows)
            still = self._apart(*inputs)[at] > np.clip(MARGIN * moves[at], limit, jumps.MOST_LOCAL * limit)
            if not len(rows := rows[np.bincount(np.arange(self._batch) % len(rows), still - 0.5) > 0]):
                continue
            # Right models may differ in padded positions, or in whether a layer takes all steps of a sequence.
            # The gradient of its weights sees all inputs that matter, except to a batch norm's statistics.
            if apart[at, rows[0]] <= _UNRELATED or not (
                inputs[0][at].shape != inputs[1][at].shape
                or (ours.kind != BATCH_NORM and training.same_gradients(pair, ours, theirs, self._rows(arrays, rows)))
            ):
                sizes = f"by {apart[at, rows[0]]:.2g} of their size, where {limit:.2g} is allowed"
                return [
                    f"The inputs of {self._layers.label(ours)} differ {sizes}.",
                    origin.before(self._layers, ours, theirs),
                ]
            self.compared.remove(ours)
        return []
