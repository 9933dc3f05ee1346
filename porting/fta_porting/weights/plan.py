"""Which layers are to be copied. Every other array of both models is left to the user by `skip`, or refused."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fta_porting import differences
from fta_porting.networks.base import Network
from fta_porting.networks.layers import Layer
from fta_porting.weights import by_name


def _named(argument: str, role: str, name: Any, layers: Sequence[Layer]) -> list[Layer]:
    """One layer. A name to skip also stands for all the layers inside that module."""

    def within(paths: Iterable[str]) -> bool:
        return any(path == name or (argument == "skip" and path.startswith((f"{name}.", f"{name}/"))) for path in paths)

    found = [each for each in layers if within([each.name])] or [
        each
        for each in layers
        if within([*each.chosen_names, each.name.partition("/")[2], each.name.rpartition("/")[2]])
    ]
    if not found or (len(found) > 1 and argument != "skip"):
        known = ", ".join(repr(each.name) for each in layers)
        raise ValueError(f"{argument} names {name!r}, which is not one layer of the {role}. Its layers are {known}.")
    return found


class Plan:
    def __init__(self, networks: Sequence[Network], pairs: Any, skip: Any) -> None:
        if not isinstance(pairs, Mapping):
            raise TypeError(f"pairs must be a dict from the source's names to the target's, but got {pairs!r}.")
        if isinstance(skip, str) or not isinstance(skip, Iterable):
            raise TypeError(f"skip must be a list of the source's names, but got {skip!r}.")
        ours, theirs = (differences.with_weights(network.layers) for network in networks)
        self.skipped = list(dict.fromkeys(each for name in skip for each in _named("skip", "source", name, ours)))
        self.sources = [each for each in ours if each not in self.skipped]
        for role, layers in (("source", self.sources), ("target", () if self.skipped else theirs)):
            if obstacle := next(filter(None, (layer.obstacle for layer in layers)), None):
                raise ValueError(f"The {role} is refused. {obstacle} To fill it yourself, name the source's in skip=.")
        self.given = {
            _named("pairs", "source", own, self.sources)[0]: _named(
                "pairs", "target", other, [each for each in theirs if not each.obstacle]
            )[0]
            for own, other in pairs.items()
        }
        if len(set(self.given.values())) < len(pairs):
            raise ValueError(f"pairs names a layer twice: {pairs!r}.")
        for source, target in self.given.items():
            if source.form != target.form:
                raise ValueError(by_name.mismatch(source, target))
        named = by_name.namesakes(ours, theirs, self.given)
        left = {named[each] for each in self.skipped if each in named}
        self.targets = [each for each in theirs if not each.obstacle and each not in left]
        self.spare = by_name.size([each for each in self.skipped if each not in named])
        """How many numbers of those targets may belong to the skipped layers."""
        self.filled = differences.holds(theirs, self.skipped) if self.skipped else True
        """Whether the user has copied the skipped layers already."""

    def require_counterparts(self, *, all_of_them: bool) -> None:
        by_name.require_counterparts(self.sources, self.targets, self.spare, all_of_them=all_of_them)
