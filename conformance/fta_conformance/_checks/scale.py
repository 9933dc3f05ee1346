"""`rescale` through a history of batches, and FTA behind it."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

import fta
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._trials.probes import generator
from fta_conformance._trials.trial import Trial

_ULPS = 8
_TILING = fta.Tiling(-4, 4, 20)
_THEOREM_1 = 5  # With η equal to the tile width.


def _mean_square(z: Any, mean: Decimal) -> Decimal:
    """A batch's mean square, in which an outlier is left out if such are rare, and else counts as 8 usual ones."""
    squares = [Decimal(x) ** 2 for x in z.ravel().tolist()]
    non_zero = int(np.count_nonzero(z))
    usual = mean * z.size / max(non_zero, 1)
    inliers = [each for each in squares if not usual or each <= 16**2 * usual]
    outliers = len(squares) - len(inliers)
    counted = inliers if 10 * outliers < non_zero else inliers + [8**2 * usual] * outliers
    return sum(counted) / Decimal(len(counted))


def _history(size: float, dtype: Format) -> Iterator[tuple[Any, Any, Any]]:
    """Each batch, and the exact state before and after it.

    The first is zeros, the second and two later ones are outliers, and two have to be passed over.
    """
    sizes = np.reshape([0, 1000, 1, 30, 1, 1, 0.5, 1, 5], (-1, 1, 1))
    batches = generator("rescale").standard_normal((len(sizes), 4, 8)) * sizes
    batches[4, 1, 2], batches[5, 0, 5], batches[7, 3, 3] = np.nan, -np.inf, 99_999
    squares: list[Decimal] = []
    mean = Decimal(0)
    for z in (size * batches).astype(dtype.name):
        before = np.array([len(squares), float(mean)])
        if np.isfinite(z).all():
            square = _mean_square(z, mean)
            squares = [square] * (len(squares) + 1) if 0 < 16**2 * square < mean else [*squares, square]
            mean = sum(squares) / Decimal(len(squares))
        yield z, before, np.array([len(squares), float(mean)])


def _run(z: Any, state: Any) -> Any:
    trained, after = fta.rescale(z, state)
    frozen, same = fta.rescale(z, state, training=False)
    return trained, frozen, after, same, fta.activate(trained, _TILING, flatten=False)


def _trained(z: Any, state: Any) -> Any:
    return fta.rescale(z, state)[:1]


def _divided(z: Any, state: Any) -> Any:
    divisor = Decimal(state[1] or 1).sqrt()
    return np.reshape([float(Decimal(x) / divisor) for x in z.ravel().tolist()], z.shape)


def _one_batch(trial: Trial, dtype: Format, z: Any, state: Any, before: Any, after: Any) -> Any:
    """Check one call from `state`, which the library made, and return the next."""

    def close(what: str, expected: Any, actual: Any) -> None:
        finite = np.isfinite(expected)
        trial.identical(what, inputs, np.where(finite, 0, expected), np.where(finite, 0, actual))
        expected, actual = np.where(finite, expected, 0), np.where(finite, actual, 0)
        trial.within(what, inputs, expected, actual, (_ULPS, np.abs(expected), dtype))

    inputs = {"z": z, "state": state}
    trained, frozen, changed, same, features = trial.call(_run, [z, state], dtype)
    close("rescale in training", _divided(z, after), trained)
    close("The state after training", after, changed)
    close("rescale in evaluation", _divided(z, before), frozen)
    trial.identical("The state after evaluation", inputs, state, same)
    active, inside = np.count_nonzero(np.abs(features) > 0, axis=-1), np.abs(trained) < _TILING.high
    kept = (active <= _THEOREM_1) & ((features == 1).any(axis=-1) | ~inside)
    trial.identical("Whether Theorem 1 and Proposition 2 hold after rescale", inputs, np.ones(z.shape), kept + 0.0)
    if trial.differentiates and np.isfinite(z).all():
        ones = np.ones_like(z)
        _, ((of_z, of_state),) = trial.pull(_trained, [z, state], [[ones]], dtype)
        close("The gradient of rescale", _divided(ones, after), of_z)
        trial.identical("The gradient in the state", inputs, np.zeros(2), of_state + 0)
    return changed


def auto_bounds(trial: Trial) -> None:
    for dtype in trial.formats((FLOAT32, FLOAT64), 1):
        for size in (1, 1e-12, 1e12):
            state = np.zeros(2, dtype.name)
            for z, before, after in _history(size, dtype):
                state = _one_batch(trial, dtype, z, state, before, after)
