"""Naming what is wrong with an FTA from the outputs that it gives."""

from dataclasses import replace
from typing import Any

import numpy as np

from fta_conformance._probes import Probe
from fta_conformance._reference.activation import activation


def shape_cause(probe: Probe, shape: tuple[int, ...]) -> str:
    rows, units, tiles = probe.values.shape
    if len(shape) == 2 and shape[0] == rows and shape[1] % units == 0:
        return "wrong tile count"
    if len(shape) == 2 and shape[0] != rows and shape[0] * shape[1] == rows * units * tiles:
        return "mixed samples"
    return "wrong shape"


def _edges_are_shifted(probe: Probe, actual: Any, clear: Any) -> bool:
    """Whether each tile's ramps have slope 1, and so point at one edge, which is not always the right one."""
    moved = False
    for tile in range(probe.setting.tiles):
        z, out = probe.z[clear], actual[..., tile][clear]
        if not np.any(out == 1):
            continue
        left = float(probe.setting.low + tile * probe.setting.width)
        rising = (out != 0) & (z < z[out == 1].min())
        shifts = z[rising] + 1 - out[rising] - left
        if shifts.size and not np.ptp(shifts) <= probe.allowance:
            return False
        moved |= bool(shifts.size and abs(shifts[0]) > probe.allowance)
    return moved


def value_cause(probe: Probe, actual: Any, wrong: Any) -> str | None:
    """`actual` and `wrong` have shape (rows, units, tiles)."""
    allowance = max(probe.allowance, probe.dtype.eps * float(1 + probe.setting.eta))
    finite = np.abs(probe.z) < probe.dtype.largest
    clear = finite & (probe.gap > probe.allowance)

    def fits(expected: Any, found: Any = actual) -> bool:
        return bool(np.all(np.abs(expected - found)[clear] <= allowance))

    if not wrong[finite].any():
        return "special values"
    if fits(probe.values):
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
    if fits(activation(probe.z, replace(probe.setting, ramp="continuous"), probe.dtype)[0]):
        return "ramp divided by eta"
    return "shifted edges" if _edges_are_shifted(probe, actual, clear) else None


def slope_cause(probe: Probe, actual: Any, wrong: Any) -> str | None:
    if not actual.any():
        return "no gradient"
    inputs = wrong.any(axis=-1)
    if not np.any(np.abs(probe.z[inputs]) < probe.dtype.largest):
        return "special values"
    return "tie gradient" if np.all(probe.gap[inputs] <= probe.allowance) else None
