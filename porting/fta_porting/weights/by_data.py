"""Pairing layers by the data of an example.

Two layers of one kind and shape belong together if they receive the same values, once the layers before them are
copied. So the copy goes breadth first, with one run of the target for each level of depth.

Layers on the same input tie, as two heads do. Names decide a tie. Without them it is guessed, and guesses are swapped
until the later layers and the outputs agree.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_porting import differences
from fta_porting.compare.rounding import gap, typical_sizes
from fta_porting.networks.layers import CONVOLUTION, Layer
from fta_porting.running.models import Model
from fta_porting.running.traces import Trace, Use, distances, fingerprint
from fta_porting.weights import by_name, flatten
from fta_porting.weights.plan import Plan
from fta_porting.weights.target import NAMES, Link, Target, feature_roles

_MOST_ATTEMPTS = 300
_SAME = 1e-3  # How far apart the same values may be, as a share of their size, in single precision.
_LAST_BITS = 1e-5  # The same for outputs, which may vary by little around a large value, as a fresh softmax does.


class _Step(NamedTuple):
    link: Link
    ties: list[Layer]
    """The target's other layers that would have done as well."""
    matched: bool
    """False if no layer received the same values, and the likeliest was taken."""


class _Attempt(NamedTuple):
    steps: list[_Step]
    score: tuple[int, float]
    """How many layers matched, and what share of the outputs agree."""
    agrees: bool

    def swaps(self) -> list[tuple[Layer, Layer]]:
        """The likeliest first: a wrong guess comes shortly before the first layer that does not match."""
        stuck = next((at for at, step in enumerate(self.steps) if not step.matched), len(self.steps))
        steps = [*reversed(self.steps[:stuck]), *self.steps[stuck:]]
        return [(step.link.target, tied) for step in steps for tied in step.ties]


