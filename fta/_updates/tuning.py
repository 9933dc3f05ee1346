"""Rates that tune themselves: Autostep (Mahmood, Sutton, Degris and Pilarski 2012), for sliding steps and traces.

A rate should rise if a higher one would have made the present error smaller. To first order that is so when
error * x * memory is positive, where `memory` is how far the weight moves with the logarithm of its rate: a fading
sum of its recent changes. That product is divided by its own recent peak, so the data's units do not matter.
"""

from typing import NamedTuple

from fta._arrays import Array, Sparse, traceable
from fta._arrays.arguments import per_vector
from fta._updates.direction import direction_of, squared_error_change
from fta._updates.learners import Learners
from fta._updates.rule_base import StepRule
from fta._updates.traces import credit
from fta.step_rules import sliding

_FORGETTING = 0.01  # The normalizer fades this much more slowly than its weight learns.
_SATURATED = 16.0  # Once rate * x**2 is this large, a sliding step already ends on the target.
_HIGHEST_RATE = 2.0**60


class TunedRates(NamedTuple):
    """The state of `tune_rates`. Every field has the shape of the weights, and `rates` is the one to pass on.

    Examples
    --------
    >>> import fta
    >>> fta.TunedRates.start([0.0, 0.0], 0.1).rates
    array([0.1, 0.1])
    """

    rates: Array
    memory: Array
    normalizer: Array
    step_trace: Array
    memory_trace: Array

    @staticmethod
    @traceable
    def start(w: Array, rates: Array) -> "TunedRates":
        """The state before any example. `rates` broadcasts to `w`. A rate of 0 stays 0."""
        learners = Learners({"w": w, "rates": rates})
        xp = learners.xp
        first = xp.zeros_like(learners.w) + xp.with_rank(learners.per_weight("rates", rates), len(learners.shape))
        return TunedRates(first, *[xp.zeros_like(first) for _ in range(4)])


@traceable
def tune_rates(
    tuned: TunedRates,
    x: Array | Sparse,
    error: Array,
    *,
    discount: Array = 0.0,
    lam: Array = 0.0,
    rho: Array = 1.0,
    importance: Array = 1.0,
    meta_rate: Array = 0.05,
    rule: StepRule = sliding,
) -> TunedRates:
    """Tune each weight's rate on one example. Then update on that example with `alpha=1.0, rates=tuned.rates`.

    Parameters
    ----------
    tuned : TunedRates
        What the last call returned, or `TunedRates.start(w, rates)`.
    x : array of shape (..., n), or Sparse
    error : number, or array of shape (...)
        `y - fta.predict(w, x)`, or `fta.td_error(...)`, before the update.
    discount, lam, rho, importance, rule
        The same as the update gets. For SGD leave the first three out.
    meta_rate : number, or array of shape (...)
        The most that the logarithm of a rate changes in one call.

    Returns
    -------
    TunedRates

    Examples
    --------
    >>> import fta
    >>> w = [0.0, 0.0]
    >>> tuned = fta.TunedRates.start(w, 0.01)
    >>> for x, y in [([1.0, 0.0], 5.0), ([0.0, 1.0], 1.0), ([1.0, 0.0], 5.0), ([0.0, 1.0], -1.0)] * 20:
    ...     tuned = fta.tune_rates(tuned, x, y - fta.predict(w, x))
    ...     w = fta.sgd_update(w, x, y, alpha=1.0, rates=tuned.rates)
    >>> (tuned.rates > 0.01).tolist()  # The second feature sees only noise.
    [True, False]
    """
    if not isinstance(tuned, TunedRates):
        raise TypeError(f"tuned must come from fta.TunedRates.start(w, rates), but got {type(tuned).__name__}.")
    state = {f"tuned.{name}": field for name, field in zip(TunedRates._fields, tuned, strict=True)}
    learners = Learners(
        state
        | {"x": x, "error": error, "discount": discount, "lam": lam, "rho": rho}
        | {"importance": importance, "meta_rate": meta_rate}
    )
    xp = learners.xp
    with xp.ignoring_overflow():
        rates, memory, normalizer, step_trace, memory_trace = [learners.carried(*field) for field in state.items()]
        x = xp.with_rank(learners.dense(learners.features("x", x)), len(learners.shape))
        error, discount = learners.number("error", error), learners.number("discount", discount)
        decay = learners.bounded("lam", lam, 1) * learners.bounded("rho", rho)
        a = learners.weighted_alpha(rho, importance)
        zero, one = xp.like(0.0, rates), xp.like(1.0, rates)

        memory_trace = per_vector(xp, decay, memory_trace) + per_vector(xp, a, x * memory)
        gradient = per_vector(xp, error, memory_trace)
        size, reach = xp.abs(gradient), rates * x * x
        fading = xp.minimum(per_vector(xp, _FORGETTING * a, reach), one)
        normalizer = xp.maximum(size, normalizer + fading * (size - normalizer))
        growth = gradient / xp.where(normalizer > 0, normalizer, one)
        growth = xp.where(reach > _SATURATED, xp.minimum(growth, zero), growth)
        rates = rates * xp.exp(per_vector(xp, learners.bounded("meta_rate", meta_rate), growth))
        rates = xp.minimum(rates, xp.like(_HIGHEST_RATE, rates))

        step = squared_error_change(xp, rule, a, one, direction_of(xp, x, rates))
        step_trace = credit(xp, step_trace, step, xp.dot(step_trace, x), past=decay, present=one)
        memory = memory * (1 - step * x) + per_vector(xp, error, step_trace)
        traces = [per_vector(xp, discount, trace) for trace in (step_trace, memory_trace)]
        return TunedRates(rates, memory, normalizer, *traces)
