"""Sliding and plain steps for losses other than squared error (Karampatziakis and Langford 2011).

A sliding step follows the loss's gradient on one example for a time a. The weights only ever move along the direction,
so all that has to be found is how far: a move of size s changes the prediction by s * q.

The hinge and quantile losses have a constant slope up to their kink, so the step is a plain one that stops there. The
logistic loss has no such form, and `_logistic_size` solves for it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta._arrays import Array, Namespace, Sparse
from fta._linear.direction import Direction, along
from fta._linear.learners import Learners
from fta._plumbing.arguments import NUMBERS, read_number
from fta._rules import StepRule, a_for_scaled_direction, finite_beside_zero, stop_at_gap
from fta.step_rules import plain, sliding

NEWTON_STEPS = 5  # The first guess is within 0.6, and each step squares the error.


@dataclass(frozen=True, repr=False)
class _Quantile:
    tau: float

    def __repr__(self) -> str:
        return f"quantile({self.tau!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return quantile, (self.tau,)


Loss = str | _Quantile


def quantile(tau: float) -> _Quantile:
    """The pinball loss, for `loss=`: the prediction tends to the `tau` quantile of the target.

    Examples
    --------
    >>> import fta
    >>> fta.sgd_update([0.0], [1.0], 10.0, alpha=1.0, loss=fta.quantile(0.9))
    array([0.9])
    """
    return _Quantile(read_number("tau", tau, 0, 1))


def check_loss(loss: Loss, rule: StepRule) -> None:
    if not isinstance(loss, _Quantile) and loss not in ("logistic", "hinge"):
        raise ValueError(f"loss must be 'squared', 'logistic', 'hinge' or fta.quantile(tau), but got loss={loss!r}.")
    if not isinstance(rule, type(sliding) | type(plain)):
        raise ValueError(f"loss={loss!r} takes the sliding or the plain rule, but got rule={rule!r}.")


def signed_labels(learners: Learners, loss: Loss, y: Any) -> Array:
    """Class labels as -1 and 1."""
    xp, labels = learners.xp, learners.number("y", y)
    if isinstance(y, NUMBERS) or xp.values_are_readable:
        for label in [y] if isinstance(y, NUMBERS) else np.unique(labels):
            if label not in (-1, 0, 1):
                raise ValueError(f"loss={loss!r} needs the labels -1 and 1, or 0 and 1, but got y={label}.")
    return xp.where(labels == 0, xp.like(-1.0, labels), labels)


def _class_weights(xp: Namespace, margin: Array) -> tuple[Array, Array]:
    """The odds of the right class, exp(margin), as exp(log_right) / wrong. The larger of the two is 1."""
    zero, positive = xp.like(0.0, margin), margin > 0
    return xp.where(positive, zero, margin), xp.exp(-xp.where(positive, margin, zero))


def _logistic_size(xp: Namespace, a: Array, q: Array, scale: Array, margin: Array) -> Array:
    """The size of the sliding step for the loss log(1 + exp(-margin)), where margin = y * prediction.

    While the weights slide, the margin rises at the speed q / (1 + exp(margin)). Integrating that over the time a, its
    gain satisfies

        gain + exp(margin) * (exp(gain) - 1) = a * q

    and the size is gain / q. The closed form, Wright's omega function, loses small steps in rounding, so Newton's
    method solves it. Both sides are first multiplied by `wrong`, which keeps exp(margin) from overflowing:

        gain * mean_derivative(gain) = a * q * wrong
    """
    log_right, wrong = _class_weights(xp, margin)
    zero, one = xp.like(0.0, q), xp.like(1.0, q)
    scaled_a = a_for_scaled_direction(xp, a, scale)
    huge = scaled_a * q > (2.0**1000 if xp.is_double(q) else 2.0**100)
    aq = xp.where(huge, zero, scaled_a) * q

    def derivative(gain: Array) -> Array:
        """The left side's derivative in `gain`."""
        return wrong + xp.exp(log_right + gain)

    def mean_derivative(gain: Array) -> Array:
        """Its mean from 0 to `gain`. The sliding rule gives (1 - exp(-gain)) / gain without cancelling."""
        return wrong + xp.exp(log_right + gain) * sliding.size(xp, one, gain)

    # One guess linearizes the left side at 0, and the other keeps only its exponential. Both are too high, and the
    # left side is convex, so Newton's steps fall straight to the root.
    linearized = aq * wrong / derivative(zero)
    by_exponential = xp.log(xp.maximum((aq + margin) * wrong + xp.exp(log_right), one)) - log_right
    gain = xp.minimum(linearized, by_exponential)
    for _ in range(NEWTON_STEPS):
        gain = gain - (gain * mean_derivative(gain) - aq * wrong) / derivative(gain)

    # Beside a huge a * q the linear term is lost, and gain = log(1 + a * q / exp(margin)).
    log_ratio = xp.log(xp.where(huge, a, one)) + xp.log(xp.where(huge, q, one)) + 2 * xp.log(scale) - margin
    gain = xp.where(huge, xp.maximum(log_ratio, zero) + xp.log1p(xp.exp(-xp.abs(log_ratio))), gain)
    # For a small gain, the equation itself gives gain / q without dividing by a q that may be 0.
    far = huge | (gain > 1)
    return xp.where(far, gain, scaled_a * wrong) / xp.where(far, q, mean_derivative(xp.where(far, zero, gain)))


def loss_change(
    xp: Namespace, loss: Loss, rule: StepRule, a: Array, prediction: Array, y: Array, direction: Direction
) -> Array | Sparse:
    """The change in the weights for the logistic, hinge or quantile loss."""
    zero, one = xp.like(0.0, prediction), xp.like(1.0, prediction)
    scale = one if direction.scale is None else direction.scale
    # The prediction moves towards `sign`, at the loss's `slope`, and is `gap` away from the kink.
    if isinstance(loss, _Quantile):
        above = y > prediction
        sign, gap = xp.where(above, one, -one), xp.abs(y - prediction)
        slope = xp.where(above, one * loss.tau, one * (1 - loss.tau))
    else:
        sign, gap, slope = y, xp.maximum(1 - y * prediction, zero), one

    if isinstance(rule, type(plain)):
        if loss == "logistic":
            log_right, wrong = _class_weights(xp, y * prediction)
            slope = wrong / (wrong + xp.exp(log_right))
        else:
            slope = xp.where(gap > 0, slope, gap)  # 0 at and past the kink, and NaN stays NaN.
        size, sign = a * slope, sign * scale
    elif loss == "logistic":
        size, sign = _logistic_size(xp, a, direction.q, scale, y * prediction), sign / scale
    else:
        size, sign = stop_at_gap(xp, a_for_scaled_direction(xp, a * slope, scale), direction.q, gap), sign / scale
    return along(xp, direction, finite_beside_zero(xp, size, a), sign)
