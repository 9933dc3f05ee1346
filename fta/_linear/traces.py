"""Sliding TD(λ).

The definition is a forward view: at every time, start again from the first weights, and take one step on each past
example towards its λ-return so far. `td_lambda_update` reaches the same weights without going back, as true online
TD(λ) does for plain steps (van Seijen and Sutton 2014).

Let `step` = rule(a, q) * direction be the weights' change for an error of 1. The trace is how much the weights depend
on the next target, through all the λ-returns that hold it. `credit` says how one more step changes that.
"""

from typing import Any, NamedTuple

from fta._arrays import Array, ArrayLike, ArrayT, Namespace, Sparse, traceable
from fta._arrays.arguments import per_vector, same_rank
from fta._linear.direction import squared_error_change
from fta._linear.kernels import kernels_for
from fta._linear.learners import Learners
from fta._rules import StepRule, at_most_largest, finite_beside_zero, product
from fta.step_rules import sliding


class Trace(NamedTuple):
    """What `td_lambda_update` carries from one transition to the next.

    Attributes
    ----------
    eligibility : array of shape (..., n)
        The dutch trace. It already holds the step sizes and the last discount.
    prediction : array of shape (...)
        The last call's prediction for `x_next`, made before it changed the weights. It is 0 after a discount of 0.

    Examples
    --------
    >>> import fta
    >>> fta.Trace.start([[1.0, 2.0]])
    Trace(eligibility=array([[0., 0.]]), prediction=array([0.]))
    """

    eligibility: Array
    prediction: Array

    @staticmethod
    @traceable
    def start(w: Array) -> "Trace":
        """An empty trace for these weights. Unlike None, it can be the first state of `lax.scan` or `tf.while_loop`."""
        learners = Learners({"w": w})
        xp, zeros = learners.xp, learners.xp.zeros_like(learners.w)
        return Trace(xp.cast(zeros, learners.dtype), xp.cast(xp.sum(zeros, axis=-1), learners.dtype))


def trace_arguments(trace: Trace | None) -> dict[str, Array]:
    """A caller's trace, as named arguments for `Learners`."""
    if trace is None:
        return {}
    if not isinstance(trace, Trace):
        raise TypeError(f"trace must be None or the fta.Trace of the last call, but got {type(trace).__name__}.")
    return {"trace.eligibility": trace.eligibility, "trace.prediction": trace.prediction}


def credit(xp: Namespace, trace: Array, step: Array, overlap: Array, *, past: Array, present: Array) -> Array:
    """How the weights move if the targets of the past steps rise by `past`, and this step's error by `present`.

    The past steps move them by past * trace. That raises the present prediction by past * overlap, where
    overlap = trace · x, and so takes as much from the error that this step sees.
    """
    earlier, latest = same_rank(xp, per_vector(xp, past, trace), per_vector(xp, present - past * overlap, step))
    return earlier + latest


class Transition(NamedTuple):
    """The scalars of one step of TD(λ). `decay` is λ ρ, and `revision` is the change in the last step's λ-return."""

    a: Array
    discount: Array
    decay: Array
    error: Array
    revision: Array
    next_prediction: Array


def learners_of(w: Array, x: Any, x_next: Any, numbers: tuple[Any, ...], rates: Any, state: dict[str, Any]) -> Learners:
    reward, discount, alpha, importance, lam, rho = numbers
    return Learners(
        {"w": w, "x": x, "reward": reward, "discount": discount, "x_next": x_next, "rates": rates}
        | {"alpha": alpha, "lam": lam, "rho": rho, "importance": importance, **state}
    )


