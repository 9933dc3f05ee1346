"""Telling a jump from a fault.

FTA's output jumps where a ramp ends, and its slope jumps at every breakpoint. Two right models round differently, so
now and then they land on opposite sides of a jump, and differ by far more than rounding.

That an input lay near a jump proves little, since the same row may show a fault as well. So the row is run again, many
times, nudged by no more than rounding. The difference is the jump's if these neighbours show a jump, and the models
agree on both sides of it. A fault is still there in the neighbours, on one side or both. This needs only outputs, so
it serves for exported models too.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.compare.rounding import MARGIN, Tolerance, either, gap, spread, typical_sizes
from fta_porting.running.calls import Call, nearest_breakpoints
from fta_porting.running.models import Model

_COPIES = 16
NUDGES = np.repeat(2.0 ** np.arange(12), _COPIES)
"""The size of each neighbour's nudge, in units of the format's epsilon."""
_UNWATCHED_LIMIT = 64
_OFF_KINKS = 0.01  # Of an input's size.

MOST_LOCAL = 64
"""In tolerances. How much worse one row may round than those of the sample."""

LEAST_JUMP = 8
"""In tolerances. A smaller difference that the neighbours do not share is unlucky rounding."""


def within_rounding(calls: Sequence[Call], row: int, nudged: Sequence[Call], tolerances: Sequence[Tolerance]) -> Any:
    """Which neighbours are near enough to count, given the row's FTA calls and theirs.

    What matters is how far FTA's inputs move. Where a bias outweighs the model's inputs, that takes a larger nudge.
    """
    if not calls or not len(calls) == len(nudged) == len(tolerances):
        return NUDGES <= _UNWATCHED_LIMIT
    near = np.ones(len(NUDGES), bool)
    for call, moved, tolerance in zip(calls, nudged, tolerances, strict=True):
        z = call.by_row[row, None]
        near &= np.all(gap(z, moved.by_row) <= tolerance.of(z), axis=1)
    # Past a jump, a later call's inputs move far. So a size is judged by the nudges that stayed on this side.
    small = near.reshape(-1, _COPIES).mean(axis=1) >= 0.25
    return np.less_equal(NUDGES, NUDGES[::_COPIES][small].max(initial=1))


def local_rounding(nudged_a: Any, nudged_b: Any) -> Any:
    """How far each number moves among the nearest neighbours, on its own side of any jump."""
    return 2 * either(*(spread(each[NUDGES <= MARGIN]) for each in (nudged_a, nudged_b)))


def bridged(a: Any, b: Any, nudged_a: Any, nudged_b: Any, tolerance: Any) -> bool:
    """Whether the neighbours, which come nearest first, account for each number in which the rows differ."""
    difference = gap(a, b)
    differs = difference > tolerance
    numbers = a, b, nudged_a, nudged_b, difference, np.broadcast_to(tolerance, a.shape)
    a, b, nudged_a, nudged_b, difference, tolerance = (each[..., differs] for each in numbers)
    agree = gap(nudged_a, nudged_b) <= np.minimum(tolerance, difference / LEAST_JUMP)
    lowest = nudged_a.min(axis=0, where=agree, initial=np.inf)
    highest = nudged_a.max(axis=0, where=agree, initial=-np.inf)

    def spanned(values: Any) -> bool:
        return bool(np.all((lowest - tolerance <= values) & (values <= highest + tolerance)))

    # About half of the farthest neighbours lie on each side of a jump, so their quartiles are the two sides.
    farthest = np.stack([nudged_a[-3 * _COPIES :], nudged_b[-3 * _COPIES :]])
    if not spanned(np.quantile(farthest, [0.25, 0.75], axis=1, method="nearest")):
        return False
    # Where one ramp ends and another starts, both are on at that one number, which hardly a neighbour hits.
    on_a_jump = np.any(highest - lowest > LEAST_JUMP * tolerance) and np.isfinite(difference).all()
    return bool(on_a_jump) or spanned(np.stack([a, b]))


def off_kinks(a: Model, arrays: Sequence[Any]) -> list[Any] | None:
    """Rows close by, if zeros or flat regions may have put these exactly on a kink.

    There each framework takes its own slope, as for leaky ReLU at 0.
    """
    if not any((x == 0).any() or (x[..., 1:] == x[..., :-1]).any() for x in arrays if is_float(x)):
        return None
    random, rows = np.random.default_rng(0), slice(len(NUDGES))
    steps = [is_float(x) * _OFF_KINKS * (np.nanmean(np.abs(x)) or 1) * random.uniform(-1, 1, x.shape) for x in arrays]
    moved = [(x + step).astype(x.dtype) for x, step in zip(arrays, steps, strict=True)]
    before, after = (a.run([x[rows] for x in each]) for each in (arrays, moved))
    sizes, moves = typical_sizes(before.parts), gap(before.outputs, after.outputs)
    shares = (moves / np.where(sizes > 0, sizes, np.abs(before.outputs)))[moves > 0]
    # Moving a mask would saturate the model, and flat gradients agree whatever is wrong.
    return moved if np.median(shares.tolist() or [0]) < 0.25 else None


def near_a_breakpoint(
    calls: Sequence[Call], others: Sequence[Call], row: int, tolerances: Sequence[Tolerance]
) -> str | None:
    """The row's first FTA input within rounding of a breakpoint, in words.

    With the other model's calls, the two must differ in that input, and agree to rounding up to there.
    """
    for number, (call, tolerance) in enumerate(zip(calls, tolerances, strict=False)):
        z, points = call.by_row[row], nearest_breakpoints(call, row)
        distances, allowed = gap(z, points), tolerance.of(z[None]).item()
        if others:
            apart = gap(z, others[number].by_row[row])
            if apart.max() > allowed:
                return None
            distances[(apart == 0) | (distances > apart + np.spacing(np.abs(z)))] = np.inf
        if distances[at := int(distances.argmin())] <= allowed:
            unit = at % call.z.shape[-1]
            return (
                f"unit {unit} of FTA call {number + 1} got {z[at]!s}, by the breakpoint at {round(points[at], 30):.7g}"
            )
    return None
