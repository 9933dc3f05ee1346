"""FTA's outputs and Jacobians, against the exact reference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fta_conformance._candidates import subjects
from fta_conformance._candidates.activations import as_activation
from fta_conformance._findings import Curve, Finding, Mismatch, Skip
from fta_conformance._reference.activation import Setting
from fta_conformance._reference.floats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Format
from fta_conformance._trials.causes import naming_the_signature, shape_cause, slope_cause, value_cause
from fta_conformance._trials.probes import ALIGNED, HARD, PLAIN, Probe, every_half_value, probe, special_probe
from fta_conformance._trials.trial import Trial, same_bits
from fta_porting.arrays import show

Measure = Callable[[Trial, Probe], Any]
"""Runs the code under test, and returns an array of shape (rows, units, tiles)."""

_LARGE = 250_000, 4_100_000  # Implementations choose their method by size, on a CPU and on an accelerator.


def suited(trial: Trial, settings: Sequence[Setting]) -> Sequence[Setting]:
    """The settings as the code under test can take them. A candidate has one ramp, and perhaps only one tiling."""
    if trial.candidate is None:
        return settings
    candidate = as_activation(trial.candidate)
    if candidate.setting:
        return [candidate.setting]
    if candidate.ramp == "paper":
        return [each for each in settings if each.ramp == "paper"]
    # The formula 1 - d / eta says nothing about eta = 0.
    return list(dict.fromkeys(replace(each, ramp=candidate.ramp) for each in settings if each.eta or trial.exact))


def is_plain(trial: Trial, case: Probe) -> bool:
    """Whether an honest copy of the formula gets this case right to rounding."""
    return case.setting in suited(trial, PLAIN) and case.dtype == FLOAT32 and bool(np.isfinite(case.z).all())


def _formats(trial: Trial, wanted: Sequence[Format], *counts: int) -> Sequence[Format]:
    # A layer holds its constants in one dtype, and may cast its inputs to that.
    only_single = trial.candidate is not None and as_activation(trial.candidate).is_layer
    return [each for each in trial.formats(wanted, *counts) if each == FLOAT32 or not only_single]


def _settings(trial: Trial, dtype: Format) -> Sequence[Setting]:
    # A mode that compiles gets only a few, so the most telling come first.
    first = [PLAIN[1], HARD[0], HARD[2], ALIGNED[0], ALIGNED[1], PLAIN[6], PLAIN[7], HARD[1]] if trial.mode.cost else []
    settings = suited(trial, list(dict.fromkeys([*first, *PLAIN, *HARD, *ALIGNED])))
    if trial.mode.name == "compiled" and not (trial.candidate or trial.thorough):
        return [each for each in settings if each.tiles == 20]  # One graph serves all tilings of a size.
    return trial.some(settings, 8, 3) if dtype == FLOAT32 else trial.some(settings, 2, 1)


def probes(trial: Trial) -> Iterator[Probe]:
    if not trial.exact:
        yield from (probe(setting, FLOAT32) for setting in suited(trial, PLAIN))
        return
    for dtype in _formats(trial, (FLOAT32, FLOAT64), 2, 2 if trial.mode.cost < 3 else 1):
        yield from (probe(setting, dtype) for setting in _settings(trial, dtype))
        yield from (special_probe(setting, dtype) for setting in _settings(trial, dtype)[:3])
    usual = [PLAIN[1], HARD[2], HARD[0]]
    for dtype in _formats(trial, (BFLOAT16, FLOAT16), 2, 0):
        yield from (special_probe(setting, dtype) for setting in trial.some(suited(trial, [HARD[1], *usual]), 1))
        if trial.thorough:
            yield from (every_half_value(setting, dtype) for setting in suited(trial, [PLAIN[3], *usual]))
    large = trial.some([ALIGNED[0], ALIGNED[1], *usual], 0, int(trial.mode.backend == "mlx"))
    for outputs in _LARGE[: 2 if trial.mode.accelerated else 1]:
        for setting in suited(trial, large) if large else ():
            yield from (make(setting, FLOAT32).repeated(outputs) for make in (probe, special_probe))


def _by_tile(case: Probe, flat: Any) -> Any:
    rows, units, tiles = case.values.shape
    if flat.shape != (rows, units * tiles):
        shapes = str((rows, units * tiles)), str(flat.shape)
        message = f"With {case}, the output has the wrong shape."
        raise Mismatch(Finding(message, shape_cause(case, flat), f"z of shape {case.z.shape}", *shapes))
    return flat.reshape(rows, units, tiles)


def values(trial: Trial, case: Probe) -> Any:
    if trial.mode.cost and trial.candidate is None and not trial.thorough:
        function = subjects.activation(None, case.setting)
        # Share the program that the Jacobians need, which halves the compiling.
        cotangent = case.values.reshape(len(case.z), -1)
        return _by_tile(case, trial.pull(function, [case.z], [[cotangent]], case.dtype)[0][0])
    with naming_the_signature(trial, case):
        return _by_tile(case, trial.call(subjects.activation(trial.candidate, case.setting), [case.z], case.dtype)[0])


def _reverse_slopes(trial: Trial, case: Probe) -> Any:
    """One backward pass for each place in a window of tiles, so that no sum has two terms."""
    tiles = case.setting.tiles
    sloped = (case.slopes != 0) | (np.abs(case.values) > 0)
    first = np.argmax(sloped, axis=-1)
    window = int(np.max(tiles - np.argmax(sloped[..., ::-1], axis=-1) - first, where=sloped.any(axis=-1), initial=1))
    window = tiles if trial.candidate is not None and tiles <= 20 else window
    # A very wide window is sampled. Its other slopes are left as they should be.
    places = range(window) if window <= 20 else (0, window // 2, window - 1)
    masks = [np.broadcast_to(np.arange(tiles) % window == place, case.values.shape) for place in places]
    function = subjects.activation(trial.candidate, case.setting)
    _, sums = trial.pull(function, [case.z], [[mask.reshape(len(case.z), -1)] for mask in masks], case.dtype)
    slopes, first = case.slopes.copy(), np.minimum(first, tiles - window)
    for place, (total,) in zip(places, sums, strict=True):
        np.put_along_axis(slopes, (first + (place - first) % window)[..., None], total[..., None], axis=-1)
    return slopes + 0  # The sign of a zero gradient comes from the cotangent, and is not promised.


def _forward_slopes(trial: Trial, case: Probe) -> Any:
    return _by_tile(case, trial.push(subjects.activation(trial.candidate, case.setting), case.z, case.dtype)[0]) + 0


def _wrong(trial: Trial, case: Probe, expected: Any, actual: Any) -> Any:
    if trial.exact:
        return ~same_bits(expected, actual)
    return ~(np.abs(actual - expected) <= case.allowance * case.steepness ** (1 if expected is case.values else 2))


def _describe(trial: Trial, case: Probe, measure: Measure, actual: Any, wrong: Any) -> Finding:
    """The finding, on as small a piece of the input as still shows it."""
    of_values = measure is values
    name = "values" if of_values else "slopes"
    cause = (value_cause if of_values else slope_cause)(case, actual, wrong)
    sizes = np.where(wrong.any(axis=-1), np.nan_to_num(np.abs(case.z), nan=1e38).clip(1e-3, 1e38), np.inf)
    digits = np.vectorize(lambda z: len(show(z)))(case.z) if case.z.size < 2000 else 0
    row, unit = np.unravel_index(
        np.lexsort((sizes.ravel(), np.where(sizes < np.inf, digits, 99).ravel()))[0], sizes.shape
    )
    tile, order = np.argmax(wrong[row, unit]), np.argsort(case.z, axis=None)[:: 1 + case.z.size // 2000]
    series = (each.ravel()[order].tolist() for each in (case.z, getattr(case, name)[..., tile], actual[..., tile]))
    curve = Curve("z", f"{'output' if of_values else 'slope'} of tile {tile}", *series)

    pair, two_rows = sorted({unit, (unit + 1) % sizes.shape[1]}), sorted({row, (row + 1) % len(sizes)})
    given = f"z[{row}, {unit}] = {show(case.z[row, unit])}, in z of shape {case.z.shape}"
    expected, actual = getattr(case, name)[row, unit], actual[row, unit]
    for rows, units in (([row], [unit]), ([row], pair), (two_rows, [unit]), (two_rows, pair)):
        part = case.part(rows, units)
        try:
            found = measure(trial, part)
        except Exception:  # If the function refuses the reduced input, report the original.
            continue
        if _wrong(trial, part, getattr(part, name), found).any():
            given, expected, actual = f"z = {show(part.z)}", getattr(part, name), found
            if cause is None and len(rows) > 1:
                cause = "mixed samples"
            break
    message = f"With {case}, {np.count_nonzero(wrong):,} of {wrong.size:,} {name} differ."
    if expected.size > 48:
        at = np.flatnonzero(~same_bits(expected, actual))[:4]
        texts = f"{show(expected.flat[at])} at outputs {at.tolist()}", show(actual.flat[at])
    else:
        texts = show(expected.ravel()), show(actual.ravel())
    return Finding(message, cause, given, *texts, curve)


def compare(trial: Trial, case: Probe, measure: Measure, *, notes: bool = True) -> None:
    actual = measure(trial, case)
    expected = case.values if measure is values else case.slopes
    wrong = _wrong(trial, case, expected, actual)
    trial.compared += wrong.size
    clear = (case.gap > case.allowance)[..., None]
    if not trial.exact:
        error = np.nan_to_num(np.abs(actual - expected), nan=np.inf)
        trial.largest_error = max(trial.largest_error, float(np.max(error * clear, initial=0) / case.dtype.eps))
    if np.any(wrong if trial.exact else wrong & clear):
        raise Mismatch(_describe(trial, case, measure, actual, wrong if trial.exact else wrong & clear))
    if notes and not trial.notes and np.any(at_points := wrong & (case.gap == 0)[..., None]):
        trial.note(_describe(trial, case, measure, actual, at_points))


def require_right_outputs(trial: Trial, case: Probe, *, unless_unexplained: bool = False) -> None:
    """A candidate's wrong outputs would fail other checks too, and hide their own cause among false ones."""
    if trial.candidate is not None:
        try:
            compare(replace(trial, exact=False), case, values, notes=False)
        except Mismatch as mismatch:
            if mismatch.finding.cause or not unless_unexplained:
                raise Skip("The outputs are wrong.") from None


def outputs(trial: Trial) -> None:
    for case in probes(trial):
        compare(trial, case, values)


def jacobians(trial: Trial) -> None:
    trial.autodiff()
    for case in probes(trial):
        if is_plain(trial, case):
            require_right_outputs(trial, case)
        compare(trial, case, _reverse_slopes)


def forward_mode(trial: Trial) -> None:
    trial.autodiff()
    (usual,), (hard,) = suited(trial, [PLAIN[1]]), suited(trial, [HARD[2]])
    cases = [special_probe(usual, FLOAT32), probe(usual, FLOAT32), probe(hard, FLOAT64)]
    if not trial.candidate:
        cases += [special_probe(HARD[0], FLOAT32), probe(HARD[1], FLOAT32).repeated(_LARGE[0])]
        cases += [special_probe(ALIGNED[0], FLOAT32).repeated(_LARGE[0])]
    require_right_outputs(trial, cases[1])
    dtypes = _formats(trial, (FLOAT32, FLOAT64), 2, 2 if trial.mode.cost < 3 else 1)
    for case in trial.some([case for case in cases if case.dtype in dtypes], 1):
        compare(trial, case, _forward_slopes)
