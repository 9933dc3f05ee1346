"""The FTA calls that a model makes, where they can be watched."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import show


class Call(NamedTuple):
    z: Any
    """The inputs, with shape (rows, positions, units)."""
    tilings: tuple[Any, ...]

    @property
    def by_row(self) -> Any:
        return self.z.reshape(len(self.z), -1)


@contextmanager
def recording(rows: int) -> Iterator[list[Call]]:
    """The calls in the block. It stays empty if some call's inputs cannot be divided among the rows."""
    calls: list[Call] = []
    if not hasattr(sys.modules.get("fta"), "watch"):  # The library is not in use, and its name may be taken.
        yield calls
        return
    from fta._tiles import listening

    heard: list[Call] = []
    with listening(lambda z, tilings: heard.append(Call(z, tilings))):
        yield calls
    if all(z.ndim > 1 and z.size and len(z) % rows == 0 for z, _ in heard):
        calls += [Call(z.reshape(rows, -1, z.shape[-1]), tilings) for z, tilings in heard]


def _breakpoints(tiling: Any) -> Any:
    """Where an output or its slope may jump, with shape (units or 1, points)."""
    from fta._tiles import double_tables

    thresholds = np.asarray(double_tables(tiling).breakpoints.host)[:4].reshape(4, -1, tiling.tiles)
    return np.concatenate(thresholds, axis=-1)


def nearest_breakpoints(call: Call, row: int) -> Any:
    """For each of the row's inputs, flattened."""
    z = call.z[row]
    points = [np.broadcast_to(each, (z.shape[1], each.shape[1])) for each in map(_breakpoints, call.tilings)]
    nearest = np.empty(z.shape)
    for unit, known in enumerate(np.sort(np.concatenate(points, axis=1))):
        nearest[:, unit] = known[np.searchsorted((known[1:] + known[:-1]) / 2, z[:, unit])]
    return nearest.ravel()


def tiling_difference(a: tuple[Any, ...], b: tuple[Any, ...], eps: float, names: Sequence[str]) -> str | None:
    """The settings in which two calls' tilings differ, in words. Breakpoints that agree to rounding are the same."""
    if len(a) != len(b):
        return f"{names[0]} has {len(a)} tilings, and {names[1]} has {len(b)}"
    for first, second in zip(a, b, strict=True):
        ours, theirs = _breakpoints(first), _breakpoints(second)
        ramps_coincide = first.ramp == second.ramp or np.isin(first.eta, (0, 1)).all()
        alike = first.tiles == second.tiles and ramps_coincide
        alike &= len(ours) == len(theirs) or 1 in (len(ours), len(theirs))
        if alike and np.all(np.abs(ours - theirs) <= 16 * eps * np.abs(ours).max(axis=1, keepdims=True)):
            continue
        settings = {
            name: (getattr(first, name), getattr(second, name)) for name in ("low", "high", "tiles", "eta", "ramp")
        }
        texts = [
            f"{name} is {show(x)} in {names[0]} and {show(y)} in {names[1]}"
            for name, (x, y) in settings.items()
            if x != y
        ]
        return "; ".join(texts) or "the thresholds of one have been moved"
    return None


def other_tiling(a: Sequence[Call], b: Sequence[Call], eps: float, names: Sequence[str]) -> tuple[int, str] | None:
    """The first of two models' calls that has another tiling, from 0, and how it differs."""
    for number, (x, y) in enumerate(zip(a, b, strict=True) if len(a) == len(b) else ()):
        if text := tiling_difference(x.tilings, y.tilings, eps, names):
            return number, f"FTA call {number + 1} has another tiling: {text}."
    return None
