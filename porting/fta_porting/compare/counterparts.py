"""Which layers of two models are the same layer: those of one kind with the same weights, or the same inputs."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from fta_porting import differences
from fta_porting.networks.layers import CONVOLUTION, DENSE, EMBEDDING, GATES, PARAMETER, Layer
from fta_porting.running.models import Model
from fta_porting.running.traces import Trace, distances, fingerprint

_ROUNDING = 1e-5  # Of a fingerprint, or of a weight.
_GROWTH = 8  # How much one layer may magnify the rounding of those before it.
_UNMISTAKABLE = 1e-3


def _nearest(ours: Sequence[Any], theirs: Sequence[Any]) -> float:
    return min((distances(each, theirs).min(initial=np.inf) for each in ours), default=np.inf)


def frozen_roles(ours: Layer, theirs: Layer) -> list[str]:
    """The weights that both layers have, and only one trains."""
    shared = sorted(ours.weights.keys() & theirs.weights.keys())
    return [role for role in shared if ours.weights[role].variable.trainable != theirs.weights[role].variable.trainable]


class Counterparts:
    def __init__(self, a: Model, b: Model, arrays: Sequence[Any], tolerance: float | None) -> None:
        self.traces, self.names = (Trace(a, arrays), Trace(b, arrays)), (a.name, b.name)
        self.ours, self.theirs = (
            differences.with_weights(list(dict.fromkeys([*trace.called, *trace.model.network.layers])))
            for trace in self.traces
        )
        """In the order in which they ran, and then those that were not seen to."""
        self.namesakes = differences.namesakes(self.ours, self.theirs)
        self.limit = self.share = max(_ROUNDING, tolerance or 0)
        self.pairs = self._paired()
        self.agreeing: list[Layer] = []
        """Our layers whose outputs are not seen to differ from their counterparts'."""
        for ours, theirs in self.pairs.items():
            own, others = self.traces[0].of(ours), [each for use in self.traces[1].of(theirs) for each in use.outputs]
            apart = _nearest([*own[0].outputs, *own[-1].outputs], others) if own and others else 0
            if apart <= self.limit:
                self.limit = max(self.limit, min(_GROWTH * apart, _UNMISTAKABLE))
                self.agreeing.append(ours)

    def _paired(self) -> dict[Layer, Layer]:
        """One to one, the closest first. Fresh norms all have the same weights, and two heads the same inputs."""
        prints = {
            layer: {
                role: fingerprint(np.ravel(each)[None])
                for role, each in differences.biases_joined(layer.kind, layer.read()).items()
            }
            for layer in (*self.ours, *self.theirs)
            if layer.kind != PARAMETER
        }
        ranks = {}
        for ours, theirs in product(self.ours, self.theirs):
            if ours.kind == theirs.kind != PARAMETER:
                roles = (prints[ours].keys() & prints[theirs].keys()) - {"count"}
                weights = max((_nearest([prints[ours][role]], [prints[theirs][role]]) for role in roles), default=0)
                inputs, named = self._between_inputs(ours, theirs), self.namesakes.get(ours) is theirs
                other_weights, other_inputs = weights > self.share, inputs > max(self.share, _UNMISTAKABLE)
                if not other_weights or (not other_inputs and (named or ours.form == theirs.form)):
                    frozen = bool(frozen_roles(ours, theirs))
                    ranks[ours, theirs] = (
                        other_inputs,
                        other_weights,
                        frozen,
                        inputs + weights * (not other_weights),
                        not named,
                    )
        found: dict[Layer, Layer] = {}
        for ours, theirs in sorted(ranks, key=ranks.__getitem__):
            if theirs not in found.values():
                found.setdefault(ours, theirs)
        return {ours: found[ours] for ours in self.ours if ours in found}

    def _between_inputs(self, ours: Layer, theirs: Layer) -> float:
        own, others = self.traces[0].inputs_of(ours)[:1], self.traces[1].inputs_of(theirs)
        return _nearest([use.input for use in own], [use.input for use in others])

    def same_inputs(self, ours: Layer, theirs: Layer) -> bool:
        return self._between_inputs(ours, theirs) <= self.limit

    def unpaired(self, side: int) -> list[Layer]:
        paired = {*self.pairs, *self.pairs.values()}
        return [each for each in (self.ours, self.theirs)[side] if each not in paired]

    def label(self, ours: Layer, theirs: Layer) -> str:
        return f"{self.names[0]}'s {ours.label} ({self.names[1]}'s {theirs.label})"

    def latent_differences(self, ours: Layer) -> list[str]:
        """Another epsilon or weight, which these rows need not show. A flatten may have reordered the weights."""
        theirs = self.pairs[ours]
        found = [text] if (text := differences.setting_difference(ours, theirs, "epsilon", self.names)) else []
        if ours.kind in (DENSE, CONVOLUTION, EMBEDDING, *GATES) and ours.form == theirs.form:
            found += differences.other_weights(ours, theirs, self.share, in_any_order=True)
        return found

    def remarks(self) -> Iterator[str]:
        """On settings that act only in training. PyTorch calls a dropout rate p."""
        modules, rates = [trace.model.network.modules() for trace in self.traces], []
        for side in modules:
            found = (getattr(each, "rate", getattr(each, "p", 0)) for each in side if "Dropout" in type(each).__name__)
            rates.append(", ".join(sorted({str(rate) for rate in found if isinstance(rate, float) and rate})) or "none")
        if rates[0] != rates[1] and all(modules):
            yield f"In training, the dropout layers have other rates: {rates[0]} in a, and {rates[1]} in b."
        for both in self.pairs.items():
            keys = [key for layer in both for key in layer.settings if key.endswith("momentum")]
            if len(keys) < 2:
                continue
            x, y = (layer.settings[key] for layer, key in zip(both, keys, strict=True))
            opposite = keys[0] != keys[1]
            if not (abs(x + y - 1) < 1e-9 if opposite and None not in (x, y) else x == y):
                yield (
                    (
                        f"The running statistics of {self.label(*both)} will drift apart: momentum is {x} in "
                        f"{self.names[0]} and {y} in {self.names[1]}."
                    )
                    + " These mean opposite things, since only PyTorch's weighs the new batch." * opposite
                )
                return
