"""Learning curves of any step rule on a problem."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fta._plumbing.arguments import check_choice, read_count
from fta_experiments._extras import require
from fta_experiments._thesis.problem import Floats, Problem, StepRule


def learn(
    problem: Problem,
    rule: StepRule,
    alpha: ArrayLike,
    length: int,
    *,
    update: str = "td",
    seeds: Iterable[int] = range(10),
    tau: ArrayLike | None = None,
    kappa: ArrayLike = 1.0,
    window: int = 1,
) -> Floats:
    """The RMSVE of learners that start at w = 0, in float64. A seed gives every rule and step size the same moves.

    Parameters
    ----------
    problem : Problem
    rule : function of (a, q)
        One of `fta.step_rules`, or your own on JAX arrays.
    alpha : number or array
        One learner for each step size.
    length : int
        The number of episodes, or of steps if the problem never terminates. The error is measured after each.
    update : {"td", "emphatic", "residual", "tabular", "3.11", "3.12"}
        "tabular" keeps one value for each state, and ignores the features. The last two are the equations that the
        thesis rejects: TD and residual gradient, with q = (x - discount * x_next) · x.
    seeds : iterable of int
    tau : number or array, optional
        Decay the step size by `fta.decayed_alpha`, with steps, or with a state's visits if tabular. It broadcasts
        against `alpha`.
    kappa : number, or one for each state
        The tabular update's stand-in for x · x.
    window : int
        How many measurements are averaged into one point. It must divide `length`.

    Returns
    -------
    array of shape (seeds, *alpha.shape, length // window)
        An error that overflowed is inf.

    Examples
    --------
    >>> import fta
    >>> from fta_experiments import learn, two_state
    >>> learn(two_state(), fta.step_rules.sliding, [0.1, 1.0, 10.0], 200, seeds=range(4)).shape
    (4, 3, 200)
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, such as two_state(), but got problem={problem!r}.")
    if not isinstance(seeds, Iterable):
        raise TypeError(f"seeds must list the seeds, such as range(10), but got seeds={seeds!r}.")
    check_choice("update", update, ("td", "emphatic", "residual", "tabular", "3.11", "3.12"))
    read_count("length", length, 1)
    read_count("window", window, 1)
    if length % window:
        raise ValueError(f"window must divide length, but got window={window} and length={length}.")
    alphas, taus = np.broadcast_arrays(np.asarray(alpha, float), np.asarray(np.inf if tau is None else tau, float))
    kappas, seeds = np.asarray(kappa, float), list(seeds)
    if not (alphas.size and (alphas >= 0).all() and (taus > 0).all() and (kappas >= 0).all()):
        raise ValueError(f"alpha and kappa must be 0 or more, and tau above 0, but got {alpha=}, {kappa=} and {tau=}.")
    if not seeds:
        raise ValueError("seeds is empty. Pass at least one, such as seeds=[0].")
    require("experiments")
    from fta_experiments._thesis.loop import Method, errors

    if update == "tabular":
        problem = replace(problem, features=np.eye(len(problem.features)))
    method = Method(update, rule, decays=tau is not None)
    curves = errors(problem, method, alphas.ravel(), taus.ravel(), kappas, length, window, seeds)
    return np.where(np.isnan(curves), np.inf, curves).swapaxes(1, 2).reshape(len(seeds), *alphas.shape, -1)
