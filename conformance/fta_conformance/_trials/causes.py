"""Naming what is wrong with an FTA from the outputs that it gives."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fta_conformance._candidates.activations import as_activation
from fta_conformance._findings import Finding, Mismatch
from fta_conformance._reference.activation import activation
from fta_conformance._trials.probes import Probe
from fta_conformance._trials.trial import Trial

_OTHER_SIGNATURES = (
    ("low", "high", "tile width", "eta"),
    ("tiles", "low", "high", "eta"),
    ("low", "high", "eta", "tiles"),
    ("low", "high", "eta", "tile width"),
    ("tile width", "eta", "low", "high"),
    ("tiles", "eta", "low", "high"),
)


def _is_right(probe: Probe, actual: Any) -> bool:
    """Away from the breakpoints."""
    clear = (np.abs(probe.z) < probe.dtype.largest) & (probe.gap > probe.allowance)
    return bool(np.all(np.abs(probe.values - actual)[clear] <= probe.allowance * probe.steepness))


def _signature_that_fits(trial: Trial, probe: Probe) -> tuple[str, ...] | None:
    candidate, (rows, units, tiles) = as_activation(trial.candidate), probe.values.shape
    settings = dict(zip(("low", "high", "tiles", "eta"), probe.setting.arguments, strict=True))
    settings["tile width"] = float(probe.setting.width)
    found = {}
    for names in () if candidate.setting else _OTHER_SIGNATURES:
        with suppress(Exception, SystemExit):
            function = candidate.bind(*(settings[name] for name in names))
            (flat,) = trial.call(lambda z, function=function: (function(z),), [probe.z], probe.dtype)
            # It may have faults as well, such as one tile too many from an arange.
            if (by_tile := flat.reshape(rows, units, -1)).shape[2] in (tiles, tiles + 1):
                found[names] = _is_right(probe, by_tile[..., :tiles])
    return max(found, key=found.__getitem__, default=None)


@contextmanager
def naming_the_signature(trial: Trial, probe: Probe) -> Iterator[None]:
    """If a candidate raises or has far too few or many tiles, see whether it takes other arguments."""
    try:
        yield
    except Exception as error:
        is_count = not isinstance(error, Mismatch) or error.finding.cause == "wrong tile count"
        names = _signature_that_fits(trial, probe) if trial.candidate is not None and is_count else None
        if names is None:
            raise
        message = f"With {probe}, it gives the tiles only if its arguments are taken as ({', '.join(names)})."
        expected, actual = "(low, high, tiles, eta)", f"({', '.join(names)})"
        raise Mismatch(Finding(message, "other signature", None, expected, actual)) from None


def _has_extra_outputs(probe: Probe, flat: Any) -> bool:
    """Whether the right tiles are there, beside outputs that are no further tiles at the upper end."""
    rows, units, tiles = probe.values.shape
    by_unit, size = flat.reshape(rows, units, -1), units * tiles
    below = probe.z < float(probe.setting.high - probe.setting.eta - probe.setting.width)
    if _is_right(probe, by_unit[..., :tiles]):
        return bool(by_unit[below][:, tiles:].any())
    others = by_unit[..., -tiles:], flat[:, :size], flat[:, -size:]
    return any(_is_right(probe, each.reshape(rows, units, tiles)) for each in others)


def shape_cause(probe: Probe, flat: Any) -> str:
    shape, (rows, units, tiles) = flat.shape, probe.values.shape
    if len(shape) == 2 and shape[0] == rows and shape[1] % units == 0:
        return "extra output" if shape[1] > units * tiles and _has_extra_outputs(probe, flat) else "wrong tile count"
    if len(shape) == 2 and shape[0] != rows and shape[0] * shape[1] == rows * units * tiles:
        return "mixed samples"
    return "wrong shape"


def _edges_are_shifted(probe: Probe, actual: Any, clear: Any) -> bool:
    """Whether each tile's ramps have the right slope, and so point at one edge, which is not always the right one."""
    moved, run = False, float(probe.setting.eta) if probe.setting.ramp == "continuous" else 1
    for tile in range(probe.setting.tiles):
        z, out = probe.z[clear], actual[..., tile][clear]
        if not np.any(out == 1):
            continue
        left = float(probe.setting.low + tile * probe.setting.width)
        rising = (out != 0) & (z < z[out == 1].min())
        shifts = z[rising] + run * (1 - out[rising]) - left
        if shifts.size and not np.ptp(shifts) <= probe.allowance:
            return False
        moved |= bool(shifts.size and abs(shifts[0]) > probe.allowance)
    return moved


def _only_jumps(probe: Probe, actual: Any, allowance: float) -> bool:
    """Whether every output that is far off has the value of the other side of a jump."""
    setting, far = probe.setting, ~(np.abs(probe.values - actual) <= allowance) & np.isfinite(probe.z)[..., None]
    foot = 1 - float(setting.eta) if setting.ramp == "paper" or not setting.eta else 0
    sizes = np.abs(probe.values[far]) + np.abs(actual[far])
    return bool(np.all((probe.values[far] * actual[far] == 0) & (np.abs(sizes - abs(foot)) <= 2 * allowance)))


def value_cause(probe: Probe, actual: Any, wrong: Any) -> str | None:
    """`actual` and `wrong` have shape (rows, units, tiles)."""
    allowance = max(probe.allowance * probe.steepness, probe.dtype.eps * float(1 + probe.setting.eta))
    finite = np.abs(probe.z) < probe.dtype.largest
    clear = finite & (probe.gap > probe.allowance)

    def fits(expected: Any, found: Any = actual) -> bool:
        return bool(np.all(np.abs(expected - found)[clear] <= allowance))

    if not wrong[finite].any():
        return "special values"
    if fits(probe.values):
        if not _only_jumps(probe, actual, allowance):
            return None
        on_point = probe.gap == 0
        left_out = (np.abs(probe.values - actual)[on_point] > allowance).any(axis=-1)
        binary = all(each.denominator.bit_count() == 1 for each in (probe.setting.width, probe.setting.eta))
        return "< for <=" if binary and left_out.any() else "rounding"
    rows, units, tiles = actual.shape
    if fits(probe.values, actual.reshape(rows, tiles, units).swapaxes(1, 2)):
        return "tile-major layout"
    if probe.setting.eta == 0 and not actual.any():
        return "< for <="
    if fits(np.maximum(probe.values, 0)):
        return "clipped negatives"
    paper = probe.setting.ramp == "paper"
    if fits(activation(probe.z, replace(probe.setting, ramp="continuous" if paper else "paper"), probe.dtype)[0]):
        return "ramp divided by eta" if paper else "ramp not divided by eta"
    return "shifted edges" if _edges_are_shifted(probe, actual, clear) else None


def slope_cause(probe: Probe, actual: Any, wrong: Any) -> str | None:
    if not actual.any():
        return "no gradient"
    inputs = wrong.any(axis=-1)
    if not np.any(np.abs(probe.z[inputs]) < probe.dtype.largest):
        return "special values"
    return "tie gradient" if np.all(probe.gap[inputs] <= probe.allowance) else None