class Search:
    def __init__(
        self, models: Sequence[Model], arrays: Sequence[Any], target: Target, plan: Plan, tolerance: float | None
    ) -> None:
        self._model, self._arrays, self._target, self._share = models[1], arrays, target, tolerance or _SAME
        self._sources, self._targets, self._given, self._spare = plan.sources, plan.targets, plan.given, plan.spare
        self._ours = Trace(models[0], arrays)
        self._named = by_name.namesakes(self._sources, self._targets, self._given)
        sizes = np.nan_to_num(np.abs(self._ours.run.outputs), posinf=0)
        self._allowed = self._share * typical_sizes(self._ours.run.parts) + (tolerance or _LAST_BITS) * sizes
        self._steps: list[_Step] = []
        kernels = [layer.shapes["kernel"] for layer in self._sources if layer.kind == CONVOLUTION]
        self._channels = {size for shape in kernels for size in shape[-2:]} - {1}
        self._tiles = {sum(tiling.tiles for tiling in call.tilings) for call in self._ours.run.calls}
        for layer in self._targets:  # So that no weight that is already there can make a match.
            if not (by_name.may_stay_alone(layer) or plan.spare):  # A spare one may be the user's work.
                target.disturb(layer)

    def _free(self, source: Layer, left: Sequence[Layer]) -> list[Layer]:
        if source in self._given:
            return [each for each in left if each is self._given[source]]
        return [each for each in left if each.form == source.form and each not in self._given.values()]

    def _matches(self, source: Layer, left: Sequence[Layer], theirs: Trace) -> dict[Layer, Use | None]:
        """Those that receive what the source does, each with that use. Unseen layers can only match each other."""
        if not (own := self._ours.inputs_of(source)):
            return {each: None for each in self._free(source, left) if not theirs.inputs_of(each)}
        uses = [(each, use) for each in self._free(source, left) for use in theirs.inputs_of(each)]
        return dict(
            uses[at] for at in np.flatnonzero(distances(own[0].input, [use.input for _, use in uses]) <= self._share)
        )

    def _order(self, source: Layer, use: Use | None) -> tuple[int, ...] | None:
        roles = feature_roles(source)
        if use is None or not roles or not self._channels:
            return None
        ours, theirs, width = self._ours.inputs_of(source)[0].given, use.given, source.shapes[roles[0]][0]
        trailing = np.cumprod(ours.shape[:0:-1]), np.cumprod(theirs.shape[:0:-1])
        if ours.size != theirs.size or any(width not in each for each in trailing):
            return None
        if ours.ndim > 2 and "epsilon" in source.settings and "axes" not in source.settings:
            return None  # A batch or group norm of an image has one weight for each channel, wherever that axis is.
        apart = np.abs(fingerprint(ours) - fingerprint(theirs))[:, 1] / fingerprint(ours)[:, 1].clip(1e-30)
        steady = apart <= np.median(apart)  # A row that has met a jump would mislead.
        try:
            ours, theirs = (each[steady].reshape(-1, width) for each in (ours, theirs))
            return flatten.reordering(ours, theirs, self._channels, self._tiles, self._share)
        except flatten.Unclear:
            raise ValueError(
                f"The example does not show in which order the source's {source.label} takes its inputs, because too "
                "many of them are equal. Pass more rows, of real data."
            ) from None

    def _choose(
        self, source: Layer, options: Mapping[Layer, Use | None], preferred: Mapping[Layer, Layer], *, matched: bool
    ) -> _Step:
        def unlikeliness(each: Layer) -> tuple[bool, ...]:
            other_settings = bool(differences.other_settings(source, each, NAMES, apart_from="epsilon"))
            other_role = by_name.may_stay_alone(each) != by_name.may_stay_alone(source)
            return each is not preferred.get(source), each in preferred.values(), other_settings, other_role

        named = self._named.get(source) in options
        target = self._named[source] if named else min(options, key=unlikeliness)
        ties = [] if named or not matched else [each for each in options if each is not target]
        return _Step(Link(source, target, self._order(source, options[target])), ties, matched)

    def _level(
        self, waiting: list[Layer], left: list[Layer], theirs: Trace, preferred: Mapping[Layer, Layer]
    ) -> Iterator[_Step]:
        """Every layer that matches now, or else the earliest. It takes them out of both lists."""
        count = len(waiting)
        for source in sorted(waiting, key=lambda each: (each not in self._named, by_name.may_stay_alone(each))):
            if options := self._matches(source, left, theirs):
                step = self._choose(source, options, preferred, matched=True)
                waiting.remove(source)
                left.remove(step.link.target)
                yield step
        if len(waiting) == count:
            source = next((each for each in waiting if not by_name.may_stay_alone(each)), waiting[0])
            waiting.remove(source)
            if free := self._free(source, left):
                # A layer inside a scan, or in a stack of recurrent layers, cannot be seen, and so may be the one.
                unseen = [each for each in free if not (self._ours.inputs_of(source) and theirs.inputs_of(each))]
                step = self._choose(
                    source, dict.fromkeys(unseen or free), preferred if unseen else {}, matched=bool(unseen)
                )
                left.remove(step.link.target)
                yield step

    def _attempt(self, start: Sequence[Link]) -> _Attempt:
        """It begins from these links, and keeps those that the data allows."""
        for link in start:
            self._target.place(link)
        theirs, preferred = Trace(self._model, self._arrays), {link.source: link.target for link in start}
        waiting = [each for each in self._ours.layers if each in self._sources]
        left = [each for each in theirs.layers if each in self._targets]
        steps: list[_Step] = []
        while waiting:
            level = list(self._level(waiting, left, theirs, preferred))
            steps += level
            if sum(self._target.place(step.link) for step in level):
                theirs = Trace(self._model, self._arrays)
        agree = gap(self._ours.run.outputs, theirs.run.outputs) <= self._allowed
        score = sum(step.matched for step in steps), float(agree.mean())
        return _Attempt(steps, score, bool(agree.all(axis=1).mean() > 0.9))

    def _settle(self, links: Sequence[Link]) -> list[Link]:
        for layer in set(self._targets) - {link.target for link in links}:
            self._target.restore(layer)
        for link in links:
            self._target.place(link)
        return list(links)

    def _best(self) -> _Attempt:
        """Always go on from the best attempt that has a swap left to try."""
        first = self._attempt([])
        attempts, tried = [(first, first.swaps())], Counter[frozenset[Layer]]()
        seen = {frozenset(step.link[:2] for step in first.steps)}
        while not attempts[-1][0].agrees and len(attempts) < _MOST_ATTEMPTS and any(swaps for _, swaps in attempts):
            attempt, swaps = max((each for each in attempts if each[1]), key=lambda each: each[0].score)
            swaps.remove(swap := min(swaps, key=lambda each: tried[frozenset(each)]))
            tried[frozenset(swap)] += 1
            other = dict([swap, swap[::-1]])
            links = [step.link._replace(target=other.get(step.link.target, step.link.target)) for step in attempt.steps]
            if (key := frozenset(link[:2] for link in links)) not in seen:
                new = self._attempt(self._settle(links))
                seen |= {key, frozenset(step.link[:2] for step in new.steps)}
                attempts.append((new, new.swaps()))
        return max((attempt for attempt, _ in attempts), key=lambda attempt: (attempt.agrees, attempt.score))

    def _has_effect(self, link: Link, outputs: Any) -> bool:
        self._target.disturb(link.target)
        disturbed = self._model.run(self._arrays).outputs
        self._target.place(link)
        return bool(np.any(gap(outputs, disturbed) > self._allowed))

    def require_evidence(self) -> None:
        """Agreeing outputs say nothing about a guess between two layers that have no effect on them."""
        outputs, links = self._model.run(self._arrays).outputs, {step.link.target: step.link for step in self._steps}
        idle = {each for each in self._guessed() if each in links and not self._has_effect(links[each], outputs)}
        for (source, target, _), ties, _ in self._steps:
            others = [
                each for each in ties if each in idle and any(differences.other_weights(source, links[each].source, 0))
            ]
            unlinked = [each for each in ties if each not in links and self._spare]
            if target in idle and (others or unlinked):
                doubt = by_name.unknown_order(
                    [source, *(links[each].source for each in others)], [target, *others, *unlinked]
                )
                raise ValueError(f"{doubt} They do not affect the example's outputs.")

    def _guessed(self) -> set[Layer]:
        return {each for step in self._steps if step.ties for each in (step.link.target, *step.ties)}

    def certain(self) -> list[Link]:
        """The links that the layers' inputs have shown, whatever the outputs say."""
        seen = [step.link for step in self._steps if step.matched and self._ours.inputs_of(step.link.source)]
        return [link for link in seen if link.target not in self._guessed()]

    def run(self) -> list[Link]:
        """The best pairing that was found, which the target then holds. It may be wrong, so check it."""
        self._steps = self._best().steps
        links = self._settle([step.link for step in self._steps])
        linked = {layer for link in links for layer in link[:2]}
        ours, theirs = (
            [each for each in side if each not in linked and not by_name.may_stay_alone(each)]
            for side in (self._sources, self._targets)
        )
        by_name.require_counterparts(ours, theirs, self._spare, all_of_them=True)
        return links
