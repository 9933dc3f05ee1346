"""Whether two models have the same trainable arrays, with the same gradients.

Frameworks cut a layer such as attention into different arrays, but its numbers and their gradients are the same. So
arrays are matched one to one by their gradients, and those that are left are compared as one pool of numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from fta_porting import differences
from fta_porting.compare.counterparts import Counterparts, frozen_roles
from fta_porting.compare.pair import Pair
from fta_porting.compare.rounding import unit_of
from fta_porting.differences import listed
from fta_porting.networks.layers import AUTO_FTA, BATCH_NORM, PARAMETER, Layer, is_optional

GROUPS = 4
"""A weight's gradient is a sum over rows, and one row on a kink spoils it. A fault spoils every group of rows."""
_SHARE = 1e-3
_FLAT = 3e-5  # The slope of a saturated tanh is a difference of numbers near 1, so one this flat is all rounding.


def allowed_share(pair: Pair) -> float:
    """Where a share p of the units land on the other side of a kink, the gradient changes by the root of p."""
    return float(np.clip(2 * np.sqrt(pair.tolerance or 0), _SHARE, 0.5))


def _norm(array: Any) -> float:
    return float(np.linalg.norm(array.astype(float)))


@dataclass(eq=False)
class _Array:
    """One trainable weight of a layer, flattened."""

    model: str
    layer: Layer
    role: str
    values: Any
    gradient: Any
    floor: float = 0
    """A smaller difference in the gradient is rounding."""

    @cached_property
    def norm(self) -> float:
        return _norm(self.gradient)

    @property
    def is_second_bias(self) -> bool:
        """PyTorch's recurrent layers have two biases where others have their sum."""
        return is_optional(self.role) or "bias_hh" in self.layer.name

    def __str__(self) -> str:
        return f"{self.model}'s {self.layer.label}" + f" ({self.role})" * (self.layer.kind != PARAMETER)


def _arrays(pair: Pair, side: int, layers: Sequence[Layer], rows: Sequence[Any], weights: Any) -> list[_Array]:
    """With their gradients on these rows. A tied variable is listed once, and second biases come last."""
    owners = {
        each.variable: layer for layer in reversed(layers) for each in layer.weights.values() if each.variable.trainable
    }
    gradients = (
        pair.models[side].run(rows, weights, list(owners)).by_variable if owners and pair.has_float_outputs else {}
    )
    found = []
    for layer in layers:
        for role, (variable, view) in layer.weights.items():
            if owners.get(variable) is layer:
                values = variable.read()
                gradient = np.ascontiguousarray(gradients[variable]) if variable in gradients else np.zeros_like(values)
                found.append(
                    _Array(
                        pair.names[side], layer, role, view(values).ravel().astype(np.float32), view(gradient).ravel()
                    )
                )
    return sorted(found, key=lambda each: each.is_second_bias)


def _errors(ours: Sequence[_Array], theirs: Sequence[_Array], share: float) -> dict[_Array, float]:
    """For equally many numbers: by what share each array's gradient differs, where that is beyond rounding."""
    values = [np.concatenate([each.values for each in side]) for side in (ours, theirs)]
    x, y = (np.concatenate([each.gradient for each in side]) for side in (ours, theirs))
    if len(ours) == len(theirs) == 1 and _norm(x - y) <= share * ours[0].norm:
        return {}
    # Equal values say which number is which, in any layout. Among equal ones, or without them, the gradients do.
    by_value = np.array_equal(*map(np.sort, values))
    i, j = (
        np.lexsort((gradient, own)) if by_value else np.argsort(gradient)
        for gradient, own in zip((x, y), values, strict=True)
    )
    errors = {}
    for side, order in ((ours, i), (theirs, j)):
        apart = np.empty(len(order))
        apart[order] = np.where(np.isnan(x[i]) & np.isnan(y[j]), 0, x[i] - y[j])
        for each, part in zip(side, np.split(apart, np.cumsum([each.values.size for each in side])), strict=False):
            if not _norm(part) <= max(share * _norm(np.nan_to_num(each.gradient)), each.floor):
                errors[each] = _norm(part) / max(each.norm, _norm(part))
    return errors


def same_gradients(pair: Pair, ours: Layer, theirs: Layer, rows: Sequence[Any]) -> bool:
    """Whether two layers' weights get gradients, and the same ones."""
    a, b = (
        {each.role: each for each in _arrays(pair, side, [layer], rows, pair.weights)}
        for side, layer in enumerate((ours, theirs))
    )
    both = [(a[role], b[role]) for role in a.keys() & b.keys() if a[role].values.size == b[role].values.size]
    for x, y in both:
        x.floor = y.floor = _SHARE**2 * max(each.norm for each in a.values())
    return any(x.norm for x, _ in both) and not any(_errors([x], [y], allowed_share(pair)) for x, y in both)


def _size(arrays: Sequence[_Array]) -> int:
    return sum(each.values.size for each in arrays)


def _pooled(ours: list[_Array], theirs: list[_Array], share: float) -> str | None:
    """What is wrong with the arrays that no single array matches."""
    if _size(ours) != _size(theirs):
        ours, theirs = ([each for each in side if not each.is_second_bias] for side in (ours, theirs))
    if surplus := abs(_size(ours) - _size(theirs)):
        fewer, more = sorted((ours, theirs), key=_size)
        pool = np.concatenate([[], *(each.values for each in fewer)])
        alone = [each for each in more if not np.isin(each.values, pool).all()]
        alone = alone or [each for each in more if each.values.size == surplus] or more
        return f"Only {more[0].model} has these as trainable arrays: {listed(map(str, alone), 8)}."
    errors = _errors(ours, theirs, share) if _size(ours) else {}
    worst = sorted(errors, key=lambda each: (bool(each.norm), -errors[each]))
    return f"The other model has no trainable array with the gradient of {listed(map(str, worst))}." if errors else None


