"""Temporal-difference learning with linear features or a table (Tian 2018)."""

from typing import Any

from fta._arrays import Array, ArrayLike, ArrayT, Sparse, traceable
from fta._arrays.arguments import floats
from fta._linear.direction import Direction, squared_error_change
from fta._linear.kernels import kernels_for
from fta._linear.learners import Learners
from fta._linear.reader import in_range
from fta._rules import StepRule, product
from fta.step_rules import sliding


def _error(learners: Learners, x: Array | Sparse, reward: Any, discount: Array, x_next: Array | Sparse) -> Array:
    reward = learners.number("reward", reward)
    if learners.is_shared(x) and learners.is_shared(x_next) and not len(discount.shape):
        return reward - learners.predict(learners.difference(x, discount, x_next))  # One pass over a sweep's weights.
    return reward + discount * learners.predict_next(x_next, discount) - learners.predict(x)


def _td(w: Any, x: Any, x_next: Any, numbers: Any, rule: StepRule, rates: Any, method: str, as_update: bool) -> Array:
    if kernels := kernels_for(w):
        done = kernels.one_step(w, x, x_next, numbers, rule, "squared", rates, method, as_update)
        if done is not None:
            return done
    reward, discount, alpha, importance = numbers
    learners = Learners(
        {"w": w, "x": x, "reward": reward, "discount": discount, "x_next": x_next}
        | {"alpha": alpha, "importance": importance, "rates": rates}
    )
    xp = learners.xp
    with xp.ignoring_overflow():
        x, x_next = learners.features("x", x), learners.features("x_next", x_next)
        discount = learners.bounded("discount", discount, 1)
        error = _error(learners, x, reward, discount, x_next)
        direction = learners.direction(learners.difference(x, discount, x_next) if method == "residual" else x, rates)
        a = learners.weighted_alpha(alpha, importance)
        change = squared_error_change(xp, rule, a, error, direction)
    return learners.updated(change) if as_update else learners.step(change)


def _tabular_change(
    v: Any, state: Any, reward: Any, discount: Any, state_next: Any, alpha: Any, kappa: Any, rule: StepRule
) -> tuple[Learners, Array | Sparse]:
    learners = Learners(
        {"v": v, "state": state, "reward": reward, "discount": discount, "state_next": state_next}
        | {"alpha": alpha, "kappa": kappa}
    )
    xp = learners.xp
    x, x_next = learners.one_hot("state", state), learners.one_hot("state_next", state_next)
    table = learners.per_weight("kappa", kappa, unit="state")
    kappa = in_range(xp, "kappa", kappa, learners.entries(table, x.indices)[..., 0] if len(table.shape) else table)
    with xp.ignoring_overflow():
        error = _error(learners, x, reward, learners.bounded("discount", discount, 1), x_next)
        a = learners.weighted_alpha(alpha, 1.0)
        return learners, squared_error_change(xp, rule, a, error, Direction(x.indices, x.values, kappa, None))


@traceable
def td_error(w: Array, x: Array | Sparse, reward: Array, discount: Array, x_next: Array | Sparse) -> Array:
    """reward + discount * w · x_next - w · x, for each learner. The arguments are those of `td_update`.

    Examples
    --------
    >>> import fta
    >>> float(fta.td_error([1.0, 4.0], [1.0, 0.0], 1.0, 0.5, [0.0, 1.0]))
    2.0
    """
    learners = Learners({"w": w, "x": x, "reward": reward, "discount": discount, "x_next": x_next})
    x, x_next = learners.features("x", x), learners.features("x_next", x_next)
    return learners.xp.cast(
        _error(learners, x, reward, learners.bounded("discount", discount, 1), x_next), learners.dtype
    )


@traceable
def td_update(
    w: ArrayLike[ArrayT],
    x: Array | Sparse,
    reward: Array,
    discount: Array,
    x_next: Array | Sparse,
    *,
    alpha: Array,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    rates: Array | None = None,
) -> ArrayT:
    """The weights after one transition: w + rule(alpha * importance, x · x) * td_error * x (eq. 3.9).

    Parameters
    ----------
    w : array of shape (..., n)
        Leading axes are independent learners. Every other argument broadcasts to them, and never enlarges them.
    x, x_next : array of shape (..., n), or Sparse
        The features of the state and of the next one.
    reward, discount : number, or array of shape (...)
        The discount is from 0 to 1. Pass 0 when the episode terminates: the values of `x_next` are then ignored, and
        may be NaN. A time limit is no termination, so keep the discount there.
    alpha, importance : number, or array of shape (...)
        The step size, and the importance-sampling ratio. For emphatic TD (eq. 6.1), pass `follow_on(...) * rho`.
        A sliding step counts an importance to within 5% only while alpha * importance * (x · x) is at most 0.1.
    rule : function of (a, q)
        One of `fta.step_rules`, or your own.
    rates : array that broadcasts to the shape of `w`, optional
        A rate of 0 or more for each weight. The step is then along rates * x, and q = x · (rates * x).

    Returns
    -------
    array
        With the shape, framework, dtype and device of `w`.

    Examples
    --------
    >>> import fta
    >>> fta.td_update([1.0, 4.0], [1.0, 0.0], 1.0, 0.5, [0.0, 1.0], alpha=1e6)
    array([3., 4.])
    """
    return _td(w, x, x_next, (reward, discount, alpha, importance), rule, rates, "td", as_update=True)