def read_transition(learners: Learners, earlier_prediction: Array, x: Any, x_next: Any, numbers: Any) -> Transition:
    """`x` has been read, and `x_next` and the `numbers` of `learners_of` are the caller's."""
    xp, (reward, discount, alpha, importance, lam, rho) = learners.xp, numbers
    discount, rho = learners.bounded("discount", discount, 1), learners.bounded("rho", rho)
    decay = learners.bounded("lam", lam, 1) * rho
    a = at_most_largest(xp, product(xp, learners.weighted_alpha(alpha, importance), rho))

    next_prediction = learners.predict_next(learners.features("x_next", x_next), discount)
    target = learners.number("reward", reward) + discount * next_prediction
    error = finite_beside_zero(xp, target - learners.predict(x), a)
    # The past λ-returns ended on the earlier prediction for x. Now they go on to the target.
    revision = decay * finite_beside_zero(xp, target - earlier_prediction, decay)
    return Transition(a, discount, decay, error, revision, next_prediction)


@traceable
def td_lambda_update(
    w: ArrayLike[ArrayT],
    trace: Trace | None,
    x: Array | Sparse,
    reward: Array,
    discount: Array,
    x_next: Array | Sparse,
    *,
    alpha: Array,
    lam: Array,
    rho: Array = 1.0,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    rates: Array | None = None,
) -> tuple[ArrayT, Trace]:
    """The weights and the trace after one transition of TD(λ), Sarsa(λ), Watkins' Q(λ) or emphatic TD(λ).

    The weights are those of one step on each past example towards its λ-return so far. With the plain rule this is
    true online TD(λ), and with `lam=0` it is `td_update`. It costs O(n), which `td_lambda_step` avoids.

    Parameters
    ----------
    w : array of shape (..., n)
        Leading axes are independent learners. Every other argument broadcasts to them, and never enlarges them.
    trace : Trace or None
        What the last call returned. None starts a new one.
    x, reward, discount, x_next, alpha, rule, rates
        As in `td_update`. A discount of 0 ends the trace.
    lam : number, or array of shape (...)
        From 0 to 1: how much of this transition's error goes to the earlier ones. Pass 0 on the first step after a
        time limit, and in Q(λ) when the action of `x` was not greedy.
    rho : number, or array of shape (...)
        The importance-sampling ratio of this transition's action. It weighs this step, as `td_update`'s
        `importance` does, and also the trace.
    importance : number, or array of shape (...)
        It weighs this step alone. For emphatic TD(λ), pass `lam * interest + (1 - lam) * follow_on(...)`.

    Returns
    -------
    w, trace
        With the framework, dtype and device of `w`.

    Examples
    --------
    A reward on the second transition reaches the first state too:

    >>> import fta
    >>> w, trace = fta.td_lambda_update([0.0, 0.0], None, [1, 0], 0.0, 1.0, [0, 1], alpha=1e6, lam=0.5)
    >>> w, trace = fta.td_lambda_update(w, trace, [0, 1], 8.0, 0.0, [0, 0], alpha=1e6, lam=0.5)
    >>> w
    array([4., 8.])
    """
    numbers = reward, discount, alpha, importance, lam, rho
    kernels = kernels_for(w) if trace is None or type(trace) is Trace else None
    if kernels and (done := kernels.td_lambda_update(w, trace or Trace.start(w), x, x_next, numbers, rule, rates)):
        return done[0], tuple.__new__(Trace, done[1])  # Calling `Trace` would add a twentieth to the time.

    learners = learners_of(w, x, x_next, numbers, rates, trace_arguments(trace))
    xp = learners.xp
    trace = Trace.start(learners.w) if trace is None else trace
    with xp.ignoring_overflow():
        eligibility = learners.carried("trace.eligibility", trace.eligibility)
        earlier_prediction = learners.carried("trace.prediction", trace.prediction, per_weight=False)
        x = learners.features("x", x)
        a, discount, decay, error, revision, next_prediction = read_transition(
            learners, earlier_prediction, x, x_next, numbers
        )
        step = learners.dense(squared_error_change(xp, rule, a, xp.like(1.0, a), learners.direction(x, rates)))
        overlap = finite_beside_zero(xp, learners.dot(eligibility, x), decay)
        change = credit(xp, eligibility, step, overlap, past=revision, present=error)
        eligibility = credit(xp, eligibility, step, overlap, past=discount * decay, present=discount)
    trace = Trace(xp.cast(eligibility, learners.dtype), xp.cast(next_prediction, learners.dtype))
    return learners.updated(change), trace
