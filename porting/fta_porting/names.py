"""Which names of two models' layers, inputs or outputs mean the same thing."""

import re
from collections import Counter
from collections.abc import Sequence


def _endings(name: str) -> list[str]:
    """`net.layers.Q_1` gives `netq1` and `q1`. Frameworks differ in their separators, and some add `layers`."""
    parts = [re.sub(r"^layers(_|$)|_", "", part) for part in re.split(r"[./]", name.lower().removesuffix(":0"))]
    parts = [part for part in parts if part]
    return ["".join(parts[start:]) for start in range(len(parts))] or [""]


def _without_numbers(names: Sequence[str]) -> set[str]:
    return {re.sub(r"\d", "", _endings(name)[0]) for name in names}


def matching(ours: Sequence[Sequence[str]], theirs: Sequence[Sequence[str]]) -> dict[int, int]:
    """Positions in `ours` to positions in `theirs`, where each item has any number of names.

    Two names match if they are equal, or else if one is the end of the other's path. An item that would match several
    matches none.
    """
    whole, ends = (
        [
            [{end for name in names for end in _endings(name)[:count] if end} for names in side]
            for side in (ours, theirs)
        ]
        for count in (1, None)
    )
    found: dict[int, int] = {}
    for a, b in (whole, ends):
        left = set(range(len(theirs))) - set(found.values())
        hits = [
            (i, j)
            for i in range(len(ours))
            for j in left
            if i not in found and (a[i] & whole[1][j] or whole[0][i] & b[j])
        ]
        from_ours, from_theirs = Counter(i for i, _ in hits), Counter(j for _, j in hits)
        found |= {i: j for i, j in hits if from_ours[i] == from_theirs[j] == 1}
    # Between fc1, fc2 and fc0, fc1, the two that are called fc1 are not the same layer.
    unmatched = [
        _without_numbers([name for at, names in enumerate(side) if at not in used for name in names])
        for side, used in ((ours, set(found)), (theirs, set(found.values())))
    ]
    return {
        i: j
        for i, j in found.items()
        if not (_without_numbers(ours[i]) & unmatched[0] or _without_numbers(theirs[j]) & unmatched[1])
    }


def natural_order(name: str) -> list[str | int]:
    """A key that sorts `output_2` before `output_10`."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
