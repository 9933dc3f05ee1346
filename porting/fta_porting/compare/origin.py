"""Where a difference between two models begins, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from fta_porting import differences
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.pair import Difference, Pair
from fta_porting.networks.layers import PARAMETER, Layer
from fta_porting.running.models import Run
from fta_porting.running.traces import Trace, Use, distances, fingerprint

_FIRST = "The first layer whose outputs differ is"
_EQUAL = 1e-12  # Between two fingerprints of the same array.


def _maker(value: Any, uses: Sequence[Use]) -> Use | None:
    return next((use for use in uses if distances(value, use.outputs).min() <= _EQUAL), None)


def _is_known(layers: Counterparts, value: Any, trace: Trace) -> bool:
    known = [each for use in trace.uses for each in (use.input, *use.outputs) if each is not None]
    return bool(np.any(distances(value, known) <= layers.limit))


def _culprits(layers: Counterparts, values: Sequence[Any]) -> list[str]:
    """Layers without weights whose input both models have, and whose output only one has.

    They count if they make these values, or if each model has one on the same input.
    """
    weighted = {layer.label for layer in (*layers.ours, *layers.theirs)}
    ours, theirs = (
        [use for use in own.uses if use.label not in weighted and use.input is not None] for own in layers.traces
    )
    makers = []
    for side, (uses, value) in enumerate(zip((ours, theirs), values, strict=True)):
        other = layers.traces[1 - side]
        uses[:] = [use for use in uses if not _is_known(layers, use.outputs[0], other)]
        if (maker := _maker(value, uses)) and _is_known(layers, maker.input, other):
            makers.append(f"{layers.names[side]}'s {maker.label}")
    for use in () if makers else ours:
        for at in np.flatnonzero(distances(use.input, [each.input for each in theirs]) <= layers.limit):
            return [f"{layers.names[0]}'s {use.label}", f"{layers.names[1]}'s {theirs[at].label}"]
    return makers


def _between(layers: Counterparts, values: Sequence[Any], before: Layer | None, after: str) -> str:
    """For values that differ, though the last layer with weights before them agrees."""
    start = f"{layers.names[0]}'s {before.label}" if before else "the inputs"
    if found := _culprits(layers, values):
        return f"{_FIRST} {found[0]}{''.join(f' ({each})' for each in found[1:])}, between {start} and {after}."
    return f"The values first differ between {start} and {after}. Look for another activation, a sum or a mask."


def _reasons(layers: Counterparts, ours: Layer, theirs: Layer) -> Iterator[str]:
    yield from differences.other_settings(ours, theirs, layers.names)
    yield from filter(None, [differences.other_tiling(ours, theirs, layers.names)])
    yield from differences.missing_weights(ours, theirs, layers.names)
    if found := list(differences.other_weights(ours, theirs, layers.share)):
        alike = [each for each in layers.theirs if each is not theirs and each.form == ours.form]
        swapped = [each for each in alike if not any(differences.other_weights(ours, each, layers.share))]
        yield from [f"its weights are in {layers.names[1]}'s {swapped[0].label}"] if swapped else found


def _other_parameters(layers: Counterparts) -> Iterator[str]:
    """Bare parameters whose numbers the other model lacks."""
    ours, theirs = ([each for each in side if each.kind == PARAMETER] for side in (layers.ours, layers.theirs))
    lonely = [
        [each for each in own if not differences.holds(other, [each])]
        for own, other in ((ours, theirs), (theirs, ours))
    ]
    for own, other in (*layers.namesakes.items(), *product(*lonely)):
        if own in ours and own.form == other.form and (reasons := "; ".join(_reasons(layers, own, other))):
            yield f"There is a difference in {layers.label(own, other)}: {reasons}."


def _feeding(layers: Counterparts, value: Any, earlier: Sequence[Use]) -> Layer | None:
    """The last of our layers with weights before a value: on its own branch, if that can be followed."""
    named, uses = {each.name: each for each in layers.agreeing}, earlier
    while value is not None and (maker := _maker(value, uses)):
        if maker.name in named:
            return named[maker.name]
        value, uses = maker.input, uses[: uses.index(maker)]
    return next((named[use.name] for use in reversed(earlier) if use.name in named), None)


def before_layer(layers: Counterparts, ours: Layer, theirs: Layer) -> str:
    """For two layers whose inputs differ."""
    own, other = (trace.inputs_of(layer)[0] for trace, layer in zip(layers.traces, (ours, theirs), strict=True))
    uses = layers.traces[0].uses
    before = _feeding(layers, own.input, uses[: uses.index(own)])
    return _between(layers, [own.input, other.input], before, layers.label(ours, theirs))


def _at_layer(layers: Counterparts, ours: Layer, theirs: Layer | None) -> str:
    left = [each for each in layers.unpaired(1) if each.kind == ours.kind]
    left.sort(
        key=lambda each: (
            not layers.same_inputs(ours, each),
            each is not layers.namesakes.get(ours),
            each.form != ours.form,
        )
    )
    if not (theirs := theirs or next(iter(left), None)):
        return f"{_FIRST} {layers.names[0]}'s {ours.label}, which has no counterpart in {layers.names[1]}."
    if layers.traces[0].inputs_of(ours) and layers.traces[1].inputs_of(theirs) and not layers.same_inputs(ours, theirs):
        return before_layer(layers, ours, theirs)
    reasons = "; ".join(_reasons(layers, ours, theirs))
    otherwise = "it has the same weights, so its inputs may be in another order, as after a flatten or a reshape"
    return f"{_FIRST} {layers.label(ours, theirs)}: {reasons or otherwise}."


def crossed(runs: Sequence[Run], names: differences.Names, output: int, limit: float, maker: str = "") -> list[str]:
    """A line if that output of the first model is another output of the second."""
    ours, theirs = fingerprint(runs[0].parts[output]), [fingerprint(part) for part in runs[1].parts]
    found = np.flatnonzero(distances(ours, theirs) <= limit).tolist()
    if not found or output in found:
        return []
    labels = runs[0].keys[output].label, runs[1].keys[found[0]].label
    return [f"{names[0]}'s output {labels[0]}{maker} is {names[1]}'s output {labels[1]}: two heads are swapped."]


def _first_layer(layers: Counterparts, output: int) -> str:
    for ours in differences.with_weights(layers.traces[0].called):
        theirs, namesake = layers.pairs.get(ours), layers.namesakes.get(ours)
        # Two heads that have each other's weights both find a layer that agrees with them.
        if (
            namesake
            and layers.same_inputs(ours, namesake)
            and any(_reasons(layers, ours, namesake))
            and namesake is not theirs
        ):
            return _at_layer(layers, ours, namesake)
        if ours not in layers.agreeing or layers.latent_differences(ours):
            return _at_layer(layers, ours, theirs)
    runs, uses = [trace.run for trace in layers.traces], layers.traces[0].uses
    values = [fingerprint(run.parts[output]) for run in runs]
    maker = f", from {use.label}," if (use := _maker(values[0], uses)) else ""
    swapped = crossed(runs, layers.names, output, layers.limit, maker)
    return swapped[0] if swapped else _between(layers, values, _feeding(layers, values[0], uses), "the outputs")


def by_layers(layers: Counterparts, output: int) -> list[str]:
    """`layers` has been run on rows that differ, in that output."""
    parameters = list(_other_parameters(layers))[:1]
    if not all(trace.uses for trace in layers.traces):
        return parameters
    line = _first_layer(layers, output)
    return [line, *parameters] if line.startswith(_FIRST) else parameters or [line]


def by_calls(pair: Pair, faults: Sequence[Difference]) -> tuple[str, bool]:
    """What the FTA calls show, and whether that is the cause itself."""
    a, b = (run.calls for run in pair.sample)
    if not (a and b):
        unseen = " or ".join(name for name, calls in zip(pair.names, (a, b), strict=True) if not calls)
        return f"No layer or FTA call of {unseen} can be watched, so the first that differs cannot be named.", False
    ((number, _),) = Counter(fault.first_call for fault in faults).most_common(1)
    if pair.other_tiling and (number is None or pair.other_tiling[0] <= number):
        return pair.tiling_remark()[0], True
    counts = (
        "" if len(a) == len(b) else f"{pair.names[0]} makes {len(a)} FTA calls, and {pair.names[1]} makes {len(b)}. "
    )
    if number is not None:
        where = f"between calls {number} and {number + 1}" if number else "before it"
        return f"{counts}FTA call {number + 1} is the first whose inputs differ. Look {where}.", False
    return counts or (
        f"Every FTA call has the same tiling and inputs. Look after FTA call {len(a)}, "
        "at the layout of its outputs and at the weights that follow."
    ), False
