"""Rates that tune themselves: Autostep (Mahmood, Sutton, Degris and Pilarski 2012), for sliding steps and traces.

A rate should rise if a higher one would have made the present error smaller. To first order that is so when the
meta-gradient error * x * h is positive. h, the field `memory`, is the weight's derivative in the logarithm of its rate:
a decaying sum of its recent changes. The meta-gradient is divided by its running maximum, so units do not matter.
"""

from typing import NamedTuple

from fta._arrays import Array, Sparse, traceable
from fta._arrays.arguments import per_vector
from fta._linear.direction import direction_of, squared_error_change
from fta._linear.learners import Learners
from fta._linear.reader import in_range
from fta._linear.traces import Trace, credit, trace_arguments
from fta._rules import StepRule, at_most_largest, product
from fta.step_rules import sliding

_FORGETTING = 0.01  # The normalizer's decay as a share of the effective rate: Autostep's 1 / tau.
_SATURATED = 16.0  # Once rate * x**2 is this large, a sliding step already ends on the target: the rate stops rising.


class TunedRates(NamedTuple):
    """The state of `tune_rates`. Every field has the shape of the weights, and `rates` is the one to pass on.

    It is float32 for weights in half precision, which could not hold a small rate or a small change of one.

    Examples
    --------
    >>> import fta
    >>> fta.TunedRates.start([0.0, 0.0], 0.1).rates
    array([0.1, 0.1])
    """

    rates: Array
    memory: Array
    normalizer: Array

    @staticmethod
    @traceable
    def start(w: Array, rates: Array) -> "TunedRates":
        """The state before any example. `rates` broadcasts to `w`, and about 1 / (x · x) is a good start."""
        learners = Learners({"w": w, "rates": rates})
        xp, given = learners.xp, in_range(learners.xp, "rates", rates, learners.per_weight("rates", rates))
        first = xp.zeros_like(learners.w) + xp.with_rank(given, len(learners.shape))
        return TunedRates(first, xp.zeros_like(first), xp.zeros_like(first))


@traceable
def tune_rates(
    tuned: TunedRates,
    x: Array | Sparse,
    error: Array,
    *,
    trace: Trace | None = None,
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
    trace, lam, rho, importance, rule
        The same as the update gets. The first three are for `td_lambda_update`.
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
        | {"x": x, "error": error, "lam": lam, "rho": rho, "importance": importance, "meta_rate": meta_rate}
        | trace_arguments(trace)
    )
    xp = learners.xp
    with xp.ignoring_overflow():
        rates, memory, normalizer = [learners.carried(*field) for field in state.items()]
        x = xp.with_rank(learners.dense(learners.features("x", x)), len(learners.shape))
        error, lam = learners.number("error", error), learners.bounded("lam", lam, 1)
        rho, zero, one = learners.bounded("rho", rho), xp.like(0.0, rates), xp.like(1.0, rates)
        a = learners.weighted_alpha(rho, importance)

        meta_gradient = per_vector(xp, product(xp, a, error), x * memory)
        magnitude, effective_rate = at_most_largest(xp, xp.abs(meta_gradient)), at_most_largest(xp, rates * x * x)
        decay = xp.minimum(per_vector(xp, _FORGETTING * a, effective_rate), one)
        normalizer = xp.maximum(magnitude, normalizer + decay * (magnitude - normalizer))
        log_change = xp.clip(meta_gradient / xp.where(normalizer > 0, normalizer, one), -1.0, 1.0)
        log_change = xp.where(effective_rate > _SATURATED, xp.minimum(log_change, zero), log_change)
        log_change = per_vector(xp, learners.bounded("meta_rate", meta_rate), log_change)
        rates = at_most_largest(xp, rates * xp.exp(log_change))

        # The update that follows moves each weight by error * step, and multiplies its h by 1 - step * x.
        step = squared_error_change(xp, rule, a, one, direction_of(xp, x, rates))
        memory = memory * (1 - step * x)
        if trace is not None:
            eligibility = learners.carried("trace.eligibility", trace.eligibility)
            step = credit(xp, eligibility, step, xp.dot(eligibility, x), past=lam * rho, present=one)
        return TunedRates(rates, memory + per_vector(xp, error, step), normalizer)
