"""Pairing layers by what is known without running the models: `pairs=`, names, shapes and order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

from fta_porting import differences
from fta_porting.networks.base import Network
from fta_porting.networks.layers import CONVOLUTION, PARAMETER, Layer
from fta_porting.weights.target import NAMES, Link, feature_roles


def _contents(layer: Layer) -> str:
    return ", ".join(f"{role} {shape}" for role, shape in layer.shapes.items()) or "no weights"


def mismatch(source: Layer, target: Layer) -> str:
    return (
        f"The source's {source.label} has {_contents(source)}, but the target's {target.label} has {_contents(target)}."
    )


def namesakes(sources: Sequence[Layer], targets: Sequence[Layer], given: Mapping[Layer, Layer]) -> dict[Layer, Layer]:
    return {
        source: target
        for source, target in differences.namesakes(sources, targets).items()
        if source.form == target.form and source not in given and target not in given.values()
    }


def may_stay_alone(layer: Layer) -> bool:
    """The other model may have a constant in place of a buffer, or a function in place of a norm without weights."""
    return not layer.weights or (layer.kind == PARAMETER and not layer.weights["value"].variable.trainable)


def _surplus(ours: Sequence[Layer], theirs: Sequence[Layer]) -> list[Layer]:
    names, left = differences.namesakes(ours, theirs), Counter(layer.form for layer in theirs)
    surplus = []
    for layer in sorted(
        ours, key=lambda each: (may_stay_alone(each), each not in names or names[each].form != each.form)
    ):
        left[layer.form] -= 1
        if left[layer.form] < 0:
            surplus.append(layer)
    return surplus


def _other_settings(links: Sequence[Link]) -> Iterator[str]:
    for source, target, _ in links:
        if found := differences.other_settings(source, target, NAMES, apart_from="epsilon"):
            yield f"The source's {source.label} and the target's {target.label} differ: {'; '.join(found)}."


def size(layers: Sequence[Layer]) -> int:
    return sum(prod(shape) for layer in layers for shape in layer.shapes.values())


def require_counterparts(sources: Sequence[Layer], targets: Sequence[Layer], spare: int, *, all_of_them: bool) -> None:
    """Raise unless the models have layers of the same kinds and shapes. The target may have `spare` more numbers."""
    ours, theirs = (
        [layer for layer in _surplus(*sides) if all_of_them or not may_stay_alone(layer)]
        for sides in ((sources, targets), (targets, sources))
    )
    if not ours and (not theirs or 0 < size(theirs) <= spare):
        return
    if ours and theirs:
        problem = mismatch(ours[0], next((each for each in theirs if each.kind == ours[0].kind), theirs[0]))
    else:
        role, other = ("source", "target") if ours else ("target", "source")
        problem = f"The {role}'s {(ours or theirs)[0].label} has no counterpart in the {other}."
    # Another padding or stride shows first as a later layer of another size.
    convolutions = ([layer for layer in side if layer.kind == CONVOLUTION] for side in (sources, targets))
    links = [Link(*pair) for pair in zip(*convolutions, strict=False) if pair[0].form == pair[1].form]
    raise ValueError(" ".join([problem, *list(_other_settings(links))[:1]]))


def _doubts(links: Sequence[Link], certain: Sequence[Link]) -> Iterator[str]:
    yield from _other_settings(links)
    convolutions = [link[:2] for link in links if link.source.kind == CONVOLUTION]
    moved = any(differences.setting_difference(*each, "channels_first", NAMES) for each in convolutions)
    channels = {source.shapes["kernel"][-1:] for source, _ in convolutions}
    for source in (link.source for link in links if link not in certain):
        if moved and any(source.shapes[role] not in channels for role in feature_roles(source)):
            yield f"The models' channels are at opposite ends, so a flatten or a reshape may reorder {source.label}."
        if source.kind == PARAMETER and len(source.shapes["value"]) > 1:
            yield f"The source's {source.label} has several axes, which the two models may use in another order."


def pair(
    sources: Sequence[Layer],
    targets: Sequence[Layer],
    given: Mapping[Layer, Layer],
    ordered: Sequence[Network] | None,
    certain: Sequence[Link] = (),
) -> tuple[list[Link], list[list[Link]], str | None]:
    """All pairs, the groups of them that rest on the order of definition, and why they cannot be trusted, if so.

    `ordered` has both networks if that order may be used at all. `certain` are links that an example has shown.
    """
    shown = {link.source: link for link in certain}
    known = {**given, **{link.source: link.target for link in certain}}
    known |= namesakes(sources, targets, known)
    groups: dict[Any, tuple[list[Layer], list[Layer]]] = defaultdict(lambda: ([], []))
    for side, layers in enumerate((sources, targets)):
        for layer in layers:
            if layer not in (known.values() if side else known):
                groups[layer.form][side].append(layer)
    links, by_order, doubts = [shown.get(each) or Link(each, known[each]) for each in known], [], []
    in_step = [layer.form for layer in sources] == [layer.form for layer in targets]
    for ours, theirs in groups.values():
        links += (group := [Link(*pair) for pair in zip(ours, theirs, strict=False)])
        if ours and len(theirs) > 1:
            by_order.append(group)
            if not (ordered and in_step and ordered[0].keeps_order(ours) and ordered[1].keeps_order(theirs)):
                doubts.append(unknown_order(ours, theirs))
    return links, by_order, next(iter(doubts), None) or next(_doubts(links, certain), None)


def unknown_order(sources: Sequence[Layer], targets: Sequence[Layer]) -> str:
    ours, theirs = (", ".join(layer.label for layer in side) for side in (sources, targets))
    return (
        f"The source's {ours} have one shape, and nothing says which of the target's {theirs} is which. "
        "Give them the same names, or name them in pairs=."
    )
