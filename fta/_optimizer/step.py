"""The sliding step for any network and loss: Adam's preconditioner P, with a learning rate that the loss brakes.

L is the batch's loss and g its gradient, each times the batch's importance.

    E = L - lower bound;    slope = g · (P ⊙ g);    q = slope / 2E
    mean_q = mean(slope) / mean(2E), over earlier batches
    rate = max(rule(lr, max(10 mean_q, q) / c), rule(min(lr, 0.003), (1 - β) max(mean_q, q) / c)),    c = 1 - β ** t
    mu ← β mu - (1 - β) rate P ⊙ g;    weights ← weights + mu

A step at rate r removes about r q of the error. The rate rests on earlier batches, since steps that were each sized by
their own q would not average to the gradient. Its first term aims for a tenth of the error, since the rest may be
noise. But it may also be a moving target, so the second term is the default rate, braked only where the batch's part
of the step would overshoot. β is the momentum, and c shortens the first steps, which rest on few batches.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from fta._arrays import Array, Namespace, traceable
from fta._optimizer.groups import Group, Update
from fta._optimizer.numbers import history_if, one_number, ratio, running_mean, step_size
from fta._plumbing.arguments import NUMBERS, check_choice, check_range
from fta._rules import StepRule, at_most_largest, check_rule
from fta.step_rules import sliding

DEFAULT_RATE = 0.003
_SHORT_WINDOW, _LONG_WINDOW = 50.0, 500.0  # In steps.
_SIGNAL_FRACTION = 0.1
_HIGH_RATE, _HIGH_VARIATION = 0.005, 0.5
_ADAMS_RATE = 0.001


class History(NamedTuple):
    """Statistics of the whole network, stored as one vector in this order. All start at 0."""

    dropped: Array
    """The steps that changed nothing because of NaN or inf."""
    count: Array
    mean_slope: Array
    mean_excess: Array
    """The mean of E."""
    negative_lr: Array
    """Minus the last step's lr. The positive numbers that earlier releases stored here and in the next are ignored."""
    negative_rate: Array
    lower_bound: Array
    mean_loss: Array
    loss_deviation: Array
    """The mean absolute deviation of L."""


def check_settings(
    rate_name: str, rate: Any, kind: str, momentum: Any, rule: StepRule, weight_decay: Any, eps: Any
) -> None:
    check_range(rate_name, rate)
    check_range("weight_decay", weight_decay)
    check_choice("kind", kind, ("squared", "log"))
    if isinstance(momentum, NUMBERS) and not 0 <= momentum < 1:
        raise ValueError(f"momentum must be at least 0 and less than 1, but got momentum={momentum}.")
    if isinstance(eps, NUMBERS) and not eps > 0:
        raise ValueError(f"The epsilon must be above 0, or a gradient of 0 would give NaN, but got {eps}.")
    check_rule(rule)


def _with_batch(xp: Namespace, history: History, loss: Array, slope: Array) -> History:
    """The history with this batch in its running means.

    The loss's lower bound is 0 until a loss shows that to be wrong, and then stays a margin below such losses. It drops
    at once, and rises slowly so that an outlier is forgotten. A policy gradient's loss may never vary, so the margin is
    at least what one step at Adam's default rate would gain.
    """
    count, bound = history.count + 1, history.lower_bound
    deviation = running_mean(xp, history.loss_deviation, xp.abs(loss - history.mean_loss), count, _SHORT_WINDOW)
    if not xp.known_to_hold(loss > 0):
        low = loss - xp.maximum(xp.where(loss < 0, deviation, xp.zeros_like(loss)), _ADAMS_RATE * slope)
        bound = xp.where(loss <= 0, xp.minimum(low, running_mean(xp, bound, low, count, _LONG_WINDOW)), bound)
    return history._replace(
        count=count,
        mean_slope=running_mean(xp, history.mean_slope, slope, count, _LONG_WINDOW),
        mean_excess=running_mean(xp, history.mean_excess, loss - bound, count, _LONG_WINDOW),
        lower_bound=bound,
        mean_loss=running_mean(xp, history.mean_loss, loss, count, _SHORT_WINDOW),
        loss_deviation=deviation,
    )


