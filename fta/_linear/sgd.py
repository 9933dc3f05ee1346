"""Importance-weighted stochastic gradient descent on a linear model."""

from typing import Any

from fta._arrays import Array, ArrayLike, ArrayT, Sparse, traceable
from fta._linear.direction import squared_error_change
from fta._linear.kernels import kernels_for
from fta._linear.learners import Learners
from fta._linear.losses import Loss, check_loss, loss_change, signed_labels
from fta._rules import StepRule
from fta.step_rules import sliding


def _sgd(
    w: Array, x: Any, y: Array, alpha: Array, importance: Array, rule: StepRule, loss: Loss, rates: Any, as_update: bool
) -> Array:
    if kernels := kernels_for(w):
        done = kernels.one_step(w, x, x, (y, 0.0, alpha, importance), rule, loss, rates, "sgd", as_update)
        if done is not None:
            return done
    learners = Learners({"w": w, "x": x, "y": y, "alpha": alpha, "importance": importance, "rates": rates})
    xp = learners.xp
    if loss != "squared":
        check_loss(loss, rule)
    with xp.ignoring_overflow():
        x, a = learners.features("x", x), learners.weighted_alpha(alpha, importance)
        y = signed_labels(learners, loss, y) if loss in ("logistic", "hinge") else learners.number("y", y)
        prediction, direction = learners.predict(x), learners.direction(x, rates)
        if loss == "squared":
            change = squared_error_change(xp, rule, a, y - prediction, direction)
        else:
            change = loss_change(xp, loss, rule, a, prediction, y, direction)
    return learners.updated(change) if as_update else learners.step(change)


@traceable
def sgd_update(
    w: ArrayLike[ArrayT],
    x: Array | Sparse,
    y: Array,
    *,
    alpha: Array,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    loss: Loss = "squared",
    rates: Array | None = None,
) -> ArrayT:
    """The weights after one example: w + rule(alpha * importance, x · x) * (y - w · x) * x (Tian 2018, eq. 3.5).

    Parameters
    ----------
    w : array of shape (..., n)
        Leading axes are independent learners. Every other argument broadcasts to them, and never enlarges them.
    x : array of shape (..., n), or Sparse
        One example for each learner, or one for all.
    y, alpha, importance : number, or array of shape (...)
        The target, the step size, and the example's weight. The last two are 0 or more. A sliding step counts an
        importance to within 5% only while alpha * importance * (x · x) is at most 0.1, and as less beyond that.
    rule : function of (a, q)
        One of `fta.step_rules`, or your own.
    loss : "squared", "logistic", "hinge" or fta.quantile(tau)
        Squared error is (y - w · x) ** 2 / 2. The others take the sliding or the plain rule. For "logistic" and
        "hinge", y is 1 or True for one class, and -1, 0 or False for the other.
    rates : array that broadcasts to the shape of `w`, optional
        A rate of 0 or more for each weight. The step is then along rates * x, and q = x · (rates * x).

    Returns
    -------
    array
        With the shape, framework, dtype and device of `w`.

    Examples
    --------
    >>> import fta
    >>> fta.sgd_update([0.0, 0.0], [1.0, 1.0], 3.0, alpha=0.1, importance=1e6)
    array([1.5, 1.5])
    """
    return _sgd(w, x, y, alpha, importance, rule, loss, rates, as_update=True)


@traceable
def sgd_step(
    w: Array,
    x: Array | Sparse,
    y: Array,
    *,
    alpha: Array,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    loss: Loss = "squared",
    rates: Array | None = None,
) -> Array | Sparse:
    """The change that `sgd_update` makes. For a Sparse `x` it is Sparse, and its cost does not depend on n.

    Examples
    --------
    >>> import fta
    >>> fta.sgd_step([0.0] * 1000, fta.Sparse([7, 900], [1.0, 1.0]), 3.0, alpha=1e6)
    Sparse(indices=array([  7, 900]), values=array([1.5, 1.5]))
    """
    return _sgd(w, x, y, alpha, importance, rule, loss, rates, as_update=False)
