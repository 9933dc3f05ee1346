"""Which layers of two models are the same layer: those of one kind with the same weights, or the same inputs."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from fta_porting import differences
from fta_porting.networks.layers import AUTO_FTA, BATCH_NORM, PARAMETER, Layer
from fta_porting.running.models import Model
from fta_porting.running.traces import Trace, fingerprint, nearest

_ROUNDING = 1e-5  # Of a fingerprint, or of a weight.
_SAME_PLACE = 1e-3  # Inputs this close are the same tensor of both models, though it may have a fault.


def _frozen(ours: Layer, theirs: Layer) -> list[str]:
    """The weights that both layers have, and only one trains."""
    shared = sorted(ours.weights.keys() & theirs.weights.keys())
    return [role for role in shared if ours.weights[role].variable.trainable != theirs.weights[role].variable.trainable]


def _weight_prints(layer: Layer) -> dict[str, Any]:
    weights = differences.biases_joined(layer.kind, layer.read())
    return {role: fingerprint(each.reshape(1, -1)) for role, each in weights.items() if role != "count"}


class Counterparts:
    def __init__(self, a: Model, b: Model, arrays: Sequence[Any], tolerance: float | None) -> None:
        self.traces, self.names = (Trace(a, arrays), Trace(b, arrays)), (a.name, b.name)
        self.ours, self.theirs = (differences.with_weights(trace.layers) for trace in self.traces)
        self.namesakes = differences.namesakes(self.ours, self.theirs)
        self.share = max(_ROUNDING, tolerance or 0)
        self.pairs = self._paired()
        paired = {*self.pairs, *self.pairs.values()}
        self.unpaired = [[each for each in side if each not in paired] for side in (self.ours, self.theirs)]

    def _paired(self) -> dict[Layer, Layer]:
        """One to one, the closest first. Fresh norms all have the same weights, and two heads the same inputs."""
        prints = {each: _weight_prints(each) for each in (*self.ours, *self.theirs) if each.kind != PARAMETER}
        ranks = {}
        for ours, theirs in product(self.ours, self.theirs):
            if ours.kind == theirs.kind != PARAMETER:
                x, y, named = prints[ours], prints[theirs], self.namesakes.get(ours) is theirs
                weights = max((nearest([x[role]], [y[role]]) for role in x.keys() & y.keys()), default=0)
                inputs = self.between_inputs(ours, theirs)
                other_inputs, other_weights = inputs > max(self.share, _SAME_PLACE), weights > self.share
                if not other_weights or (not other_inputs and (named or ours.form == theirs.form)):
                    frozen, distance = bool(_frozen(ours, theirs)), inputs + min(weights, self.share)
                    ranks[ours, theirs] = other_inputs, other_weights, frozen, distance, not named
        found: dict[Layer, Layer] = {}
        for ours, theirs in sorted(ranks, key=ranks.__getitem__):
            if theirs not in found.values():
                found.setdefault(ours, theirs)
        return {ours: found[ours] for ours in self.ours if ours in found}

    def between_inputs(self, ours: Layer, theirs: Layer) -> float:
        own, others = self.traces[0].inputs_of(ours)[:1], self.traces[1].inputs_of(theirs)
        return nearest([use.input for use in own], [use.input for use in others])

    def label(self, ours: Layer, theirs: Layer | None = None) -> str:
        return f"{self.names[0]}'s {ours.label} ({self.names[1]}'s {(theirs or self.pairs[ours]).label})"

    def latent_differences(self, ours: Layer) -> str:
        """Another epsilon or weight, which these rows need not show. A flatten may have reordered the weights."""
        theirs = self.pairs[ours]
        if "epsilon" in ours.settings or ours.kind == AUTO_FTA or ours.form != theirs.form:
            return differences.setting_difference(ours, theirs, "epsilon", self.names) or ""
        return "; ".join(differences.other_weights(ours, theirs, self.share, in_any_order=True))

    def untrained(self) -> Iterator[str]:
        """Paired weights and running statistics that training would change in one model alone."""
        for ours, theirs in self.pairs.items():
            if roles := _frozen(ours, theirs):
                name = self.names[ours.weights[roles[0]].variable.trainable]
                yield f"Only one model trains {self.label(ours)}: its {roles[0]} is frozen in {name}."
        for side, name in enumerate(self.names):
            for layer in self.unpaired[side]:
                if layer.kind in (BATCH_NORM, AUTO_FTA) and not differences.holds(self.unpaired[1 - side], [layer]):
                    yield f"{name}'s {layer.label} has no counterpart in {self.names[1 - side]}."

    def remarks(self) -> Iterator[str]:
        """On settings that act only in training. PyTorch calls a dropout rate p."""
        modules, rates = [trace.model.network.modules() for trace in self.traces], []
        for side in modules:
            found = (getattr(each, "rate", getattr(each, "p", 0)) for each in side if "Dropout" in type(each).__name__)
            rates.append(", ".join(sorted({str(rate) for rate in found if isinstance(rate, float) and rate})) or "none")
        if rates[0] != rates[1] and all(modules):
            yield f"In training, the dropout layers have other rates: {rates[0]} in a, and {rates[1]} in b."
        opposite = len({trace.model.network.momentum_weighs_the_batch for trace in self.traces}) > 1
        meaning = " These mean opposite things, since only PyTorch's weighs the new batch." * opposite
        for ours, theirs in self.pairs.items():
            x, y = (each.settings.get("momentum") for each in (ours, theirs))
            if "momentum" in ours.settings.keys() & theirs.settings.keys() and not np.isclose(
                1 - (x or 0) if opposite else x or 0, y or 0
            ):
                yield f"In training, {self.label(ours)} will drift apart: momentum is {x} in a and {y} in b.{meaning}"
                return
