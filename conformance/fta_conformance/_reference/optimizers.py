"""The steps for networks, in float64 on one flat vector, with plain branches where the library masks."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np


class _Preconditioner:
    """Adam's, or 1."""

    def __init__(self, adaptive: bool) -> None:
        self.adaptive, self.count, self.nu = adaptive, 0, 0.0

    def direction(self, gradient: Any) -> Any:
        self.count += 1
        self.nu = 0.999 * self.nu + 0.001 * gradient**2
        return gradient / (np.sqrt(self.nu / (1 - 0.999**self.count)) + 1e-8) if self.adaptive else gradient


class _LowerBound:
    """The loss that steps aim for, and the loss's recent mean and deviation."""

    value = mean = deviation = 0.0

    def excess(self, loss: float, slope: float, count: int) -> float:
        self.deviation += (abs(loss - self.mean) - self.deviation) / min(count, 50)
        self.mean += (loss - self.mean) / min(count, 50)
        if loss <= 0:
            low = loss - max(self.deviation if loss else 0, 0.001 * slope)
            self.value = low if low < self.value else self.value + (low - self.value) / min(count, 500)
        return loss - self.value


def _sliding(a: float, q: float) -> float:
    return -math.expm1(-a * q) / q if q else a


def sliding_path(w: Any, batches: Iterable[Any], lr: float, kind: str, momentum: float, adaptive: bool) -> Any:
    """The weights after each (gradient, loss, importance)."""
    preconditioner, bound, mu, path = _Preconditioner(adaptive), _LowerBound(), 0.0, []
    mean_slope = mean_excess = 0.0
    for gradient, loss, h in batches:
        if math.isfinite(loss) and h > 0 and np.isfinite(gradient).all():
            varies = bound.deviation > 0.5 * (bound.mean - bound.value)
            direction = preconditioner.direction(h * gradient)
            slope, count = h * gradient @ direction, preconditioner.count
            excess = bound.excess(h * loss, slope, count)
            if not slope:
                rate = 0.0
            elif adaptive:
                mean_q, c = mean_slope / (2 * mean_excess) if mean_excess else 0.0, 1 - momentum**count
                q = slope / (2 * excess)
                rate = _sliding(lr, max(10 * mean_q, q) / c)
                if lr < 0.005 or not varies:
                    rate = max(rate, _sliding(min(lr, 0.003), (1 - momentum) * max(mean_q, q) / c))
            else:
                rate = _sliding(lr, slope / (2 * excess if kind == "squared" else -h * math.expm1(-excess / h)))
            mu = momentum * mu - (1 - momentum) * rate * direction
            w = w + mu
            mean_slope += (slope - mean_slope) / min(count, 500)
            mean_excess += (excess - mean_excess) / min(count, 500)
        path.append(w)
    return np.array(path)


def td_path(w: Any, transitions: Iterable[Any], alpha: float, adaptive: bool) -> Any:
    """The weights after each (gradient, error, decay)."""
    preconditioner, trace, mean_q, path = _Preconditioner(adaptive), np.zeros_like(w), 0.0, []
    for gradient, error, decay in transitions:
        if math.isfinite(error) and np.isfinite(gradient).all():
            direction = preconditioner.direction(gradient)
            q = gradient @ direction
            mean_q += (q - mean_q) / min(preconditioner.count, 10)
            size = min(_sliding(alpha / mean_q, q), 1 if adaptive else q**-0.5) if q else 0.0
            trace = decay * trace
            trace = trace + size * (1 - trace @ gradient) * direction
            w = w + error * trace
        path.append(w)
    return np.array(path)
