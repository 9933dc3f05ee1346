"""Sliding and plain steps for losses other than squared error (Karampatziakis and Langford 2011)."""

import numbers
from dataclasses import dataclass
from typing import Any

from fta._arrays import Array, Namespace, Sparse
from fta._updates.direction import Direction, along
from fta._updates.rule_base import StepRule, rescale, stop_short
from fta.step_rules import plain, sliding
from fta_plumbing.arguments import NUMBERS

_NEWTON_STEPS = 5  # The first guess is within 0.6, and each step squares the error.


@dataclass(frozen=True, repr=False)
class _Quantile:
    tau: float

    def __repr__(self) -> str:
        return f"quantile({self.tau!r})"


Loss = str | _Quantile


def quantile(tau: float) -> _Quantile:
    """The pinball loss, for `loss=`: the prediction tends to the `tau` quantile of the target.

    Examples
    --------
    >>> import fta
    >>> fta.sgd_update([0.0], [1.0], 10.0, alpha=1.0, loss=fta.quantile(0.9))
    array([0.9])
    """
    if isinstance(tau, bool) or not isinstance(tau, numbers.Real) or not 0 <= float(tau) <= 1:
        raise ValueError(f"tau must be a number from 0 to 1, but got tau={tau!r}.")
    return _Quantile(float(tau))


def check_loss(loss: Loss, rule: StepRule, y: Any) -> None:
    if not isinstance(loss, _Quantile) and loss not in ("logistic", "hinge"):
        raise ValueError(f"loss must be 'squared', 'logistic', 'hinge' or fta.quantile(tau), but got loss={loss!r}.")
    if not isinstance(rule, type(sliding) | type(plain)):
        raise ValueError(f"loss={loss!r} takes the sliding or the plain rule, but got rule={rule!r}.")
    if isinstance(loss, str) and isinstance(y, NUMBERS) and y not in (-1, 1):
        raise ValueError(f"loss={loss!r} needs y to be -1 or 1, but got y={y!r}.")


def _logistic_parts(xp: Namespace, margin: Array) -> tuple[Array, Array]:
    """exp(margin) as exp(below) / damping, neither of which overflows."""
    zero, positive = xp.like(0.0, margin), margin > 0
    return xp.where(positive, zero, margin), xp.exp(-xp.where(positive, margin, zero))


def _logistic_size(xp: Namespace, a: Array, q: Array, scale: Array, margin: Array) -> Array:
    """u / q, where the margin's gain u solves u + exp(margin) * (exp(u) - 1) = a * scale**2 * q."""
    below, damping = _logistic_parts(xp, margin)
    zero, one = xp.like(0.0, q), xp.like(1.0, q)
    scaled = rescale(xp, a, scale)
    huge = scaled * q > (2.0**1000 if xp.is_double(q) else 2.0**100)
    budget = xp.where(huge, zero, scaled) * q

    def resistance(gain: Array) -> Array:
        return damping + xp.exp(below + gain) * sliding.size(xp, one, gain)

    # Both guesses are upper bounds on a convex problem, so Newton's steps fall straight to the root.
    tangent = budget * damping / (damping + xp.exp(below))
    gain = xp.minimum(tangent, xp.log(xp.maximum((budget + margin) * damping + xp.exp(below), one)) - below)
    for _ in range(_NEWTON_STEPS):
        gain = gain - (gain * resistance(gain) - budget * damping) / (damping + xp.exp(below + gain))

    # Beside a huge budget the linear term is lost, and u = log(1 + budget / exp(margin)).
    excess = xp.log(xp.where(huge, a, one)) + xp.log(xp.where(huge, q, one)) + 2 * xp.log(scale) - margin
    gain = xp.where(huge, xp.maximum(excess, zero) + xp.log1p(xp.exp(-xp.abs(excess))), gain)
    far = huge | (gain > 1)
    return xp.where(far, gain, scaled * damping) / xp.where(far, q, resistance(xp.where(far, zero, gain)))


def loss_change(
    xp: Namespace, loss: Loss, rule: StepRule, a: Array, prediction: Array, y: Array, direction: Direction
) -> Array | Sparse:
    """The change in the weights for the logistic, hinge or quantile loss."""
    zero, one = xp.like(0.0, prediction), xp.like(1.0, prediction)
    scale = one if direction.scale is None else direction.scale
    if isinstance(loss, _Quantile):
        above = y > prediction
        sign, gap = xp.where(above, one, -one), xp.abs(y - prediction)
        slope = xp.where(above, one * loss.tau, one * (1 - loss.tau))
    else:
        sign, gap, slope = y, xp.maximum(1 - y * prediction, zero), one

    if isinstance(rule, type(plain)):
        if loss == "logistic":
            below, damping = _logistic_parts(xp, y * prediction)
            slope = damping / (damping + xp.exp(below))
        else:
            slope = xp.where(gap > 0, slope, gap)  # 0 at and past the kink, and NaN stays NaN.
        size, sign = a * slope, sign * scale
    elif loss == "logistic":
        size, sign = _logistic_size(xp, a, direction.q, scale, y * prediction), sign / scale
    else:
        size, sign = stop_short(xp, rescale(xp, a * slope, scale), direction.q, gap), sign / scale
    return along(xp, direction, xp.where((a == 0) & ~xp.isfinite(size), zero, size), sign)
