"""Whether two models that agree would also learn alike: the gradients of their weights."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_porting import differences
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.pair import Pair
from fta_porting.compare.rounding import unit_of
from fta_porting.networks.layers import Layer, Variable
from fta_porting.running.models import Run

# A weight's gradient is a sum over rows, and one row on the jump of a slope spoils it. A fault spoils every group's.
_GROUPS = 4
_SHARE = 1e-3
_FLAT = 3e-5  # The slope of a saturated tanh is a difference of numbers near 1, so one this flat is all rounding.
_LISTED = 3


class Verdict(NamedTuple):
    fault: str | None
    summary: str | None


def _allowed(pair: Pair) -> float:
    """Where a share p of the units land on the other side of a kink, the gradient changes by the root of p."""
    return float(np.clip(2 * np.sqrt(pair.tolerance or 0), _SHARE, 0.5))


def _trainable(layers: Sequence[Layer]) -> list[Variable]:
    variables = (weight.variable for layer in layers for weight in layer.weights.values())
    return [variable for variable in dict.fromkeys(variables) if variable.trainable]


def _gradients(layer: Layer, run: Run) -> dict[str, Any]:
    found = {role: (weight.view, run.by_variable.get(weight.variable)) for role, weight in layer.weights.items()}
    return {role: view(np.ascontiguousarray(each)) for role, (view, each) in found.items() if each is not None}


def _length(array: Any) -> float:
    return float(np.linalg.norm(array.astype(float)))


def _faults(layers: Counterparts, ours: Layer, theirs: Layer, runs: Sequence[Run], share: float) -> Iterator[str]:
    yield from differences.missing_weights(ours, theirs, layers.names)
    a, b = _gradients(ours, runs[0]), _gradients(theirs, runs[1])
    # A gradient that is zero on paper, as for a bias before a norm, is all rounding. So the layer's others set a floor.
    floor = _SHARE * max(map(_length, [*a.values(), *b.values()]), default=0)
    reordered = not any("kernel" in role or role == "table" for role in a) or any(
        differences.other_weights(ours, theirs, layers.share)
    )
    for role in ours.weights.keys() & theirs.weights.keys():
        if (role in a) != (role in b):
            yield f"its {role} is frozen in {layers.names[role in a]}"
        elif role in a and a[role].size == b[role].size:
            x, y = (np.sort(each[role], axis=None) if reordered else each[role] for each in (a, b))
            size = max(_length(x), _length(y), 10 * floor)
            if (apart := _length(x - y)) > max(share * size, _FLAT * unit_of(runs[0].outputs)):
                dead = [name for name, each in zip(layers.names, (x, y), strict=True) if not each.any()]
                yield (
                    f"its {role} gets no gradient in {dead[0]}"
                    if dead
                    else (f"the gradient of its {role} differs by {100 * apart / size:.3g}%")
                )


def _runs(pair: Pair, variables: Sequence[list[Variable]], arrays: Sequence[Any], group: int) -> list[Run]:
    rows = np.arange(len(arrays[0])) * _GROUPS // len(arrays[0]) == group
    weights = rows[:, None] * pair.weights
    return [model.run(arrays, weights, own) for model, own in zip(pair.models, variables, strict=True)]


def of_weights(pair: Pair, layers: Counterparts, arrays: Sequence[Any]) -> Verdict:
    """`arrays` are rows on which the models agree."""
    same = {ours: [each for each in found if layers.same_weights(ours, each)] for ours, found in layers.alike.items()}
    pairs = {ours: found for ours, found in same.items() if found and (ours.weights or found[0].weights)}
    variables = [_trainable(layers.ours), _trainable(layers.theirs)]
    sides = zip(pair.models, variables, strict=True)
    graphs = [(model, own) for model, own in sides if own and model.framework == "numpy"]
    if not any(variables) or not all(model.run(arrays, pair.weights, own).by_variable for model, own in graphs):
        return Verdict(None, None)
    suspects: dict[Layer, str] = dict.fromkeys(pairs, "")
    for group in range(_GROUPS):
        try:
            runs = _runs(pair, variables, arrays, group)
        except Exception as error:  # Each framework has its own errors for a model that cannot be differentiated.
            return Verdict(None, f"The weights' gradients were not compared: {type(error).__name__}: {error}")
        for ours in list(suspects):
            found = [sorted(_faults(layers, ours, theirs, runs, _allowed(pair))) for theirs in pairs[ours]]
            if all(found):
                suspects[ours] = f"{layers.label(ours, pairs[ours][0])}: {'; '.join(found[0])}"
            else:
                del suspects[ours]
        if not suspects:
            break
    if suspects:
        *earlier, last = suspects.values()  # Gradients flow backward, so a fault begins at the last.
        also = f" So do those of {', '.join(each.label for each in list(suspects)[:-1][-_LISTED:])}." if earlier else ""
        return Verdict(f"The weights' gradients differ in {last}.{also}", None)
    paired = {*pairs, *(each for found in pairs.values() for each in found)}
    alone = [
        f"{name}'s {layer.label}"
        for name, side in zip(layers.names, (layers.ours, layers.theirs), strict=True)
        for layer in side
        if layer not in paired and _trainable([layer])
    ]
    if not pairs or not any(run.by_variable for run in runs):
        return Verdict(None, "The weights' gradients were not compared, since no layers that give any could be paired.")
    summary = f"The weights' gradients agree in {len(pairs)} layer{'s' * (len(pairs) != 1)}."
    if alone:
        more = f" and {len(alone) - _LISTED} more" if len(alone) > _LISTED else ""
        summary += f" They were not compared for {', '.join(alone[:_LISTED])}{more}, for lack of a counterpart."
    return Verdict(None, summary)


def of_inputs(pair: Pair, arrays: Sequence[Any]) -> Verdict:
    """Under a tolerance, the input gradients are judged on the median row."""
    a, b = (model.run(arrays, pair.weights).gradients.astype(float) for model in pair.models)
    sizes = np.maximum(*(np.linalg.norm(each, axis=1) for each in (a, b)))
    apart = float(np.median(np.nan_to_num(np.linalg.norm(a - b, axis=1) / sizes)))
    text = f"Input gradients differ by {100 * apart:.2g}% on the median row."
    return Verdict(text, None) if apart > _allowed(pair) else Verdict(None, text)
