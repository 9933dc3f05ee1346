"""The sliding step for any network and loss.

L is the batch's loss, g its gradient, h its importance, and P is Adam's scale, or 1 without adaptation.

    E = L - floor;    slope = g · (P ⊙ g);    q = slope / 2E
    usual = mean(h² slope) / (share * mean(2 h E)), from earlier batches alone
    step = -h * rule(lr, max(usual, h q) / warmth) * P ⊙ g,    or without adaptation -rule(lr * h, q) * g

A step of size s removes about s * q of the error. If each batch were sized by its own q, all would remove the same
share, whatever their weight, and the steps would not average to the gradient. So the rate comes from earlier batches,
and a batch's own q counts only if it would overshoot.

Momentum is an average of these steps. It would go on with the first ones, which rest on few batches, after later
batches had shown them to be too long. So warmth is 1 - momentum ** t.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from fta._arrays import Array, Namespace, traceable
from fta._optimizer.groups import Group, Move
from fta._optimizer.numbers import one_number, ratio, running_mean, step_size
from fta._plumbing.arguments import NUMBERS, check_choice, check_range
from fta._rules import StepRule, check_rule
from fta.step_rules import sliding

_RECENT, _PAST = 50.0, 500.0  # The steps that the running means span.
_LEAST_SHARE, _MOST_SHARE = 0.1, 0.4
_SAFE_RATE = 1e-3  # Adam's default.


class History(NamedTuple):
    """Numbers for the whole network. All start at 0, and their dtype is the one that steps are sized in."""

    dropped: Array
    """The steps that changed nothing because of NaN or inf."""
    count: Array
    slope: Array
    """The mean of h² slope."""
    past: Array
    """The mean of h E."""
    recent: Array
    """The same over fewer steps."""
    share: Array
    floor: Array
    loss: Array
    """The recent mean of L."""
    spread: Array
    """The recent mean of L's distance from that."""


def check_settings(rate_name: str, rate: Any, kind: str, momentum: Any, rule: StepRule, weight_decay: Any) -> None:
    check_range(rate_name, rate)
    check_range("weight_decay", weight_decay)
    check_choice("kind", kind, ("squared", "log"))
    if isinstance(momentum, NUMBERS) and not 0 <= momentum < 1:
        raise ValueError(f"momentum must be at least 0 and less than 1, but got momentum={momentum}.")
    check_rule(rule)


def _floor(xp: Namespace, history: History, loss: Array, slope: Array) -> tuple[Array, Array, Array]:
    """The loss that steps aim for, and the loss's new mean and spread.

    The floor is 0 until a loss shows that to be wrong. It then stays a margin below such losses. It drops at once, and
    rises slowly so that one wild batch is forgotten. A loss that never varies, as a policy gradient's may not, has no
    spread, so the margin is at least what a safe step would gain.
    """
    count = history.count + 1
    mean = running_mean(xp, history.loss, loss, count, _RECENT)
    spread = running_mean(xp, history.spread, xp.abs(loss - history.loss), count, _RECENT)
    if xp.known_to_hold(loss > 0):
        return history.floor, mean, spread
    low = loss - xp.maximum(xp.where(loss < 0, spread, xp.zeros_like(loss)), _SAFE_RATE * slope)
    floor = xp.minimum(low, running_mean(xp, history.floor, low, count, _PAST))
    return xp.where(loss <= 0, floor, history.floor), mean, spread


def _means(xp: Namespace, history: History, slope: Array, excess: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The history's count, slope, past, recent and share, once this batch is among the earlier ones.

    No step can remove noise, and aiming to only adds more. So a usual step aims for a large share of the error only
    while the recent loss is below about half of the past one. The share too drops at once and rises slowly: were it to
    follow each burst of errors, the rate would depend on where those had left the weights, and that is a bias.
    """
    count = history.count + 1
    past = running_mean(xp, history.past, excess, count, _PAST)
    recent = history.recent + (excess - history.recent) / _RECENT  # From 0: no noise is assumed at first.
    share = xp.clip(2 - 3 * ratio(xp, recent, past), _LEAST_SHARE, _MOST_SHARE)
    share = xp.minimum(share, running_mean(xp, history.share, share, count, _PAST))
    return count, running_mean(xp, history.slope, slope, count, _PAST), past, recent, share


def _relative_rates(xp: Namespace, groups: Sequence[Group], like: Array) -> tuple[Array, list[Array]]:
    """The largest rate, and each group's as a part of it. The means then stay valid under a schedule."""
    rates, one = [xp.like(group.rate, like) for group in groups], xp.like(1.0, like)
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
    total: Callable[[list[Array]], Array] | None = None,
) -> History:
    """Move the groups by one batch, and return the new history.

    Nothing moves if the loss or a gradient is not finite, or if the importance is not positive. For a network that is
    split between processes, `total` adds up the groups' slopes over all of them.
    """
    like = history.count
    check_range("importance", importance)
    loss, h = one_number(xp, "The loss", loss, like), one_number(xp, "importance", importance, like)
    zero, one = xp.like(0.0, like), xp.like(1.0, like)
    with xp.ignoring_overflow():
        lr, parts = _relative_rates(xp, groups, like)
        momenta = [xp.like(group.momentum, like) for group in groups]
        slopes = [part * group.measure(h) for part, group in zip(parts, groups, strict=True)]
        slope = total(slopes) if total else reduce(add, slopes)
        floor, mean, spread = _floor(xp, history, loss, slope)
        excess = loss - floor
        later = (*_means(xp, history, h * h * slope, h * excess), floor, mean, spread)
        taken = (h > 0) & xp.isfinite(h * h * slope + 2 * h * excess + spread)

        adaptive = any(group.squares is not None for group in groups)
        # For L = error² / 2 the gap is error². For the log loss it is the slope against the margin, 1 - exp(-L).
        gap = 2 * excess if adaptive or kind == "squared" else sliding.size(xp, xp.maximum(excess, zero), one)
        q = xp.where(taken, ratio(xp, slope, gap), zero)
        usual = ratio(xp, history.slope, 2 * history.share * history.past)
        warmth = 1 - reduce(xp.maximum, momenta) ** (history.count + 1)
        rate = step_size(xp, rule, lr, ratio(xp, xp.maximum(usual, xp.where(taken, h * q, zero)), warmth))
        size = h * rate if adaptive else step_size(xp, rule, xp.where(taken, lr * h, zero), q)

        # Where there is no slope or no error, nothing has braked the rate.
        size = xp.where(taken & (q > 0), size, zero)
        rate = xp.where(taken & ((gap > 0) | (usual > 0)), rate, zero)
        for part, momentum, group in zip(parts, momenta, groups, strict=True):
            # Adam's correction for starting at 0 is left out. With it, the first steps would be taken more than once.
            kept = xp.where(taken, momentum, one)
            decay = group.weight_decay
            shrink = None if decay is None else xp.minimum(part * rate * xp.like(decay, like), one)
            group.move(Move(taken, kept, (kept - 1) * part * size, xp.where(taken, one, zero), shrink))

    if xp.known_to_hold(taken):
        return History(history.dropped, *later)
    dropped = xp.where(taken | (h == 0), history.dropped, history.dropped + 1)
    return History(dropped, *[xp.where(taken, new, old) for new, old in zip(later, history[1:], strict=True)])
