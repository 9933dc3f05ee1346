"""Giving three dense layers the authors' variable names."""

import re
from collections.abc import Mapping

from fta_tf1._scopes import LAYERS, PARTS, WEIGHT_NAMES, Variables


def renamed(variables: Variables, names: Mapping[str, str] | None) -> Variables:
    """`names` maps the authors' name of a layer, a part or both to the checkpoint's. Optimizers' slots follow."""
    if not names:
        return variables
    ours = _by_checkpoint_name(names)
    for name in ours:
        if not any(f"/{each}".endswith(f"/{name}") for each in variables):
            raise ValueError(f"By names, {ours[name]} is {name!r}, but the checkpoint only has {list(variables)}.")
    whole_parts = re.compile(f"(?<![^/])({'|'.join(map(re.escape, sorted(ours, key=len, reverse=True)))})(?![^/])")
    found: Variables = {}
    for name, value in variables.items():
        new = whole_parts.sub(lambda match: ours[match[0]], name)
        if new in found:
            raise ValueError(f"By names, two of the checkpoint's variables would be {new!r}: it has further layers.")
        found[new] = value
    return found


def _by_checkpoint_name(names: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(names, Mapping) or not all(isinstance(name, str) for name in names.values()):
        raise TypeError(f"names must be a dict of text, such as {{'dense': 'fc1', 'kernel': 'w'}}, but got {names!r}.")
    if unknown := [key for key in names if key not in (*LAYERS, *PARTS, *WEIGHT_NAMES)]:
        raise ValueError(
            f"names maps the authors' names to the checkpoint's, so its keys are {', '.join(LAYERS + PARTS)}, or two "
            f"joined as in dense/kernel. Got {unknown[0]!r}."
        )
    found = {names.get(name, "/".join(names.get(key, key) for key in name.split("/"))): name for name in WEIGHT_NAMES}
    if len(found) < len(WEIGHT_NAMES):
        raise ValueError(f"names={dict(names)} gives two of the six variables the same name.")
    return found