def _faults(layers: Counterparts, ours: list[_Array], theirs: list[_Array], share: float) -> dict[Layer | None, str]:
    """For one group of rows: the fault of each paired layer, and under None that of all other arrays."""
    named = {(each.layer, each.role): each for each in theirs}
    partners = [
        (x, y) for x in ours if (y := named.get((layers.pairs.get(x.layer), x.role))) and x.values.size == y.values.size
    ]  # type: ignore[arg-type]
    left = {*ours, *theirs}
    for x, y in (*partners, *product(ours, theirs)):
        if x in left and y in left and x.values.size == y.values.size:
            near = not abs(x.norm - y.norm) > max(share * x.norm, x.floor)
            # Under a wide tolerance, the gradients of unrelated arrays would look alike once sorted.
            related = (
                (x, y) in partners or share == _SHARE or differences.alike_in_any_order(x.values, y.values, share**2)
            )
            if near and related and not _errors([x], [y], share):
                left -= {x, y}
    reasons: dict[Layer, list[str]] = {}
    for x, y in partners:
        if {x, y} <= left:
            left -= {x, y}
            dead = [each.model for each in (x, y) if not each.norm]
            error = min(_errors([x], [y], share).values(), default=share)
            reason = (
                f"its {x.role} gets no gradient in {dead[0]}"
                if dead
                else f"the gradient of its {x.role} differs by {100 * error:.3g}%"
            )
            reasons.setdefault(x.layer, []).append(reason)
    faults: dict[Layer | None, str] = {
        layer: f"{layers.label(layer, layers.pairs[layer])}: {'; '.join(sorted(each))}"
        for layer, each in reasons.items()
    }
    pooled = _pooled([each for each in ours if each in left], [each for each in theirs if each in left], share)
    return faults | ({None: pooled} if pooled else {})


def untrained(layers: Counterparts) -> Iterator[str]:
    """What training would change in one model alone, as far as the pairing of layers shows it."""
    for ours, theirs in layers.pairs.items():
        if roles := frozen_roles(ours, theirs):
            frozen = (
                f"its {role} is frozen in {layers.names[ours.weights[role].variable.trainable]}" for role in roles
            )
            yield f"Only one model trains {layers.label(ours, theirs)}: {listed(frozen).replace(',', ';')}."
    for side, name in enumerate(layers.names):
        for layer in layers.unpaired(side):
            if layer.kind in (BATCH_NORM, AUTO_FTA) and not differences.holds(layers.unpaired(1 - side), [layer]):
                yield f"{name}'s {layer.label} has no counterpart in {layers.names[1 - side]}."


def of_weights(pair: Pair, layers: Counterparts, sample: Sequence[Any]) -> tuple[list[str], bool]:
    """The faults in words, and whether any weight has a gradient. `sample` has rows on which the outputs agree."""
    share, flat = allowed_share(pair), _FLAT * unit_of(pair.sample[0].outputs)
    groups = np.arange(len(sample[0])) * GROUPS // len(sample[0])
    faults: dict[Layer | None, str] | None = None
    for rows in pair.on_and_off_kinks(sample):
        for group in range(GROUPS):
            weights = (groups == group)[:, None] * pair.weights
            ours, theirs = (
                _arrays(pair, side, own, rows, weights) for side, own in enumerate((layers.ours, layers.theirs))
            )
            # A gradient that is zero on paper, as for a bias before a norm, is all rounding. The others set a floor.
            largest: dict[Layer | None, float] = {}
            owners = {each: None if each.layer.kind == PARAMETER else each.layer for each in (*ours, *theirs)}
            for each, owner in owners.items():
                largest[owner] = max(largest.get(owner, 0), each.norm)
            for each, owner in owners.items():
                each.floor = max(flat, 10 * _SHARE * share * largest[owner])
            found = _faults(layers, ours, theirs, share)
            faults = found if faults is None else {key: text for key, text in faults.items() if key in found}
            if not faults:
                return [], any(each.norm for each in ours)
    assert faults
    lines = [faults.pop(None)] if None in faults else []
    if paired := [
        each for each in layers.ours if each in faults
    ]:  # Gradients flow backward, so a fault begins at the last.
        also = f" So do those of {listed(each.label for each in paired[-2::-1])}." if paired[1:] else ""
        lines.append(f"The weights' gradients differ in {faults[paired[-1]]}.{also}")
    return lines, True


def of_inputs(pair: Pair, sample: Sequence[Any]) -> tuple[str, bool]:
    """Under a tolerance, the input gradients are judged on the median row: the finding, and whether they agree."""
    for rows in pair.on_and_off_kinks(sample):
        a, b = (model.run(rows, pair.weights).gradients.astype(float) for model in pair.models)
        sizes = np.maximum(*(np.linalg.norm(each, axis=1) for each in (a, b)))
        apart = float(np.median(np.nan_to_num(np.linalg.norm(a - b, axis=1) / sizes)))
        if agree := apart <= allowed_share(pair):
            break
    return f"Input gradients differ by {100 * apart:.2g}% on the median row.", agree
