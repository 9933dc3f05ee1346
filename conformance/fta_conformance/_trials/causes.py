"""Naming what is wrong with an FTA from the outputs that it gives."""

from dataclasses import replace
from typing import Any

import numpy as np

from fta_conformance._reference.activation import activation
from fta_conformance._trials.probes import Probe


def shape_cause(probe: Probe, shape: tuple[int, ...]) -> str:
    rows, units, tiles = probe.values.shape
    if len(shape) == 2 and shape[0] == rows and shape[1] % units == 0:
        return "wrong tile count"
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
