"""Pairing layers by what is known without running the models: `pairs=`, names, shapes and order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fta_porting import differences
from fta_porting.networks.base import Network
from fta_porting.networks.layers import CONVOLUTION, PARAMETER, Layer
from fta_porting.weights.target import NAMES, Link, feature_roles


def _contents(layer: Layer) -> str:
    return ", ".join(f"{role} {shape}" for role, shape in layer.shapes.items()) or "no weights"


def _mismatch(source: Layer, target: Layer) -> str:
    return (
        f"The source's {source.label} has {_contents(source)}, but the target's {target.label} has {_contents(target)}."
    )


def _called(role: str, name: Any, layers: Sequence[Layer]) -> Layer:
    found = [each for each in layers if each.name == name] or [
        each for each in layers if name in (*each.chosen_names, each.name.rpartition("/")[2])
    ]
    if len(found) != 1:
        known = ", ".join(repr(each.name) for each in layers)
        raise ValueError(f"pairs names {name!r}, which is not one layer of the {role}. Its layers are {known}.")
    return found[0]


def given_pairs(pairs: Any, sources: Sequence[Layer], targets: Sequence[Layer]) -> dict[Layer, Layer]:
    if not isinstance(pairs, Mapping):
        raise TypeError(f"pairs must be a dict from the source's names to the target's, but got {pairs!r}.")
    found = {_called("source", ours, sources): _called("target", theirs, targets) for ours, theirs in pairs.items()}
    if len(set(found.values())) < len(pairs):
        raise ValueError(f"pairs names a layer twice: {pairs!r}.")
    for source, target in found.items():
        if source.form != target.form:
            raise ValueError(_mismatch(source, target))
    return found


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


def require_counterparts(sources: Sequence[Layer], targets: Sequence[Layer], *, all_of_them: bool) -> None:
    """Raise unless the two models have layers of the same kinds and shapes."""
    ours, theirs = (
        [layer for layer in _surplus(*sides) if all_of_them or not may_stay_alone(layer)]
        for sides in ((sources, targets), (targets, sources))
    )
    if not (ours or theirs):
        return
    if ours and theirs:
        problem = _mismatch(ours[0], next((each for each in theirs if each.kind == ours[0].kind), theirs[0]))
    else:
        role, other = ("source", "target") if ours else ("target", "source")
        problem = f"The {role}'s {(ours or theirs)[0].label} has no counterpart in the {other}."
    # Another padding or stride shows first as a later layer of another size.
    convolutions = ([layer for layer in side if layer.kind == CONVOLUTION] for side in (sources, targets))
    links = [Link(*pair) for pair in zip(*convolutions, strict=False) if pair[0].form == pair[1].form]
    raise ValueError(" ".join([problem, *list(_other_settings(links))[:1]]))


def _doubts(links: Sequence[Link]) -> Iterator[str]:
    yield from _other_settings(links)
    convolutions = [link[:2] for link in links if link.source.kind == CONVOLUTION]
    moved = any(differences.setting_difference(*each, "channels_first", NAMES) for each in convolutions)
    channels = {source.shapes["kernel"][-1:] for source, _ in convolutions}
    for source, _, _ in links:
        if moved and any(source.shapes[role] not in channels for role in feature_roles(source)):
            yield f"One model has its channels first and the other last, so a flatten may reorder {source.label}."
        if source.kind == PARAMETER and len(source.shapes["value"]) > 1:
            yield f"The source's {source.label} has several axes, which the two models may use in another order."


def pair(
    networks: Sequence[Network], sources: Sequence[Layer], targets: Sequence[Layer], given: Mapping[Layer, Layer]
) -> tuple[list[Link], list[list[Link]], str | None]:
    """All pairs, the groups of them that rest on the order of definition, and why they cannot be trusted, if so."""
    known = {**given, **namesakes(sources, targets, given)}
    groups: dict[Any, tuple[list[Layer], list[Layer]]] = defaultdict(lambda: ([], []))
    for side, layers in enumerate((sources, targets)):
        for layer in layers:
            if layer not in (known.values() if side else known):
                groups[layer.form][side].append(layer)
    by_shape = [[Link(*pair) for pair in zip(*group, strict=True)] for group in groups.values()]
    links = [*(Link(*pair) for pair in known.items()), *(link for group in by_shape for link in group)]
    by_order = [group for group in by_shape if len(group) > 1]
    in_step = [layer.form for layer in sources] == [layer.form for layer in targets]
    for group in by_order:
        sides = [[link[side] for link in group] for side in (0, 1)]
        if not (in_step and all(each.keeps_order(side) for each, side in zip(networks, sides, strict=True))):  # type: ignore[arg-type]
            return links, by_order, unknown_order(group)
    return links, by_order, next(_doubts(links), None)


def unknown_order(group: Sequence[Link]) -> str:
    ours, theirs = ", ".join(link.source.label for link in group), ", ".join(link.target.label for link in group)
    return (
        f"The source's {ours} have one shape, and nothing says which of the target's {theirs} is which. "
        "Give them the same names, or name them in pairs=."
    )
