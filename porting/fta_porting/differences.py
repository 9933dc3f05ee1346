"""How two layers that should be the same differ, in words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fta_porting.names import matching
from fta_porting.networks.layers import FTA, GRU, Layer
from fta_porting.running.calls import tiling_difference

Names = tuple[str, str]
"""What the two models are called."""

_NOT_IN_THE_OUTPUTS = "channels_first", "momentum"


def listed(labels: Iterable[str], most: int = 4) -> str:
    distinct = list(dict.fromkeys(labels))
    return ", ".join(distinct[:most]) + f" and {len(distinct) - most} more" * (len(distinct) > most)


def holds(holders: Iterable[Layer], layers: Iterable[Layer]) -> bool:
    """Whether every number in these layers' weights is also in the holders', in whatever layout."""
    pool, numbers = (
        np.concatenate([[], *(each.ravel() for layer in side for each in layer.read().values())], dtype=np.float32)
        for side in (holders, layers)
    )
    return bool(np.isin(numbers, pool).all())


def with_weights(layers: Sequence[Layer]) -> list[Layer]:
    """A norm without weights counts too, for its epsilon."""
    return [layer for layer in layers if layer.kind != FTA]


def namesakes(ours: Sequence[Layer], theirs: Sequence[Layer]) -> dict[Layer, Layer]:
    found = matching([each.chosen_names for each in ours], [each.chosen_names for each in theirs])
    return {ours[i]: theirs[j] for i, j in found.items() if ours[i].kind == theirs[j].kind}


def setting_difference(a: Layer, b: Layer, key: str, names: Names) -> str | None:
    if key not in a.settings or key not in b.settings:
        return None
    values = [each.settings[key] for each in (a, b)]
    windows = [each.settings.get("window", ()) for each in (a, b)]
    if len(windows[0]) != len(windows[1]):  # One convolution has a further axis, of size 1.
        values = [
            tuple(item for item, size in zip(value, window, strict=False) if size > 1)
            if isinstance(value, tuple)
            else value
            for value, window in zip(values, windows, strict=True)
        ]
    return None if values[0] == values[1] else f"{key} is {values[0]} in {names[0]} and {values[1]} in {names[1]}"


def other_tiling(a: Layer, b: Layer, names: Names) -> str | None:
    if not (a.tiling and b.tiling):
        return None
    ours, theirs = (each if isinstance(each, tuple) else (each,) for each in (a.tiling, b.tiling))
    return tiling_difference(ours, theirs, float(np.finfo(np.float32).eps), names)


def other_settings(a: Layer, b: Layer, names: Names, *, apart_from: str = "") -> list[str]:
    keys = [key for key in a.settings if key not in (*_NOT_IN_THE_OUTPUTS, apart_from)]
    return [text for key in keys if (text := setting_difference(a, b, key, names))]


def biases_joined(kind: str, values: dict[str, Any], keep: Sequence[str] = ()) -> dict[str, Any]:
    """A gate's two biases as their sum, except those in `keep`. A GRU's reset gate scales one, so that stays."""
    joined = dict(values)
    for role in values:
        first = role.replace("recurrent bias", "bias")
        if first != role and role not in keep and not (kind == GRU and role.startswith("new")):
            joined[first] = joined[first] + joined.pop(role)
    return joined


def alike(a: Any, b: Any, share: float) -> bool:
    size = np.abs(a).max(where=np.isfinite(a), initial=0) if a.dtype.kind == "f" else 0
    return a.shape == b.shape and bool(np.allclose(a, b, rtol=0, atol=share * size, equal_nan=True))


def alike_in_any_order(a: Any, b: Any, share: float) -> bool:
    return alike(a, b, share) or alike(np.sort(a, axis=None), np.sort(b, axis=None), share)


def missing_weights(a: Layer, b: Layer, names: Names) -> Iterator[str]:
    for name, lacking, having in ((names[0], a, b), (names[1], b, a)):
        if roles := [role for role in having.shapes if role not in lacking.shapes]:
            yield f"it has no {' or '.join(roles)} in {name}"


def other_weights(a: Layer, b: Layer, share: float, *, in_any_order: bool = False) -> Iterator[str]:
    ours, theirs = (biases_joined(each.kind, each.read()) for each in (a, b))
    for role in sorted((ours.keys() | theirs.keys()) - {"count"}):
        if role.endswith("recurrent bias"):
            zeros = np.zeros_like(ours.get(role, theirs.get(role)))
            x, y = ours.get(role, zeros), theirs.get(role, zeros)
        elif role in ours and role in theirs:
            x, y = ours[role], theirs[role].reshape(ours[role].shape) if a.form == b.form else theirs[role]
        else:
            continue
        if (alike_in_any_order if in_any_order else alike)(x, y, share):
            continue
        if x.ndim > 1 and alike(x, y.swapaxes(-1, -2), share):
            yield f"its {role} is transposed"
        elif x.shape != y.shape:
            yield f"its {role} has the shapes {x.shape} and {y.shape}"
        elif alike_in_any_order(x, y, share):
            yield f"its {role} has the same numbers in another order"
        else:
            yield f"its {role} differs by up to {np.abs(x.astype(float) - y).max():.2g}"
