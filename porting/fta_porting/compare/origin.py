"""Where a difference between two models' outputs begins, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from fta_porting import differences
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.pair import Pair
from fta_porting.networks.layers import PARAMETER, Layer
from fta_porting.running.traces import fingerprint, nearest

_FIRST = "The first layer whose outputs differ is"
_EQUAL = 1e-12  # Between two fingerprints of the same array.


def _culprits(layers: Counterparts, values: Sequence[Any]) -> list[str]:
    """Unpaired layers that make these values out of one that both models have, or that part ways at one."""
    paired, lonely, makers = {layer.label for both in layers.pairs.items() for layer in both}, [], []
    for name, own, other, value in zip(layers.names, layers.traces, layers.traces[::-1], values, strict=True):
        known = [each for use in other.uses for each in (use.input, *use.outputs) if each is not None]
        uses = [use for use in own.uses if use.label not in paired and use.input is not None]
        lonely.append(
            [use for use in uses if nearest([use.input], known) <= layers.share < nearest(use.outputs[:1], known)]
        )
        makers += [f"{name}'s {use.label}" for use in lonely[-1] if nearest([value], use.outputs) <= _EQUAL][:1]
    for x, y in () if makers else product(*lonely):
        if nearest([x.input], [y.input]) <= layers.share:
            return [f"{layers.names[0]}'s {x.label}", f"{layers.names[1]}'s {y.label}"]
    return makers


def _before(layers: Counterparts, values: Sequence[Any], place: str) -> str:
    if found := _culprits(layers, values):
        return f"{_FIRST} {found[0]}{''.join(f' ({each})' for each in found[1:])}, before {place}."
    return f"The values first differ just before {place}. Look for another activation, a sum or a mask."


def before(layers: Counterparts, ours: Layer, theirs: Layer) -> str:
    """For two layers whose inputs differ."""
    values = [layers.traces[0].inputs_of(ours)[0].input, layers.traces[1].inputs_of(theirs)[0].input]
    return _before(layers, values, layers.label(ours, theirs))


def _reasons(layers: Counterparts, ours: Layer, theirs: Layer) -> str:
    found = list(differences.other_weights(ours, theirs, layers.share))
    for other in layers.theirs if found else ():
        if other.form == ours.form and not any(differences.other_weights(ours, other, layers.share)):
            found = [f"its weights are in {layers.names[1]}'s {other.label}"]
    settings = differences.other_settings(ours, theirs, layers.names)
    tiling = differences.other_tiling(ours, theirs, layers.names)
    return "; ".join(
        filter(None, [*settings, tiling, *differences.missing_weights(ours, theirs, layers.names), *found])
    )


def _at_layer(layers: Counterparts, ours: Layer) -> str | None:
    """What is wrong with a layer or just before it, if anything."""
    theirs, namesake, (a, b) = layers.pairs.get(ours), layers.namesakes.get(ours), layers.traces
    # Two heads that have each other's weights both find a layer that agrees with them.
    if namesake and layers.between_inputs(ours, namesake) <= layers.share:
        theirs = namesake
    likely = (each for each in layers.unpaired[1] if each.kind == ours.kind and b.of(each))
    if not (theirs := theirs or min(likely, key=lambda each: layers.between_inputs(ours, each), default=None)):
        return f"{_FIRST} {layers.names[0]}'s {ours.label}, which has no counterpart in {layers.names[1]}."
    outputs = [[each for use in uses for each in use.outputs] for uses in (a.of(ours), b.of(theirs))]
    agree = not all(outputs) or nearest(*outputs) <= layers.share
    if agree and theirs is layers.pairs.get(ours) and not layers.latent_differences(ours):
        return None
    if layers.share < layers.between_inputs(ours, theirs) < np.inf:
        return before(layers, ours, theirs)
    otherwise = "it has the same weights, so its inputs may be in another order, as after a flatten or a reshape"
    return f"{_FIRST} {layers.label(ours, theirs)}: {_reasons(layers, ours, theirs) or otherwise}."


def _by_layers(layers: Counterparts, output: int) -> Iterator[str]:
    called = differences.with_weights(layers.traces[0].called) if layers.traces[1].uses else []
    if line := next(filter(None, (_at_layer(layers, each) for each in called)), None):
        yield line
    for side, own in enumerate(layers.unpaired):
        if lacking := [
            each.label
            for each in own
            if each.kind == PARAMETER and not differences.holds(layers.unpaired[1 - side], [each])
        ]:
            yield f"{layers.names[1 - side]} lacks the values of {layers.names[side]}'s {differences.listed(lacking)}."
            return
    if called and not line:
        yield _before(layers, [fingerprint(trace.run.parts[output]) for trace in layers.traces], "the outputs")


def _swapped_heads(pair: Pair, output: int) -> Iterator[str]:
    (a, b), share = pair.sample, max(1e-5, pair.tolerance or 0)
    same = [
        at for at, part in enumerate(b.parts) if nearest([fingerprint(a.parts[output])], [fingerprint(part)]) <= share
    ]
    if same and output not in same:
        ours, theirs = (
            f"{pair.names[0]}'s output {a.keys[output].label}",
            f"{pair.names[1]}'s output {b.keys[same[0]].label}",
        )
        yield f"{ours} is {theirs}: two heads are swapped."


def _by_calls(pair: Pair, number: int | None) -> str:
    """`number` is the first FTA call whose inputs differ."""
    (a, b), (first, second) = (len(run.calls) for run in pair.sample), pair.names
    if not (a and b):
        unseen = " or ".join([first] * (not a) + [second] * (not b))
        return f"No layer or FTA call of {unseen} can be watched, so the first that differs cannot be named."
    counts = f"{first} makes {a} FTA calls, and {second} makes {b}. " * (a != b)
    if number is not None:
        where = f"between calls {number} and {number + 1}" if number else "before it"
        return f"{counts}FTA call {number + 1} is the first whose inputs differ. Look {where}."
    look = f"Look after FTA call {a}, at the layout of its outputs and at the weights that follow."
    return counts or f"Every FTA call has the same tiling and inputs. {look}"


def locate(pair: Pair, sample: Sequence[Any], columns: Sequence[int]) -> list[str]:
    """`sample` has rows whose outputs differ, and `columns` says in which number each row differs most."""
    ends = np.cumsum([part[0].size for part in pair.sample[0].parts])
    output = int(np.bincount(np.searchsorted(ends, columns, "right")).argmax())
    call = Counter(pair.first_calls(sample)).most_common(1)[0][0]
    if pair.other_tiling and (call is None or pair.other_tiling[0] <= call):
        return [pair.other_tiling[1]]
    lines = list(_swapped_heads(pair, output))
    if pair.has_layers:
        lines[:0] = _by_layers(Counterparts(*pair.models, sample, pair.tolerance), output)
    if not lines or all(run.calls for run in pair.sample):
        lines.append(_by_calls(pair, call))
    ours, theirs = (run.keys[output].label for run in pair.sample)
    clearest = f"The difference is clearest in output {ours}{f' ({pair.names[1]}: {theirs})' * (ours != theirs)}."
    return lines + [clearest] * (len(ends) > 1)
