"""Whether two models have the same trainable arrays, with the same gradients.

Paired layers are compared weight by weight. Frameworks cut another layer, such as attention, into different arrays,
but its numbers and their gradients are the same. So all that is left is compared as one pool of numbers.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.pair import Pair
from fta_porting.compare.rounding import gap, unit_of
from fta_porting.differences import listed
from fta_porting.networks.layers import PARAMETER, Layer, is_optional

GROUPS = 4
"""A weight's gradient is a sum over rows, and one row on a kink spoils it. A fault spoils every group of rows."""
_FLAT = 3e-5  # The slope of a saturated tanh is a difference of numbers near 1, so one this flat is all rounding.


class _Array(NamedTuple):
    """One trainable weight, flattened."""

    label: str
    values: Any
    gradient: Any
    is_second_bias: bool
    """PyTorch's recurrent layers have two biases where others have their sum."""


_Arrays = dict[Layer, dict[str, _Array]]


def _norm(array: Any) -> float:
    return float(np.linalg.norm(np.nan_to_num(array).astype(float)))


def _arrays(pair: Pair, side: int, layers: Sequence[Layer], rows: Sequence[Any], weights: Any) -> _Arrays:
    """By layer and role, with their gradients on these rows. A tied variable is listed once."""
    owners = {variable: layer for layer in reversed(layers) for variable in layer.trainable}
    gradients = pair.models[side].run(rows, weights, list(owners)).by_variable
    found: _Arrays = {layer: {} for layer in layers}
    for layer in layers:
        for role, (variable, view) in layer.weights.items():
            if owners.get(variable) is layer:
                label = f"{pair.names[side]}'s {layer.label}"
                if layer.kind != PARAMETER or layer.obstacle:
                    label += f" ({layer.name.rpartition('.')[2] if layer.kind == PARAMETER else role})"
                values = variable.read().astype(np.float32)
                gradient = view(np.ascontiguousarray(gradients.get(variable, 0 * values))).ravel()
                second = is_optional(role) or "bias_hh" in layer.name
                found[layer][role] = _Array(label, view(values).ravel(), gradient, second)
    return found


def _errors(ours: Sequence[_Array], theirs: Sequence[_Array], share: float, floor: float) -> dict[str, float]:
    """For equally many numbers: by what share each array's gradient differs, where that is beyond rounding."""
    x, y = (np.concatenate([each.gradient for each in side]) for side in (ours, theirs))
    if len(ours) == 1 and _norm(x - y) < share * _norm(x):
        return {}
    # Equal values say which number is which, in any layout. Among equal ones, or without them, the gradients do.
    values = [np.concatenate([each.values for each in side]) for side in (ours, theirs)]
    by_value = np.array_equal(np.sort(values[0]), np.sort(values[1]))
    i, j = np.lexsort((x, by_value * values[0])), np.lexsort((y, by_value * values[1]))
    errors = {}
    for side, order in ((ours, i), (theirs, j)):
        apart = np.empty(len(order))
        apart[order] = gap(x[i], y[j])
        for each, part in zip(side, np.split(apart, np.cumsum([each.values.size for each in side])), strict=False):
            if _norm(part) > max(share * _norm(each.gradient), floor):
                errors[each.label] = _norm(part) / max(_norm(each.gradient), _norm(part))
    return errors


def _floor(arrays: Iterable[_Array], share: float, flat: float) -> float:
    """A gradient that is zero on paper, as for a bias before a norm, is all rounding. So its neighbours set a floor."""
    return max([flat, *(0.01 * share * _norm(each.gradient) for each in arrays)])


def _of_a_layer(pair: Pair, ours: dict[str, _Array], theirs: dict[str, _Array], flat: float) -> Iterator[str]:
    """How the gradients of two paired layers differ. It takes the weights that both have out of the dicts."""
    floor = _floor([*ours.values(), *theirs.values()], pair.rough_share, flat)
    for role in sorted(ours.keys() & theirs.keys()):
        if ours[role].values.size == theirs[role].values.size:
            x, y = ours.pop(role), theirs.pop(role)
            errors = _errors([x], [y], pair.rough_share, floor)
            if errors and not (x.gradient.any() and y.gradient.any()):
                yield f"its {role} gets no gradient in {pair.names[bool(x.gradient.any())]}"
            elif errors:
                yield f"the gradient of its {role} differs by {100 * min(errors.values()):.3g}%"


def _of_the_rest(pair: Pair, sides: list[list[_Array]], flat: float) -> str | None:
    def surplus() -> int:
        return sum(each.values.size for each in sides[1]) - sum(each.values.size for each in sides[0])

    if surplus():
        sides = [[each for each in side if not each.is_second_bias] for side in sides]
    if surplus():
        fewer, more = sides[:: np.sign(surplus())]
        pool = np.concatenate([[], *(each.values for each in fewer)])
        alone = [each for each in more if not np.isin(each.values, pool).all()]
        alone = alone or [each for each in more if each.values.size == abs(surplus())] or more
        return (
            f"Only {pair.names[surplus() > 0]} has these as trainable arrays: {listed(each.label for each in alone)}."
        )
    if not all(sides):
        return None
    errors = _errors(sides[0], sides[1], pair.rough_share, _floor(sides[0], pair.rough_share, flat))
    worst = listed(sorted(errors, key=errors.__getitem__, reverse=True))
    return f"The other model has no trainable array with the gradient of {worst}." if errors else None


def same_gradients(pair: Pair, ours: Layer, theirs: Layer, rows: Sequence[Any]) -> bool:
    """Whether two layers' weights get gradients, and the same ones."""
    a, b = (_arrays(pair, side, [layer], rows, pair.weights)[layer] for side, layer in enumerate((ours, theirs)))
    return any(a[role].gradient.any() for role in a.keys() & b.keys()) and not any(_of_a_layer(pair, a, b, 0))


def of_weights(pair: Pair, layers: Counterparts, sample: Sequence[Any]) -> list[str]:
    """The faults, in words. `sample` has rows on which the outputs agree."""
    flat, groups = _FLAT * unit_of(pair.sample[0].outputs), np.arange(len(sample[0])) * GROUPS // len(sample[0])
    faults: dict[Layer | None, str | None] = dict.fromkeys([*layers.pairs, None])
    for group in range(GROUPS):
        weights = (groups == group)[:, None] * pair.weights
        a, b = (_arrays(pair, side, own, sample, weights) for side, own in enumerate((layers.ours, layers.theirs)))
        found: dict[Layer | None, str | None] = {
            ours: "; ".join(_of_a_layer(pair, a[ours], b[theirs], flat)) for ours, theirs in layers.pairs.items()
        }
        found[None] = _of_the_rest(
            pair, [[each for own in side.values() for each in own.values()] for side in (a, b)], flat
        )
        if not (faults := {key: found[key] for key in faults if found[key]}):
            return []
    lines = [text] if (text := faults.get(None)) else []
    if paired := list(filter(None, faults)):
        last = paired.pop()  # Gradients flow backward, so a fault begins at the last layer.
        also = f" So do those of {listed(each.label for each in reversed(paired))}." * bool(paired)
        lines.append(f"The weights' gradients differ in {layers.label(last)}: {faults[last]}.{also}")
    return lines
