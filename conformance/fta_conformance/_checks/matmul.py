"""Checks that hold a matrix product, whose precision a device may lower."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from fta_conformance._findings import Finding, Mismatch
from fta_conformance._trials.trial import Trial


def at_both_precisions(trial: Trial, compare: Callable[[Trial], None]) -> None:
    """Judge at full precision. If the user's settings lower it, as TF32 does, note what that changes."""
    setting = trial.mode.shortcuts().get("matmul")
    if setting is None:
        compare(trial)
        return
    full, lowered = (replace(trial, compared=0, largest_error=0.0) for _ in range(2))
    with trial.mode.exact_matmul():
        compare(full)
    with suppress(Mismatch):
        compare(lowered)
    trial.compared += full.compared
    trial.largest_error = max(trial.largest_error, full.largest_error)
    if lowered.largest_error > 2 * full.largest_error:
        errors = f"{full.largest_error:.3g} to {lowered.largest_error:.3g} ulps or more"
        trial.note(Finding(f"With {setting}, the error of matrix products grows from {errors}."))
