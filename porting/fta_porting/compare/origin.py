"""Where a difference between two models begins, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fta_porting import differences
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.pair import Difference, Pair
from fta_porting.networks.layers import PARAMETER, Layer
from fta_porting.running.models import Run
from fta_porting.running.traces import ROWS, Trace, Use, distances, fingerprint

_FIRST = "The first layer whose outputs differ is"
_EQUAL = 1e-12  # Between two fingerprints of the same array.


def _nearest(value: Any, uses: Sequence[Use]) -> Any:
    """For each use, how near its outputs come to the value."""
    return np.array([distances(value, use.outputs).min() for use in uses] or [np.inf])


def _is_known(layers: Counterparts, value: Any, trace: Trace) -> bool:
    known = [each for use in trace.uses for each in (use.input, *use.outputs) if each is not None]
    return bool(np.any(distances(value, known) <= layers.limit))


def _culprit(layers: Counterparts, side: int, value: Any) -> str | None:
    """Follow a value that differs back through one model, to a layer whose input the other model has too."""
    uses, other = layers.traces[side].uses, layers.traces[1 - side]
    while value is not None and not _is_known(layers, value, other):
        makers = np.flatnonzero(_nearest(value, uses) <= _EQUAL)
        if not len(makers):
            return None
        maker, uses = uses[makers[0]], uses[: makers[0]]
        if (value := maker.input) is not None and _is_known(layers, value, other):
            return f"{layers.names[side]}'s {maker.label}"
    return None


def _parting(layers: Counterparts) -> list[str]:
    """The first two layers without weights, one in each model, that take the same value and give their own."""
    weighted = {layer.label for layer in (*layers.ours, *layers.theirs)}
    lonely = [
        [
            use
            for use in own.uses
            if use.label not in weighted and use.input is not None and not _is_known(layers, use.outputs[0], other)
        ]
        for own, other in (layers.traces, layers.traces[::-1])
    ]
    for ours in lonely[0]:
        for at in np.flatnonzero(distances(ours.input, [use.input for use in lonely[1]]) <= layers.limit):
            return [f"{layers.names[0]}'s {ours.label}", f"{layers.names[1]}'s {lonely[1][at].label}"]
    return []


def _between(layers: Counterparts, values: Sequence[Any], before: Layer | None, after: str) -> str:
    """For values that differ, though the last layer with weights before them agrees."""
    start = f"{layers.names[0]}'s {before.label}" if before else "the inputs"
    found = [text for side, value in enumerate(values) if (text := _culprit(layers, side, value))]
    if found := found or _parting(layers):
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


def _differing(layers: Counterparts, ours: Layer, theirs: Layer) -> str:
    reasons = "; ".join(_reasons(layers, ours, theirs))
    otherwise = "it has the same weights, so its inputs may be in another order, as after a flatten"
    return f"{_FIRST} {layers.label(ours, theirs)}: {reasons or otherwise}."


def _other_parameters(layers: Counterparts) -> Iterator[str]:
    taken = {each for others in layers.alike.values() for each in others}
    for ours in layers.ours:
        if ours.kind == PARAMETER:
            left = [each for each in layers.theirs if each.form == ours.form and each not in taken]
            theirs = layers.namesakes.get(ours) or (left[0] if left and ours not in layers.alike else None)
            if theirs and (reasons := "; ".join(_reasons(layers, ours, theirs))):
                yield f"There is a difference in {layers.label(ours, theirs)}: {reasons}."


def _feeding(layers: Counterparts, value: Any, earlier: Sequence[Use]) -> Layer | None:
    """The last of our layers with weights before a value: on its own branch, if that can be followed."""
    named, uses = {each.name: each for each in layers.alike}, earlier
    while value is not None and len(makers := np.flatnonzero(_nearest(value, uses) <= _EQUAL)):
        if uses[makers[0]].name in named:
            return named[uses[makers[0]].name]
        value, uses = uses[makers[0]].input, uses[: makers[0]]
    return next((named[use.name] for use in reversed(earlier) if use.name in named), None)


def _at_layer(layers: Counterparts, ours: Layer) -> str:
    taken = {each for others in layers.alike.values() for each in others}
    left = [each for each in layers.traces[1].called if each.kind == ours.kind and each not in taken]
    left.sort(
        key=lambda each: (
            not layers.same_inputs(ours, each),
            each is not layers.namesakes.get(ours),
            not layers.same_weights(ours, each),
            each.form != ours.form,
        )
    )
    if not left:
        return f"{_FIRST} {layers.names[0]}'s {ours.label}, which has no counterpart in {layers.names[1]}."
    uses = [trace.inputs_of(layer) for trace, layer in zip(layers.traces, (ours, left[0]), strict=True)]
    if layers.same_inputs(ours, left[0]) or not all(uses):
        return _differing(layers, ours, left[0])
    all_uses = layers.traces[0].uses
    before = _feeding(layers, uses[0][0].input, all_uses[: all_uses.index(uses[0][0])])
    return _between(layers, [each[0].input for each in uses], before, layers.label(ours, left[0]))


def crossed(runs: Sequence[Run], names: differences.Names, output: int, limit: float, maker: str = "") -> list[str]:
    """A line if that output of the first model is another output of the second."""
    ours, theirs = fingerprint(runs[0].parts[output][:ROWS]), [fingerprint(part[:ROWS]) for part in runs[1].parts]
    found = np.flatnonzero(distances(ours, theirs) <= limit).tolist()
    if not found or output in found:
        return []
    labels = runs[0].keys[output].label, runs[1].keys[found[0]].label
    return [f"{names[0]}'s output {labels[0]}{maker} is {names[1]}'s output {labels[1]}: two heads are swapped."]


def _first_layer(layers: Counterparts, output: int) -> str:
    hidden = dict(layers.hidden_differences())
    for ours in differences.with_weights(layers.traces[0].called):
        namesake = layers.namesakes.get(ours)
        if ours in hidden:
            return f"{_FIRST} {hidden[ours]}."
        # Two heads that have each other's weights both find a layer that agrees with them.
        if namesake and namesake not in layers.alike.get(ours, ()) and layers.same_inputs(ours, namesake):
            return _differing(layers, ours, namesake)
        if ours not in layers.alike:
            return _at_layer(layers, ours)
    runs, uses = [trace.run for trace in layers.traces], layers.traces[0].uses
    values = [fingerprint(run.parts[output][:ROWS]) for run in runs]
    makers = np.flatnonzero(_nearest(values[0], uses) <= _EQUAL)
    maker = f", from {uses[makers[0]].label}," if len(makers) else ""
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
    if all(fault.column is None for fault in faults) and not pair.other_tiling:
        return "The outputs agree, and only the gradients differ. Look for a detach or a custom gradient.", True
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
