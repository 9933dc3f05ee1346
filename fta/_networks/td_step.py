"""Sliding TD(λ) for a network, one transition at a time.

It is the backward view of traces.py, with the prediction's gradient g as the features and RMSProp's scale P as the
rates. The term for the change in the last prediction is left out, since that holds for linear models alone. Alpha is
divided by the running mean of q = g · (P ⊙ g), which makes it the share of the error that a typical step removes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fta._arrays import Array, traceable
from fta._linear.traces import credit
from fta._networks.groups import Group, head, one_number, running_mean
from fta._networks.lists import Lists
from fta._plumbing.arguments import check_range
from fta._rules import StepRule

_Q_SPAN = 10
_LARGEST_ERROR = 1.0


class TDHistory(NamedTuple):
    """The steps taken, and the running mean of q. Both start at 0, in the dtype that steps are sized in."""

    count: Array
    q: Array


@traceable
def network_td_step(
    lists: Lists, groups: Sequence[Group], history: TDHistory, error: Any, decay: Any, rule: StepRule
) -> tuple[list[Group], TDHistory, Array]:
    """The groups and the history after one transition, and a factor: each weight moves by that times its `memory`.

    A group's `rate` is its alpha. The factor is the clipped error. It is 0, and nothing has changed, if the error or a
    gradient is not finite, or if the decay is not from 0 to 1.
    """
    xp, like = lists.xp, history.count
    check_range("decay", decay, 0, 1)
    error, decay = one_number(xp, "error", error, like), one_number(xp, "decay", decay, like)
    zero, one = xp.like(0.0, like), xp.like(1.0, like)
    with xp.ignoring_overflow():
        headings, taken = head(lists, groups, xp.isfinite(error) & (decay >= 0) & (decay <= 1), like)
        alphas, count = [xp.like(group.rate, like) for group in groups], history.count + 1
        usual = running_mean(xp, history.q, sum((heading.slope for heading in headings), zero), count, _Q_SPAN)
        history = TDHistory(xp.where(taken, count, history.count), xp.where(taken, usual, history.q))

        # The alphas go into the direction, since each group has its own.
        q = sum((alpha * heading.slope for alpha, heading in zip(alphas, headings, strict=True)), zero)
        sloped = taken & (q > 0) & ~xp.is_zero(usual)
        size = xp.like(rule(1 / xp.where(sloped, usual, one), xp.where(sloped, q, one)), like)
        size, decay = xp.where(sloped, size, zero), xp.where(taken, decay, one)
        overlap = sum((xp.sum(lists.dots(group.memory, group.gradients, like)) for group in groups), zero)
        overlap = xp.where(taken, overlap, zero)

        after = []
        for alpha, (group, direction, factor, _) in zip(alphas, headings, strict=True):
            steps = lists.scale_into(direction, size * alpha * factor)
            traces = [
                xp.like(credit(xp, xp.like(trace, like), xp.like(step, like), overlap, past=decay, present=one), trace)
                for trace, step in zip(group.memory, steps, strict=True)
            ]
            after.append(group._replace(memory=traces))
    return after, history, xp.where(taken, xp.clip(error, -_LARGEST_ERROR, _LARGEST_ERROR), zero)
