"""What the paper proves about FTA, and that a sample's output depends on that sample alone."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from fta_conformance._candidates import subjects
from fta_conformance._checks.activation import is_plain, probes, require_right_outputs, suited, values
from fta_conformance._findings import Curve, Finding, Mismatch
from fta_conformance._reference.activation import breakpoints
from fta_conformance._reference.floats import FLOAT32
from fta_conformance._trials.probes import PLAIN, Probe, probe
from fta_conformance._trials.trial import Trial
from fta_porting.arrays import show


def _at_most(trial: Trial, case: Probe, counts: Any, bound: int, name: str) -> None:
    trial.compared += counts.size
    if counts.max() > bound:
        z, order = case.z[counts > bound], np.argsort(case.z, axis=None)
        at = np.argmin(np.abs(z))
        sorted_z, sorted_counts = case.z.ravel()[order].tolist(), counts.ravel()[order].tolist()
        curve = Curve("z", "active tiles (expected: the bound)", sorted_z, [bound] * len(order), sorted_counts)
        texts = f"z = {show(z[at])}", f"at most {bound} active tiles", str(counts[counts > bound][at])
        raise Mismatch(Finding(f"With {case}, {name} does not hold.", "not sparse", *texts, curve))


def _propositions(trial: Trial, case: Probe, actual: Any) -> None:
    """1: binning gives one tile, or two on an inner edge. 2: ramps leave those at 1, and reach no further than eta."""
    starts, lefts, rights, ends = np.array(breakpoints(case.setting, case.dtype))
    z = np.where(np.abs(case.z) < case.dtype.compute.tiny, 0, case.z)[..., None]
    on_tile, beyond = (lefts <= z) & (z <= rights), (z < starts) | (z > ends)
    decided = (on_tile | beyond) & (True if trial.exact else (case.gap > case.allowance)[..., None])
    inputs = {"z": case.z.ravel()}
    expected, found = (np.where(decided, each, 0).reshape(case.z.size, -1) + 0.0 for each in (on_tile, actual))
    trial.identical(f"With {case}, Proposition {2 if case.setting.eta else 1}", inputs, expected, found)


def guarantees(trial: Trial) -> None:
    for case in probes(trial):
        plain = is_plain(trial, case)
        if case.values.size > 200_000 and not plain:
            continue
        if plain:
            require_right_outputs(trial, case, unless_unexplained=True)
        actual, setting = values(trial, case), case.setting
        counts = np.count_nonzero(np.abs(actual) > 0, axis=-1)
        # Breakpoints are rounded, so the theorem is held to an eta that is larger by that rounding.
        rounding = 2 * case.dtype.compute.eps * float(max(abs(setting.low), abs(setting.high)) + setting.eta)
        eta = setting.eta + Fraction(rounding if trial.exact else case.allowance)
        _at_most(trial, case, counts, 2 * math.floor(eta / setting.width) + 3, "Theorem 1")
        if trial.candidate is None:
            counts = np.count_nonzero((np.abs(actual) > 0) | (case.slopes != 0), axis=-1)
            _at_most(trial, case, counts, subjects.library_tiling(setting).max_active, "max_active")
        elif plain:
            require_right_outputs(trial, case)
        _propositions(trial, case, actual)


def independent_rows(trial: Trial) -> None:
    """Replace every other row, and the rest must not move."""
    for setting in trial.some(suited(trial, PLAIN[1:4]), 1, 1):
        case = probe(setting, FLOAT32)
        before = values(trial, case)
        for kept in (0, 1):
            z = case.z * 3 + 1
            z[kept::2] = case.z[kept::2]
            after = values(trial, replace(case, z=z))
            what, inputs = f"With {case}, after a change to other rows", {"this row": case.z[kept::2]}
            trial.identical(what, inputs, before[kept::2], after[kept::2], "mixed samples")


def shapes(trial: Trial) -> None:
    case = probe(suited(trial, [PLAIN[1]])[0], FLOAT32)
    require_right_outputs(trial, case)
    function, tiles = subjects.activation(trial.candidate, case.setting), case.setting.tiles
    forms = trial.some([(2, 3, 4, 5), (0, 8), (7,), (), (1, 1), (3, 0)], 2)
    z = [case.z.ravel()[: math.prod(shape)].reshape(shape) for shape in forms]
    actual = trial.call(lambda *arrays: tuple(function(each)[0] for each in arrays), z, FLOAT32)
    for shape, given, found in zip(forms, z, actual, strict=True):
        expected = case.values.ravel()[: given.size * tiles].reshape(*shape[:-1], math.prod(shape[-1:]) * tiles)
        trial.identical(f"With {case} and z of shape {shape}", {"z": given}, expected, found)
