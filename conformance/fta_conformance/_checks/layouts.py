"""The other ways to ask for the same numbers: `derivative`, `active_tiles`, axes, and several or per-unit tilings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import fta
from fta_conformance._candidates.subjects import library_tiling
from fta_conformance._reference.activation import Setting, activation, setting
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._trials.probes import HARD, PLAIN, UNITS, inputs, special_probe
from fta_conformance._trials.trial import Trial


def _densify(sparse: Sequence[Any], width: int) -> Any:
    indices, values = sparse
    dense = np.zeros((len(indices), width), values.dtype)
    np.add.at(dense, (np.arange(len(indices))[:, None], indices), values)
    return dense


def _compare(trial: Trial, what: str, tiling: Any, z: Any, values: Any, slopes: Any, dtype: Format) -> None:
    def run(z: Any, transposed: Any) -> Any:
        moved = fta.activate(transposed, tiling, axis=0, flatten=False), fta.derivative(transposed, tiling, axis=0)
        return fta.activate(z, tiling), fta.derivative(z, tiling), *moved, *fta.active_tiles(z, tiling)

    flat, derivative, moved, moved_derivative, *sparse = trial.call(run, [z, z.T], dtype)
    what, given, finite = f"With {what}, in {dtype.name}", {"z": z}, ~np.isnan(z).any(axis=1)
    values_flat, slopes_flat = values.reshape(len(z), -1), slopes.reshape(len(z), -1)
    trial.identical(f"{what}, activate", given, values_flat, flat)
    trial.identical(f"{what}, derivative", given, slopes_flat, derivative + 0)
    trial.identical(f"{what}, axis=0 and flatten=False", given, values, np.moveaxis(moved, -1, 0))
    trial.identical(f"{what}, derivative with axis=0", given, slopes_flat, moved_derivative.T + 0)
    dense = _densify(sparse, values_flat.shape[1])
    trial.identical(f"{what}, active_tiles", {"z": z[finite]}, values_flat[finite], dense[finite])
    trial.identical(f"{what}, NaN in active_tiles", given, ~finite + 0.0, np.isnan(dense).any(axis=1) + 0.0)


def _per_unit(trial: Trial, units: Sequence[Setting], dtype: Format, repeats: int) -> None:
    low, high, tiles, eta = zip(*(unit.arguments for unit in units), strict=True)
    tiling = fta.Tiling(low, high, tiles[0], eta, ramp=units[0].ramp)
    z = np.stack([inputs(unit, dtype).ravel()[:400] for unit in units], axis=1)
    z[0, :3] = np.nan, np.inf, -np.inf
    values, slopes = np.stack([activation(z[:, i], unit, dtype) for i, unit in enumerate(units)], axis=2)
    rows = np.arange(len(z) * repeats) % len(z)
    _compare(trial, repr(tiling), tiling, z[rows], values[rows], slopes[rows], dtype)


def layouts(trial: Trial) -> None:
    for dtype in trial.formats((FLOAT32, FLOAT64), 1):
        for ramp, repeats in trial.some((("paper", 1), ("continuous", 1), ("paper", 8)), 1):
            ranges = [(-1, 1, 0.1), (-20, 20, 2), (0.3, 0.9, 0), (1, 21, 1), (-0.5, 4, 0.3)]
            _per_unit(trial, [setting(low, high, 20, eta, ramp) for low, high, eta in ranges], dtype, repeats)

        groups = [(PLAIN[1], HARD[0]), (PLAIN[3],), (HARD[2], PLAIN[2], HARD[1]), (HARD[-2],)]
        for group in trial.some(groups, 0):
            z = np.concatenate([special_probe(each, dtype).z for each in group])[::5, :UNITS]
            values, slopes = np.concatenate([activation(z, each, dtype) for each in group], axis=-1)
            tilings = tuple(map(library_tiling, group))
            _compare(trial, " and ".join(map(str, group)), tilings, z, values, slopes, dtype)
