"""What each layer of a model received and gave.

Frameworks differ in the order of axes, in how they flatten, and in whether zeros are padded inside a layer or before
it. A fingerprint is blind to all of that, so the same values can be recognized in two models.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fta_porting.arrays import framework_of, is_a, to_numpy
from fta_porting.networks.layers import DENSE, GATES, Layer
from fta_porting.running.models import Model, Run
from fta_porting.running.outputs import flatten

ROWS = 23
"""How many rows are kept. No other axis is likely to have this size."""


def fingerprint(values: Any) -> Any:
    """The sum, the 1-norm and the 2-norm of each of the first ROWS rows."""
    rows = values[:ROWS].reshape(min(len(values), ROWS), -1).astype(float)
    rows[~np.isfinite(rows)] = 0
    return np.stack([rows.sum(axis=1), np.abs(rows).sum(axis=1), np.linalg.norm(rows, axis=1)], axis=1)


def distances(ours: Any, theirs: Sequence[Any]) -> Any:
    """From one fingerprint to each of several, as a share of their size. A few rows may have met a jump."""
    others = np.reshape(theirs, (-1, len(ours), 3))
    sizes = np.maximum(ours, others)[..., [1, 1, 2]]
    shares = (np.abs(ours - others) / np.where(sizes > 0, sizes, 1)).max(axis=2)
    return np.sort(shares, axis=1)[:, len(ours) * 3 // 4]


def nearest(ours: Sequence[Any], theirs: Sequence[Any]) -> float:
    return min((distances(each, theirs).min(initial=np.inf) for each in ours), default=np.inf)


@dataclass(eq=False)
class Use:
    """One call of a layer. The arrays have their rows first."""

    name: str
    label: str
    given: Any
    """None if it cannot be seen."""
    results: list[Any]

    @cached_property
    def input(self) -> Any:
        return None if self.given is None else fingerprint(self.given)

    @cached_property
    def outputs(self) -> list[Any]:
        return [fingerprint(each) for each in self.results]


def _kept_rows(array: Any, rows: int, keep: int = ROWS) -> Any:
    if is_a(array, "jax.core", "Tracer") or (framework_of(array) == "tensorflow" and not hasattr(array, "numpy")):
        return None
    if not hasattr(array, "shape") or (values := to_numpy(array)).dtype.kind not in "biuf" or not values.size:
        return None
    if rows in values.shape[:2]:
        values = values.swapaxes(0, values.shape.index(rows))
    elif values.ndim and len(values) % rows == 0:
        values = values.reshape(rows, -1, *values.shape[1:])
    else:
        values = np.broadcast_to(values, (keep, *values.shape))
    return values[:keep].copy()


def _as_others_see_it(use: Use, layer: Layer) -> None:
    if layer.kind == DENSE and layer.tiling and use.given is not None:  # It pairs with a dense layer after FTA.
        import fta

        use.given = fta.activate(use.given.astype(np.result_type(use.given, np.float32)), layer.tiling)
    if layer.kind in GATES:  # One framework gives the whole sequence where another gives its end.
        use.results += [each[:, step] for each in use.results if each.ndim > 2 for step in (-1, 0)]


class Trace:
    def __init__(self, model: Model, arrays: Sequence[Any], keep: int = ROWS) -> None:
        """It keeps that many rows of each input, and ROWS of each output."""
        self.model, self.uses, rows = model, list[Use](), len(arrays[0])
        layers = {layer.name: layer for layer in model.network.layers}
        self._by_layer: dict[Layer, list[Use]] = defaultdict(list)

        def listener(name: str, label: str, given: Any, outputs: Any) -> None:
            results = [kept for each in flatten(outputs)[1] if (kept := _kept_rows(each, rows)) is not None]
            if results:
                first = next(iter(flatten(given)[1]), None)
                self.uses.append(Use(name, label, _kept_rows(first, rows, keep), results))

        self.run: Run = model.run(arrays, listener=listener)
        for use in self.uses:
            if layer := layers.get(use.name):
                _as_others_see_it(use, layer)
                self._by_layer[layer].append(use)
        self.called = list(self._by_layer)
        """The layers that were seen to run, in that order."""
        self.layers = list(dict.fromkeys([*self.called, *model.network.layers]))
        """Those, and then the others."""

    def of(self, layer: Layer) -> list[Use]:
        return self._by_layer.get(layer, [])

    def inputs_of(self, layer: Layer) -> list[Use]:
        return [use for use in self.of(layer) if use.given is not None]
