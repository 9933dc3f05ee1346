"""The steps for networks, in float64 on one flat vector, with plain branches where the library masks."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np


class _Scale:
    """Adam's scale, or 1."""

    def __init__(self, adaptive: bool) -> None:
        self.adaptive, self.count, self.squares = adaptive, 0, 0.0

    def direction(self, gradient: Any) -> Any:
        self.count += 1
        self.squares = 0.999 * self.squares + 0.001 * gradient**2
        return gradient / (np.sqrt(self.squares / (1 - 0.999**self.count)) + 1e-8) if self.adaptive else gradient


class _Floor:
    """The loss that steps aim for."""

    value = mean = spread = 0.0

    def excess(self, loss: float, slope: float, count: int) -> float:
        self.spread += (abs(loss - self.mean) - self.spread) / min(count, 50)
        self.mean += (loss - self.mean) / min(count, 50)
        if loss <= 0:
            low = loss - max(self.spread if loss else 0, 0.001 * slope)
            self.value = low if low < self.value else self.value + (low - self.value) / min(count, 500)
        return loss - self.value


def sliding_path(w: Any, batches: Iterable[Any], rate: float, kind: str, momentum: float, adaptive: bool) -> Any:
    """The weights after each (gradient, loss, importance)."""
    scale, floor, velocity, path = _Scale(adaptive), _Floor(), 0.0, []
    mean_slope = past = recent = share = 0.0
    for gradient, loss, h in batches:
        if math.isfinite(loss) and h > 0 and np.isfinite(gradient).all():
            direction = scale.direction(h * gradient)
            slope, span = gradient @ direction / h, min(scale.count, 500)
            excess = floor.excess(loss, slope, scale.count)
            q = h * slope / (2 * excess if adaptive or kind == "squared" else -math.expm1(-excess)) if slope else 0.0
            if adaptive and past:
                q = max(q, mean_slope / (share * 2 * past))
            if adaptive:
                q /= 1 - momentum**scale.count
            velocity = momentum * velocity + (1 - momentum) * (math.expm1(-rate * q) / q * direction if q else 0.0)
            w = w + velocity

            mean_slope += (h * h * slope - mean_slope) / span
            past += (h * excess - past) / span
            recent += (h * excess - recent) / 50
            allowed = min(0.4, max(0.1, 2 - 3 * recent / past)) if past else 0.4
            share = allowed if allowed < share else share + (allowed - share) / span
        path.append(w)
    return np.array(path)


def td_path(w: Any, transitions: Iterable[Any], alpha: float, adaptive: bool) -> Any:
    """The weights after each (gradient, error, decay)."""
    scale, trace, usual_q, path = _Scale(adaptive), np.zeros_like(w), 0.0, []
    for gradient, error, decay in transitions:
        if math.isfinite(error) and np.isfinite(gradient).all():
            direction = scale.direction(gradient)
            q = gradient @ direction
            usual_q += (q - usual_q) / min(scale.count, 10)
            size = -math.expm1(-alpha / usual_q * q) / q if q else 0.0
            trace = decay * trace
            trace = trace + size * (1 - trace @ gradient) * direction
            w = w + error * trace
        path.append(w)
    return np.array(path)
