"""Sliding TD(λ) for a network, one transition at a time.

It is the backward view of linear TD(λ), with the prediction's gradient g as the features and RMSProp's preconditioner P
as the rates. The term for the change in the last prediction is left out, since that holds for linear models alone.

    q = g · (P ⊙ g);    size = min(rule(alpha / mean(q), q), 1)
    trace ← decay * trace + size * (1 - decay * trace · g) * P ⊙ g;    step = error * trace

Dividing by the running mean of q makes alpha the fraction of the error that a typical step removes. Where the output is
flat, that would take a huge step, so the size is at most 1, or 1 / |g| without P: a weight moves by about the error at
most. The size does not depend on the error, so the steps average to the right target.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fta._arrays import Array, Namespace, traceable
from fta._optimizer.groups import Group, Update
from fta._optimizer.numbers import history_if, one_number, ratio, running_mean, step_size
from fta._plumbing.arguments import check_range
from fta._rules import StepRule

_WINDOW = 10.0
_OWN_TRACES = (
    "Each environment needs its own trace, so do not pass their mean. Make one optimizer for each environment, all on "
    "the same parameters (in Optax, one state for each), and step them in turn."
)


class TDHistory(NamedTuple):
    """The steps dropped and taken, and the running mean of q. All start at 0, in the dtype that steps are sized in."""

    dropped: Array
    count: Array
    mean_q: Array


@traceable
def network_td_step(
    xp: Namespace, groups: Sequence[Group], history: TDHistory, error: Any, decay: Any, rule: StepRule
) -> TDHistory:
    """Move the groups by one transition, and return the new history. A group's `rate` is its alpha."""
    like = history.count
    check_range("decay", decay)
    error, decay = one_number(xp, "error", error, like, _OWN_TRACES), one_number(xp, "decay", decay, like, _OWN_TRACES)
    zero, one = xp.like(0.0, like), xp.like(1.0, like)
    with xp.ignoring_overflow():
        slopes, alphas = [group.measure(one) for group in groups], [xp.like(group.rate, like) for group in groups]
        overlap = decay * sum((group.overlap(like) for group in groups), zero)
        mean_q = running_mean(xp, history.mean_q, sum(slopes, zero), history.count + 1, _WINDOW)
        accepted = xp.isfinite(error) & xp.isfinite(mean_q + overlap) & (decay >= 0)

        # The alphas go into the direction, since each group has its own.
        q = sum((alpha * slope for alpha, slope in zip(alphas, slopes, strict=True)), zero)
        has_slope = accepted & (q > 0)
        size = step_size(xp, rule, xp.where(has_slope, ratio(xp, one, mean_q), one), xp.where(has_slope, q, one))
        for alpha, slope, group in zip(alphas, slopes, groups, strict=True):
            largest = ratio(xp, one, xp.sqrt(slope)) if group.nu is None else one
            scale = xp.where(has_slope, xp.minimum(alpha * size, largest) * (1 - overlap), zero)
            group.move(Update(accepted, decay, scale, xp.where(alpha > 0, error, zero)))

    after = TDHistory(history.dropped, history.count + 1, mean_q)
    return history_if(xp, accepted, after, history._replace(dropped=history.dropped + 1))
