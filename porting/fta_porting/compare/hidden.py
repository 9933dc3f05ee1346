"""Comparing the inputs of paired layers, each by its own rounding, since a small head or a softmax hides them.

Frameworks order axes differently, and pad inside a layer or before it. So each row's numbers are compared in sorted
order, filled up with zeros. A wrong order shows in the next layer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fta_porting.compare import jumps, origin, training
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.measuring import GENERIC
from fta_porting.compare.pair import Pair
from fta_porting.compare.rounding import MARGIN, UNMEASURED, either, gap
from fta_porting.networks.layers import BATCH_NORM, Layer
from fta_porting.running.traces import ROWS, Trace

_BATCH_NUMBERS = 2**24
_COPIES = 3  # Of a row that differs, each nudged in its own direction.
_UNRELATED = 0.05  # Of a row's size. Numbers so far apart are not two forms of one activation.


class HiddenLayers:
    def __init__(self, pair: Pair, layers: Counterparts) -> None:
        self._pair, self._layers, (a, b) = pair, layers, layers.traces
        self.compared = [ours for ours, theirs in layers.pairs.items() if a.inputs_of(ours) and b.inputs_of(theirs)]
        self._sides = [list(self.compared), [layers.pairs[each] for each in self.compared]]
        numbers = sum(use.given[0].size for use in a.uses if use.given is not None)
        self._batch = int(np.clip(_BATCH_NUMBERS // (numbers or 1), ROWS, len(jumps.NUDGES)))
        self._order = 2 if pair.tolerance else np.inf  # In half precision, some unit of most rows meets a jump.

    def _inputs(self, arrays: Sequence[Any]) -> list[list[Any]]:
        """For each model and layer, the numbers of all its calls, with shape (rows, numbers)."""
        traces = (Trace(model, arrays, self._batch) for model in self._pair.models)
        return [
            [
                np.hstack(
                    [
                        np.zeros((self._batch, 0), np.float32),
                        *(use.given.reshape(self._batch, -1) for use in trace.inputs_of(each)),
                    ]
                )
                for each in side
            ]
            for trace, side in zip(traces, self._sides, strict=True)
        ]

    def _apart(self, ours: Sequence[Any], theirs: Sequence[Any]) -> Any:
        """For each layer and row, the difference as a share of that row's size, or of a typical row's."""
        shares = []
        for both in zip(ours, theirs, strict=True):
            width = max(1, *(each.shape[1] for each in both))
            x, y = (np.sort(np.pad(each, [(0, 0), (0, width - each.shape[1])]), axis=1) for each in both)
            sizes = np.linalg.norm(np.nan_to_num(x, posinf=0, neginf=0), self._order, axis=1)
            shares.append(np.linalg.norm(gap(x, y), self._order, axis=1) / np.maximum(sizes, np.median(sizes) or 1))
        return np.array(shares)

    def _nudged(self, arrays: Sequence[Any], rows: Any) -> tuple[list[list[Any]], list[Any]]:
        """The inputs near these rows, off any jump, and how far the last bit of each model's inputs moves them."""
        nearby = self._pair.nudge([x[np.resize(rows, self._batch)] for x in arrays], GENERIC)
        before, after = self._inputs(nearby), self._inputs(self._pair.nudge(nearby, self._pair.eps))
        return before, [self._apart(*each) for each in zip(before, after, strict=True)]

    def _allowed(self, arrays: Sequence[Any]) -> Any:
        if self._pair.tolerance:
            return np.full(len(self.compared), training.allowed_share(self._pair))
        eps, (_, moves) = (
            self._pair.eps,
            self._nudged(arrays, np.linspace(0, len(arrays[0]) - 1, self._batch).astype(int)),
        )
        noise = [np.quantile(each, 0.9, axis=1, method="lower") for each in moves]  # The largest moves may be jumps.
        return np.minimum(
            either(*(np.where(each > 0, MARGIN * (eps + each), UNMEASURED * eps) for each in noise)), eps**0.5
        )

    def _has_no_effect(self, layer: Layer, arrays: Sequence[Any]) -> bool:
        """Right models may differ in padded positions. The gradient of the layer's weights sees all that matter."""
        rows = [x[np.resize(np.arange(len(x)), self._batch)] for x in arrays]
        return layer.kind != BATCH_NORM and training.same_gradients(self._pair, layer, self._layers.pairs[layer], rows)

    def first_difference(self, arrays: Sequence[Any]) -> list[str]:
        """In words, if there is one. Layers whose inputs turn out not to be comparable leave `compared`."""
        if not self.compared:
            return []
        count, allowed = len(arrays[0]), self._allowed(arrays)
        batches = (
            np.resize(np.arange(count)[start : start + self._batch], self._batch)
            for start in range(0, count, self._batch)
        )
        apart = np.hstack([self._apart(*self._inputs([x[rows] for x in arrays])) for rows in batches])[:, :count]
        for at, layer in enumerate(self._sides[0]):
            rows = np.flatnonzero(apart[at] > allowed[at])
            if len(rows) <= (count / 2 if self._pair.tolerance else 0):
                continue
            # Unlike a jump or a steep row's rounding, a fault is still there nearby.
            worst = rows[np.argsort(-apart[at, rows])]
            tried = worst[np.linspace(0, len(rows) - 1, min(len(rows), self._batch // _COPIES)).astype(int)]
            inputs, moves = self._nudged(arrays, tried)
            local = np.clip(MARGIN * either(*moves)[at], allowed[at], jumps.MOST_LOCAL * allowed[at])
            still = self._apart(*inputs)[at] > (allowed[at] if self._pair.tolerance else local)
            confirmed = tried[np.bincount(np.resize(np.arange(len(tried)), self._batch), 2.0 * still - 1) > 0]
            if not len(confirmed):
                continue
            share, differing = apart[at, confirmed[0]], [x[confirmed] for x in arrays]
            # One model may apply a layer to a whole sequence, and the other to its last step.
            other_size = inputs[0][at].shape != inputs[1][at].shape
            if share > _UNRELATED and (other_size or self._has_no_effect(layer, differing)):
                self.compared.remove(layer)
                continue
            label = self._layers.label(layer, self._layers.pairs[layer])
            return [
                f"The inputs of {label} differ by {share:.2g} of their size, and rounding by {allowed[at]:.2g}.",
                origin.before_layer(self._layers, layer, self._layers.pairs[layer]),
            ]
        return []
