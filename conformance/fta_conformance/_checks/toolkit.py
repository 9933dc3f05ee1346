"""RBF, the penalty, the measures of sparsity and interference, and the diagnosis."""

from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

import fta
from fta_conformance._candidates.subjects import library_tiling
from fta_conformance._checks.matmul import at_both_precisions
from fta_conformance._reference.activation import breakpoints
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._reference.updates import dot
from fta_conformance._trials.probes import PLAIN, generator, probe
from fta_conformance._trials.trial import Trial

_ULPS = 8
_SETTING, _SIGMA = PLAIN[4], 0.5


@cache
def _exact_rbf(dtype: Format) -> tuple[Any, Any]:
    """RBF's outputs, and the slope of their sum."""
    z, lefts = probe(_SETTING, dtype).z, breakpoints(_SETTING, dtype)[1]
    offsets = [Decimal(x) - Decimal(left) for x in z.ravel().tolist() for left in lefts]
    values = np.array([(-d * d / Decimal(_SIGMA)).exp() for d in offsets])
    slopes = (-2 * np.array(offsets) * values / Decimal(_SIGMA)).reshape(*z.shape, -1).sum(axis=-1)
    return values.astype(float).reshape(len(z), -1), slopes.astype(float)


def _rbf_and_penalty(trial: Trial, dtype: Format) -> None:
    z, tiling = probe(_SETTING, dtype).z, library_tiling(_SETTING)
    values, slopes = _exact_rbf(dtype)
    signs = (z > tiling.high).astype(z.dtype) - (z < tiling.low)
    penalty = np.array([float(sum(map(Fraction, row))) for row in (signs * z).tolist()])

    def run(z: Any) -> Any:
        return fta.rbf(z, tiling, _SIGMA), fta.out_of_bounds_penalty(z, tiling)

    if trial.differentiates:
        sets = [[np.full_like(values, one), np.full_like(penalty, 1 - one)] for one in (1, 0)]
        outputs, ((of_rbf,), (of_penalty,)) = trial.pull(run, [z], sets, dtype)
        trial.within("The gradient of rbf", {"z": z}, slopes, of_rbf, (_ULPS, 2, dtype))
        trial.identical("The gradient of the penalty", {"z": z}, signs + 0, of_penalty + 0)
    else:
        outputs = trial.call(run, [z], dtype)
    trial.within("rbf", {"z": z}, values, outputs[0], (_ULPS, 1, dtype))
    trial.within("The penalty", {"z": z}, penalty, outputs[1], (_ULPS, np.abs(signs * z).sum(axis=1), dtype))


def _interference(gradients: Any) -> list[float]:
    rows = [[Decimal(entry) for entry in row] for row in gradients.tolist()]
    products = [dot(a, b) / ((dot(a, a) * dot(b, b)).sqrt() or 1) for a, b in combinations(rows, 2)]
    negative = [product for product in products if product < 0]
    return [float(sum(products) / len(products)), float(sum(negative) / len(negative)), len(negative) / len(products)]


def _measures(trial: Trial, dtype: Format) -> None:
    features = probe(_SETTING, dtype).values.reshape(-1, 96)
    a, b = features[::2], features[1::2]
    gradients = generator("interference").standard_normal((16, 32)) * np.geomspace(1e-25, 1e25, 16)[:, None]
    gradients = (gradients * (np.arange(16) != 3)[:, None]).astype(dtype.name)

    def run(a: Any, b: Any, gradients: Any) -> Any:
        return fta.instance_sparsity(a), fta.overlap_sparsity(a, b), *fta.gradient_interference(gradients)

    def compare(trial: Trial) -> None:
        instance, overlap, *interference = trial.call(run, [a, b, gradients], dtype)
        bound = _ULPS, 1, dtype
        trial.within("instance_sparsity", {"features": a}, np.mean(a != 0, axis=1), instance, bound)
        trial.within("overlap_sparsity", {"a": a, "b": b}, np.mean((a != 0) & (b != 0), axis=1), overlap, bound)
        trial.within("gradient_interference", {"gradients": gradients}, _interference(gradients), interference, bound)

    at_both_precisions(trial, compare)


def _diagnosis(trial: Trial) -> None:
    case = probe(_SETTING, FLOAT32).part(slice(0, 6))
    with trial.mode.scope(FLOAT32):
        found = fta.diagnose(trial.mode.put(case.z, FLOAT32), library_tiling(_SETTING))
    outside = (case.z < _SETTING.low) | (case.z > _SETTING.high)
    expected = [outside.mean(), case.values.any(axis=0).mean(), 1 - case.slopes.any(axis=-1).mean()]
    actual = [found.out_of_range, found.tiles_used, found.no_gradient]
    trial.within("diagnose", {"z": case.z}, np.array(expected), np.array(actual), (_ULPS, 1, FLOAT64))


def toolkit(trial: Trial) -> None:
    for dtype in trial.formats((FLOAT32, FLOAT64), 1):
        _rbf_and_penalty(trial, dtype)
        _measures(trial, dtype)
    if trial.mode.name in ("eager", "jit"):
        _diagnosis(trial)