def _braked_rate(xp: Namespace, rule: StepRule, history: History, lr: Array, q: Array, momentum: Array) -> Array:
    mean_q = ratio(xp, history.mean_slope, 2 * history.mean_excess)
    bias_correction = 1 - momentum ** (history.count + 1)
    overshooting_q = ratio(xp, (1 - momentum) * xp.maximum(mean_q, q), bias_correction)
    least = step_size(xp, rule, xp.minimum(lr, xp.like(DEFAULT_RATE, lr)), overshooting_q)
    if xp.known_to_hold(lr <= DEFAULT_RATE):
        return least
    rate = step_size(xp, rule, lr, ratio(xp, xp.maximum(mean_q / _SIGNAL_FRACTION, q), bias_correction))

    # A loss that varies widely comes from small or drifting batches, whose noise even `least` would chase.
    varies = history.loss_deviation > _HIGH_VARIATION * (history.mean_loss - history.lower_bound)
    return xp.where(varies & (lr >= _HIGH_RATE), rate, xp.maximum(rate, least))


def _exact_size(xp: Namespace, rule: StepRule, kind: str, a: Array, slope: Array, excess: Array) -> Array:
    """The thesis's step size, for a = lr * importance. The slope and the excess do not have the importance in them."""
    # For L = error² / 2 the gap is error². For the log loss it is the slope against the margin, 1 - exp(-L).
    gap = 2 * excess if kind == "squared" else sliding.size(xp, excess, xp.like(1.0, excess))
    return step_size(xp, rule, a, ratio(xp, slope, gap))


def _relative_rates(xp: Namespace, groups: Sequence[Group], like: Array) -> tuple[Array, list[Array]]:
    """The largest rate, and each group's as a fraction of it. The means then stay valid under a schedule."""
    rates, one = [at_most_largest(xp, xp.like(group.rate, like)) for group in groups], xp.like(1.0, like)
    if len(rates) == 1:
        return rates[0], [one]
    largest = reduce(xp.maximum, rates)
    return largest, [xp.where(rate == largest, one, ratio(xp, rate, largest)) for rate in rates]


@traceable
def network_step(
    xp: Namespace,
    groups: Sequence[Group],
    history: History,
    loss: Any,
    importance: Any,
    kind: str,
    rule: StepRule,
    max_grad_norm: float | None = None,
    total: Callable[[list[Array]], Array] = sum,
) -> History:
    """Move the groups by one batch, and return the new history.

    `total` adds up a number from each group, over all processes if the network is split between them.
    """
    like = history.count
    check_range("importance", importance)
    loss, h = one_number(xp, "The loss", loss, like), one_number(xp, "importance", importance, like)
    zero, one = xp.like(0.0, like), xp.like(1.0, like)
    with xp.ignoring_overflow():
        lr, fractions = _relative_rates(xp, groups, like)
        momenta = [xp.like(group.momentum, like) for group in groups]
        clip = one
        if max_grad_norm is not None:  # As in torch.nn.utils.clip_grad_norm_.
            norm = xp.sqrt(total([group.squared_norm(like) for group in groups]))
            clip = xp.minimum(max_grad_norm / (norm + 1e-6), one)

        # The method. The direction is made from the clipped gradient, and the slope along it from the true one.
        slope = clip * total([each * group.measure(h * clip) for each, group in zip(fractions, groups, strict=True)])
        after = _with_batch(xp, history, h * loss, h * h * slope)
        excess = h * loss - after.lower_bound
        q = ratio(xp, h * h * slope, 2 * excess)
        accepted = (h > 0) & xp.isfinite(h * h * slope + 2 * excess + after.loss_deviation)
        q, slope, excess, weight = (xp.where(accepted, each, zero) for each in (q, slope, excess, h))
        rate = _braked_rate(xp, rule, history, lr, q, reduce(xp.maximum, momenta))
        if any(group.nu is not None for group in groups):
            size = weight * rate
        else:
            size = _exact_size(xp, rule, kind, lr * weight, slope, ratio(xp, excess, weight))

        # Without a slope or an error, nothing has braked the rate, so it is not used.
        size = xp.where(q > 0, size, zero)
        rate = xp.where(accepted & ((excess > 0) | (history.mean_slope > 0)), rate, zero)
        # The momentum holds steps at earlier rates, so it is cut when the rate is, as Adam's steps are.
        cut = xp.where(lr < -history.negative_lr, ratio(xp, lr, -history.negative_lr), one)
        for fraction, momentum, group in zip(fractions, momenta, groups, strict=True):
            decay = xp.where(fraction * lr > 0, cut * momentum, zero)
            scale = (momentum - 1) * fraction * size * clip
            shrink = None if group.weight_decay is None else fraction * rate * xp.like(group.weight_decay, like)
            group.move(Update(accepted, decay, scale, one, shrink))
        after = after._replace(negative_lr=-lr, negative_rate=-ratio(xp, size, weight))

    return history_if(xp, accepted, after, history._replace(dropped=history.dropped + xp.where(h == 0, zero, one)))
