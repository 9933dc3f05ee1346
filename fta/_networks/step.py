"""The sliding step for any network and minibatch.

With the loss L, its gradient g, and the plain step d = rate * P ⊙ g, where P is 1 or Adam's scale:

    q = g · d / gap(L);    step = -rule(importance, q) * d

g · d is the fall in the loss that the plain step promises, and the gap turns that into the share of the error that it
would remove. Momentum is an average of these steps: sliding a step that already has momentum does not work.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fta._arrays import Array, Namespace, traceable
from fta._networks.groups import Group, head, one_number, running_mean
from fta._networks.lists import Lists
from fta._plumbing.arguments import NUMBERS, check_choice, check_range
from fta._rules import StepRule, check_rule
from fta.step_rules import sliding

_Q_SPAN, _RECENT_SPAN, _PAST_SPAN = 10, 50, 500
_LEAST_SHARE = 0.25


class History(NamedTuple):
    """Running means for the whole network. All start at 0, and their dtype is the one that steps are sized in."""

    count: Array
    q: Array
    recent_loss: Array
    past_loss: Array


def check_settings(rate_name: str, rate: Any, kind: str, momentum: Any, rule: StepRule) -> None:
    check_range(rate_name, rate)
    check_choice("kind", kind, ("squared", "log"))
    if isinstance(momentum, NUMBERS) and not 0 <= momentum < 1:
        raise ValueError(f"momentum must be at least 0 and less than 1, but got momentum={momentum}.")
    check_rule(rule)


def _gap(xp: Namespace, kind: str, loss: Array) -> Array:
    """For L = error² / 2 it is error². For the log loss it is the slope against the margin, 1 - exp(-L)."""
    return 2 * loss if kind == "squared" else sliding.size(xp, loss, xp.like(1.0, loss))


def _allow_for_noise(xp: Namespace, history: History, q: Array, loss: Array) -> tuple[Array, History]:
    """A larger q, for targets whose noise no step can remove.

    The gap assumes that the loss can reach 0. Aiming there when it cannot, a large rate keeps the loss at twice its
    floor or more. So the share of the loss that is left to remove is taken to be twice its recent fall. And a batch
    whose gradients happen to cancel has a small q, which would allow a long step, so q is at least its usual value.
    """
    count, one = history.count + 1, xp.like(1.0, q)
    usual = running_mean(xp, history.q, q, count, _Q_SPAN)
    past = running_mean(xp, history.past_loss, loss, count, _PAST_SPAN)
    recent = history.recent_loss + (loss - history.recent_loss) / _RECENT_SPAN  # From 0: no floor is assumed at first.
    share = xp.clip(2 - 2 * recent / xp.where(past > 0, past, one), _LEAST_SHARE, 1.0)
    return xp.maximum(q, usual) / share, History(count, usual, recent, past)


@traceable
def network_step(
    lists: Lists, groups: Sequence[Group], history: History, loss: Any, importance: Any, kind: str, rule: StepRule
) -> tuple[list[Group], History, Array]:
    """The groups and the history after one batch, and a factor: each weight moves by that times its `memory`.

    The factor is 1. It is 0, and nothing has changed, if the loss is negative, if the loss or a gradient is not finite,
    or if the importance is not positive.
    """
    xp, like = lists.xp, history.count
    check_range("importance", importance)
    loss, importance = one_number(xp, "The loss", loss, like), one_number(xp, "importance", importance, like)
    zero, one = xp.like(0.0, like), xp.like(1.0, like)
    with xp.ignoring_overflow():
        headings, taken = head(lists, groups, (loss >= 0) & xp.isfinite(loss) & (importance > 0), like)
        rates = [xp.like(group.rate, like) for group in groups]
        promised = sum((rate * heading.slope for rate, heading in zip(rates, headings, strict=True)), zero)
        gap = _gap(xp, kind, loss)
        q = promised / xp.where(gap > 0, gap, one)
        downhill = taken & (gap > 0) & (q > 0) & xp.isfinite(q)
        q = xp.where(downhill, q, zero)
        if any(group.squares is not None for group in groups):
            q, later = _allow_for_noise(xp, history, q, loss)
            history = History(*(xp.where(taken, new, old) for new, old in zip(later, history, strict=True)))
        size = xp.where(downhill, xp.like(rule(importance, xp.where(downhill, q, one)), like), zero)

        after = []
        for rate, (group, direction, factor, _) in zip(rates, headings, strict=True):
            # Adam's correction for starting at 0 is left out. With it, the first steps would be taken more than once.
            kept = xp.where(taken, xp.like(group.momentum, like), one)
            weight = xp.where(downhill, (kept - 1) * size * rate, zero) * factor
            memory = lists.add_scaled_into(lists.scale_into(group.memory, kept), weight, direction)
            after.append(group._replace(memory=memory))
    return after, history, xp.cast(taken, like.dtype)
