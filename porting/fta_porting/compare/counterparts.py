"""Which layers of two models are the same layer: those that give the same values on the same rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fta_porting import differences
from fta_porting.networks.layers import CONVOLUTION, DENSE, EMBEDDING, GATES, Layer
from fta_porting.running.models import Model
from fta_porting.running.traces import Trace, distances

_ROUNDING = 1e-5  # Of a fingerprint, or of a weight.
_GROWTH = 8  # How much one layer may magnify the rounding of those before it.
_UNMISTAKABLE = 1e-3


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
        self.alike: dict[Layer, list[Layer]] = {}
        """For each of our layers, theirs that give the same values. Two copies of one network give several."""
        for layer in self.ours:
            if found := self._find(layer):
                self.alike[layer] = [self.namesakes[layer]] if self.namesakes.get(layer) in found else found

    def _find(self, layer: Layer) -> list[Layer]:
        others, uses = [each for each in self.theirs if each.kind == layer.kind], self.traces[0].of(layer)
        seen = [(other, output) for other in others for use in self.traces[1].of(other) for output in use.outputs]
        if uses and seen:
            prints = [output for _, output in seen]
            apart = np.min([distances(own, prints) for use in (uses[0], uses[-1]) for own in use.outputs], axis=0)
            if (least := float(apart.min())) <= self.limit:
                near = apart <= min(self.limit, max(_ROUNDING, 2 * least))
                self.limit = max(self.limit, min(_GROWTH * least, _UNMISTAKABLE))
                return list(dict.fromkeys(seen[at][0] for at in np.flatnonzero(near)))
        unseen = [other for other in others if not (uses and self.traces[1].of(other)) and other.form == layer.form]
        return [
            other for other in unseen if layer.weights and not any(differences.other_weights(layer, other, self.share))
        ]

    def same_inputs(self, ours: Layer, theirs: Layer) -> bool:
        own, others = self.traces[0].inputs_of(ours), [use.input for use in self.traces[1].inputs_of(theirs)]
        return bool(own and others and distances(own[0].input, others).min() <= self.limit)

    def same_weights(self, ours: Layer, theirs: Layer) -> bool:
        """In any order, since a flatten may reorder them."""
        return not any(differences.other_weights(ours, theirs, self.share, in_any_order=True))

    def label(self, ours: Layer, theirs: Layer) -> str:
        return f"{self.names[0]}'s {ours.label} ({self.names[1]}'s {theirs.label})"

    def _hidden(self, ours: Layer, theirs: Layer) -> list[str]:
        if not self.same_inputs(ours, theirs):  # Then a factor may have moved from one layer to the next.
            return []
        found = [text] if (text := differences.setting_difference(ours, theirs, "epsilon", self.names)) else []
        if ours.kind in (DENSE, CONVOLUTION, EMBEDDING, *GATES) and ours.form == theirs.form:
            found += differences.other_weights(ours, theirs, self.share, in_any_order=True)
        return found

    def hidden_differences(self) -> Iterator[tuple[Layer, str]]:
        """Of layers that agree on these rows, and would not on others."""
        for layer, others in self.alike.items():
            found = [self._hidden(layer, other) for other in others]
            if all(found):
                yield layer, f"{self.label(layer, others[0])}: {'; '.join(found[0])}"

    def remarks(self) -> Iterator[str]:
        networks = [trace.model.network for trace in self.traces]
        ours, theirs = (network.dropout_rates() for network in networks)
        if ours != theirs and all(network.modules() for network in networks):
            rates = [", ".join(map(str, each)) or "none" for each in (ours, theirs)]
            yield (
                "Dropout was off. In training, its layers have other rates: "
                f"{rates[0]} in {self.names[0]}, and {rates[1]} in {self.names[1]}."
            )
        for layer, others in self.alike.items():
            if text := differences.setting_difference(layer, others[0], "momentum", self.names):
                yield f"The running statistics of {self.label(layer, others[0])} will drift apart in training: {text}."
                return
