"""Small problems whose optimum is known in closed form, for any learner.

Holding a learner to its own definition cannot show that the definition learns the wrong thing. These problems can.
Each asks for one number and has no inputs. Give a learner `problem.examples(steps)`, keep its estimate after each
step, and ask `problem.is_solved_by(estimates)`. A learner that needs inputs gets a constant, or noise.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

_ROUND = 1000  # Each run of this many examples holds the targets in their exact shares, which spares long runs.


class Loss(NamedTuple):
    """Functions of the parameter w and the target y. `xp` is NumPy or a module like it."""

    value: Callable[[Any, Any, Any], Any]
    gradient: Callable[[Any, Any, Any], Any]
    estimate: Callable[[Any, Any], Any] = lambda xp, w: w


def _sigmoid(xp: Any, w: Any) -> Any:
    return (1 + xp.tanh(w / 2)) / 2


def _bell(xp: Any, w: Any, y: Any) -> Any:
    return xp.exp(-((w - y) ** 2) / 2)


LOSSES = {
    "squared": Loss(lambda xp, w, y: (w - y) ** 2 / 2, lambda xp, w, y: w - y),
    "logistic": Loss(lambda xp, w, y: xp.logaddexp(0, (1 - 2 * y) * w), lambda xp, w, y: _sigmoid(xp, w) - y, _sigmoid),
    # The two likelihoods learn the logarithm of a rate and of a deviation.
    "poisson": Loss(lambda xp, w, y: xp.exp(w) - y * w, lambda xp, w, y: xp.exp(w) - y, lambda xp, w: xp.exp(w)),
    "gaussian": Loss(
        lambda xp, w, y: w + (y * xp.exp(-w)) ** 2 / 2,
        lambda xp, w, y: 1 - (y * xp.exp(-w)) ** 2,
        lambda xp, w: xp.exp(w),
    ),
    "similarity": Loss(lambda xp, w, y: -_bell(xp, w, y), lambda xp, w, y: (w - y) * _bell(xp, w, y)),
    # A policy gradient's loss is like this when its advantages are centred and its ratios are 1.
    "surrogate": Loss(lambda xp, w, y: 0 * y, lambda xp, w, y: w - y),
}


class Problem(NamedTuple):
    loss: str
    """A key of `LOSSES`, or "td": the targets are then the rewards of one state that leads back to itself.

    With "bootstrapped" they are rewards too, but each state is 256 features of noise. The learner's squared error is
    against the reward plus the discounted value that a slow copy of itself gives the next state.
    """
    batch: int
    shares: Mapping[float, float]
    """Each target, and how often it comes."""
    answer: float
    tolerance: float
    importances: Mapping[float, float] | None = None
    """Each target's importance, if that is not 1."""
    summed: bool = False
    """Whether a batch's loss is the sum over its examples, and not the mean."""
    discount: float = 0.0
    tau: float = 0.0
    """The fraction of the way to the learner that its copy moves in a step."""

    def examples(self, steps: int, seed: int = 0) -> tuple[Any, Any]:
        """The targets and their importances, each of shape (steps, batch)."""
        rng, count = np.random.default_rng(seed), steps * self.batch
        kinds = np.repeat(np.arange(len(self.shares)), [round(share * _ROUND) for share in self.shares.values()])
        drawn = np.concatenate([rng.permutation(kinds) for _ in range(-(-count // _ROUND))])[:count]
        table = np.array([(y, self.importances[y] if self.importances else 1) for y in self.shares], float)
        targets, importances = table[drawn].T.reshape(2, steps, self.batch)
        return targets, importances

    def loss_and_gradient(self, w: Any, targets: Any, importances: Any, xp: Any = np) -> tuple[Any, Any]:
        """For one batch, with the importances multiplied in. Every problem starts at w = 0."""
        loss, weights = LOSSES[self.loss], importances / (1 if self.summed else self.batch)
        return xp.sum(weights * loss.value(xp, w, targets)), xp.sum(weights * loss.gradient(xp, w, targets))

    def estimates(self, parameters: Any) -> Any:
        """The mean, probability, rate or deviation that each value of w stands for."""
        parameters = np.asarray(parameters, float)
        return LOSSES[self.loss].estimate(np, parameters) if self.loss in LOSSES else parameters

    def learned(self, estimates: Any) -> float:
        """The mean over the second half of a run."""
        return float(np.mean(estimates[len(estimates) // 2 :]))

    def is_solved_by(self, estimates: Any) -> bool:
        return abs(self.learned(estimates) - self.answer) <= self.tolerance


PROBLEMS = {
    "a weighted mean": Problem("squared", 1, {0: 0.5, 1: 0.5}, 0.9, 0.03, {0: 1, 1: 9}),
    "a weighted mean in batches": Problem("squared", 4, {0: 0.9, 1: 0.1}, 0.5, 0.04, {0: 1, 1: 9}),
    "a skewed mean": Problem("squared", 1, {0: 0.9, 10: 0.1}, 1.0, 0.1),
    "a probability": Problem("logistic", 1, {0: 0.1, 1: 0.9}, 0.9, 0.02),
    "a base rate": Problem("logistic", 8, {0: 0.97, 1: 0.03}, 0.03, 0.005),
    "a rare class with a weight": Problem("logistic", 4, {0: 0.99, 1: 0.01}, 0.5, 0.08, {0: 1, 1: 99}),
    "a summed cross-entropy": Problem("logistic", 32, {0: 0.8, 1: 0.2}, 0.2, 0.02, summed=True),
    "a Poisson rate": Problem("poisson", 8, {12: 0.2, 20: 0.6, 28: 0.2}, 20.0, 1.0),
    "a Gaussian's deviation": Problem("gaussian", 32, {0.01: 0.5, -0.07: 0.5}, 0.05, 0.003),
    "a loss that is never positive": Problem("similarity", 16, {0.5: 0.5, 1.5: 0.5}, 1.0, 0.05),
    "a loss that is always 0": Problem("surrogate", 16, {0: 0.8, 1: 0.2}, 0.2, 0.02),
    "a rare large reward": Problem("td", 1, {0: 0.9, 10: 0.1}, 1.0, 0.1),
    "rare large rewards, discounted": Problem("td", 1, {0: 0.98, 50: 0.02}, 5.0, 0.5, discount=0.8),
    "a moving target": Problem("bootstrapped", 32, {0.2: 0.5, 0.4: 0.5}, 3.0, 0.15, discount=0.9, tau=0.05),
}
