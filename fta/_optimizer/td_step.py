"""Sliding TD(λ) for a network, one transition at a time.

It is the backward view of linear TD(λ), with the prediction's gradient g as the features and RMSProp's scale P as the
rates. The term for the change in the last prediction is left out, since that holds for linear models alone.

    q = g · (P ⊙ g);    size = rule(alpha / mean(q), q)
    trace ← decay * trace + size * (1 - decay * trace · g) * P ⊙ g;    step = error * trace

Dividing by the running mean of q makes alpha the share of the error that a typical step removes. The size does not
depend on the error, so the steps average to the right target.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fta._arrays import Array, Namespace, traceable
from fta._optimizer.groups import Group, Move
from fta._optimizer.numbers import one_number, ratio, running_mean, step_size
from fta._plumbing.arguments import check_range
from fta._rules import StepRule

_Q_SPAN = 10.0
_OWN_TRACES = (
    "Each environment needs its own trace, so do not pass their mean. Make one optimizer for each environment, all on "
    "the same parameters (in Optax, one state for each), and step them in turn."
)


class TDHistory(NamedTuple):
    """The steps dropped and taken, and the running mean of q. All start at 0, in the dtype that steps are sized in."""

    dropped: Array
    count: Array
    q: Array


@traceable
def network_td_step(
    xp: Namespace, groups: Sequence[Group], history: TDHistory, error: Any, decay: Any, rule: StepRule
) -> TDHistory:
    """Move the groups by one transition, and return the new history. A group's `rate` is its alpha.

    Nothing moves if the error or a gradient is not finite, or if the decay is not from 0 to 1.
    """
    like = history.count
    check_range("decay", decay, 0, 1)
    error, decay = one_number(xp, "error", error, like, _OWN_TRACES), one_number(xp, "decay", decay, like, _OWN_TRACES)
    zero, one = xp.like(0.0, like), xp.like(1.0, like)
    with xp.ignoring_overflow():
        slopes, alphas = [group.measure(one) for group in groups], [xp.like(group.rate, like) for group in groups]
        overlap = sum((group.overlap(like) for group in groups), zero)
        usual = running_mean(xp, history.q, sum(slopes, zero), history.count + 1, _Q_SPAN)
        taken = xp.isfinite(error) & xp.isfinite(usual + overlap) & (decay >= 0) & (decay <= 1)

        # The alphas go into the direction, since each group has its own.
        q = sum((alpha * slope for alpha, slope in zip(alphas, slopes, strict=True)), zero)
        sloped = taken & (q > 0)
        size = step_size(xp, rule, xp.where(sloped, ratio(xp, one, usual), one), xp.where(sloped, q, one))
        push = xp.where(sloped, size * (1 - decay * overlap), zero)
        for alpha, group in zip(alphas, groups, strict=True):
            group.move(Move(taken, xp.where(taken, decay, one), alpha * push, xp.where(taken, error, zero)))

    kept = TDHistory(history.dropped + 1, history.count, history.q)
    later = TDHistory(history.dropped, history.count + 1, usual)
    return TDHistory(*[xp.where(taken, new, old) for new, old in zip(later, kept, strict=True)])