@traceable
def td_step(
    w: Array,
    x: Array | Sparse,
    reward: Array,
    discount: Array,
    x_next: Array | Sparse,
    *,
    alpha: Array,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    rates: Array | None = None,
) -> Array | Sparse:
    """The change that `td_update` makes. For a Sparse `x` it is Sparse, and its cost does not depend on n.

    Examples
    --------
    >>> import fta
    >>> fta.td_step([1.0, 4.0], fta.Sparse([0], [1.0]), 1.0, 0.5, fta.Sparse([1], [1.0]), alpha=1e6)
    Sparse(indices=array([0]), values=array([2.]))
    """
    return _td(w, x, x_next, (reward, discount, alpha, importance), rule, rates, "td", as_update=False)


@traceable
def residual_gradient_update(
    w: ArrayLike[ArrayT],
    x: Array | Sparse,
    reward: Array,
    discount: Array,
    x_next: Array | Sparse,
    *,
    alpha: Array,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    rates: Array | None = None,
) -> ArrayT:
    """As `td_update`, but along x - discount * x_next, the full gradient of the squared TD error (eq. 6.2).

    Examples
    --------
    >>> import fta
    >>> fta.residual_gradient_update([0.0, 0.0], [1.0, 0.0], 1.0, 1.0, [0.0, 1.0], alpha=1e6)
    array([ 0.5, -0.5])
    """
    return _td(w, x, x_next, (reward, discount, alpha, importance), rule, rates, "residual", as_update=True)


@traceable
def residual_gradient_step(
    w: Array,
    x: Array | Sparse,
    reward: Array,
    discount: Array,
    x_next: Array | Sparse,
    *,
    alpha: Array,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    rates: Array | None = None,
) -> Array | Sparse:
    """The change that `residual_gradient_update` makes. It is Sparse if `x` and `x_next` both are.

    Examples
    --------
    >>> import fta
    >>> fta.residual_gradient_step([0.0, 0.0], fta.Sparse([0], [1.0]), 1.0, 1.0, fta.Sparse([1], [1.0]), alpha=1e6)
    Sparse(indices=array([0, 1]), values=array([ 0.5, -0.5]))
    """
    return _td(w, x, x_next, (reward, discount, alpha, importance), rule, rates, "residual", as_update=False)


@traceable
def tabular_td_update(
    v: ArrayLike[ArrayT],
    state: Array,
    reward: Array,
    discount: Array,
    state_next: Array,
    *,
    alpha: Array,
    kappa: Array = 1.0,
    rule: StepRule = sliding,
) -> ArrayT:
    """The table after one transition: v[state] moves by rule(alpha, kappa[state]) * td_error (eq. 4.1).

    Parameters
    ----------
    v : array of shape (..., states)
        Leading axes are independent learners.
    state, state_next : int, or integer array of shape (...)
    reward, discount, alpha, rule
        As in `td_update`.
    kappa : number, or array of shape (..., states)
        Each state's stand-in for x · x.

    Examples
    --------
    >>> import fta
    >>> fta.tabular_td_update([0.0, 4.0], 0, 1.0, 0.5, 1, alpha=1e6, kappa=[2.0, 1.0])
    array([1.5, 4. ])
    """
    learners, change = _tabular_change(v, state, reward, discount, state_next, alpha, kappa, rule)
    return learners.updated(change)


@traceable
def tabular_td_step(
    v: Array,
    state: Array,
    reward: Array,
    discount: Array,
    state_next: Array,
    *,
    alpha: Array,
    kappa: Array = 1.0,
    rule: StepRule = sliding,
) -> Array | Sparse:
    """The change that `tabular_td_update` makes, as a Sparse with one entry for each learner.

    Examples
    --------
    >>> import fta
    >>> fta.tabular_td_step([0.0, 4.0], 0, 1.0, 0.5, 1, alpha=1e6)
    Sparse(indices=array([0]), values=array([3.]))
    """
    learners, change = _tabular_change(v, state, reward, discount, state_next, alpha, kappa, rule)
    return learners.step(change)


@traceable
def follow_on(previous: Array, rho_previous: Array, discount_previous: Array, interest: Array = 1.0) -> Array:
    """Emphatic TD's follow-on trace (eq. 6.1). A zero discount starts a new episode.

    Examples
    --------
    >>> import fta
    >>> float(fta.follow_on(3.0, 2.0, 0.5)), float(fta.follow_on(3.0, 2.0, 0.0))
    (4.0, 1.0)
    """
    xp, (previous, rho, discount, interest), dtype = floats(
        previous=previous, rho_previous=rho_previous, discount_previous=discount_previous, interest=interest
    )
    in_range(xp, "rho_previous", rho_previous, rho)
    in_range(xp, "discount_previous", discount_previous, discount, 1)
    return xp.cast(product(xp, product(xp, discount, rho), previous) + interest, dtype)
