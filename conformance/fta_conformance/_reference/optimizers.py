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


def sliding_path(w: Any, batches: Iterable[Any], rate: float, kind: str, momentum: float, adaptive: bool) -> Any:
    """The weights after each (gradient, loss, importance)."""
    scale, velocity, path = _Scale(adaptive), 0.0, []
    usual_q = recent_loss = past_loss = 0.0
    for gradient, loss, importance in batches:
        if 0 <= loss < math.inf and importance > 0 and np.isfinite(gradient).all():
            plain = rate * scale.direction(gradient)
            q = own_q = gradient @ plain / (2 * loss if kind == "squared" else -math.expm1(-loss)) if loss else 0.0
            if adaptive:
                usual_q += (q - usual_q) / min(scale.count, 10)
                recent_loss += (loss - recent_loss) / 50
                past_loss += (loss - past_loss) / min(scale.count, 500)
                share = min(1, max(0.25, 2 * (1 - recent_loss / past_loss))) if past_loss else 1
                q = max(q, usual_q) / share
            step = math.expm1(-importance * q) / q * plain if own_q else 0.0
            velocity = momentum * velocity + (1 - momentum) * step
            w = w + velocity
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
            w = w + min(1, max(-1, error)) * trace
        path.append(w)
    return np.array(path)
