"""A finite prediction problem with linear features, and what can be worked out about it exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fta

StepRule = Callable[[Any, Any], Any]
Floats = NDArray[np.float64]


class Outcomes(NamedTuple):
    """What can follow each state. Every field has shape (states, outcomes).

    An outcome with discount 0 ends the episode, and its successor is the next episode's first state.
    """

    probability: Floats
    rho: Floats
    successor: NDArray[np.int64]
    reward: Floats
    discount: Floats


def error_norm(factor: Any, w: Any) -> Any:
    """The RMSVE of NumPy or JAX weights (..., n), from `Problem._error_factor`."""
    errors = w @ factor[:-1] - factor[-1]
    return (errors * errors).sum(axis=-1) ** 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A Markov chain whose values are to be predicted from linear features.

    Get one from `two_state`, `five_state`, `random_walk` or `chicken`. `dataclasses.replace(problem, features=...)`
    gives the same chain with features of your own.

    Attributes
    ----------
    features : array of shape (states, n)

    Examples
    --------
    >>> from fta_experiments import five_state
    >>> problem = five_state("tabular")
    >>> float(problem.rmsve(problem.fixed_point())) < 1e-9
    True
    """

    features: Floats
    _start: Floats
    _outcomes: Outcomes

    def __post_init__(self) -> None:
        features = np.array(self.features, dtype=np.float64)
        if features.ndim != 2 or len(features) != len(self._start) or not features.size:
            raise ValueError(f"features must have shape ({len(self._start)}, n), but they have shape {features.shape}.")
        if not np.isfinite(features).all():
            raise ValueError("features must be finite, but they hold NaN or inf.")
        features.flags.writeable = False  # What is cached below depends on them.
        object.__setattr__(self, "features", features)

    def _transitions(self, weight: Any) -> Floats:
        """The matrix (states, states) of each move's probability times its `weight`."""
        matrix = np.zeros((len(self._start),) * 2)
        rows = np.arange(len(matrix))[:, None]
        np.add.at(matrix, (rows, self._outcomes.successor), self._outcomes.probability * weight)
        return matrix

    def _bellman(self, weight: Any) -> tuple[Floats, Floats]:
        """A matrix and a vector such that vector - matrix @ v is each state's expected TD error times `weight`."""
        weighted = self._outcomes.probability * weight
        matrix = np.diag(weighted.sum(axis=1)) - self._transitions(weight * self._outcomes.discount)
        return matrix, (weighted * self._outcomes.reward).sum(axis=1)

    @property
    def _episodic(self) -> bool:
        return bool((self._outcomes.discount == 0).any())

    @cached_property
    def values(self) -> Floats:
        """The target policy's true value of each state."""
        return np.asarray(np.linalg.solve(*self._bellman(self._outcomes.rho)), dtype=np.float64)

    @cached_property
    def distribution(self) -> Floats:
        """The share of time that the behaviour policy spends in each state."""
        states = len(self._start)
        # Adding 1 to every entry folds "the shares sum to 1" into the singular balance equations.
        shares = np.linalg.solve(np.eye(states) - self._transitions(1.0).T + 1, np.ones(states))
        return np.asarray(shares, dtype=np.float64)

    @cached_property
    def _error_factor(self) -> Floats:
        # QR shrinks the sum over states to one over features, without the cancellation of a quadratic form.
        weighted = np.sqrt(self.distribution)[:, None] * np.column_stack([self.features, self.values])
        return np.asarray(np.linalg.qr(weighted, mode="r"), dtype=np.float64).T

    def rmsve(self, w: ArrayLike) -> Any:
        """The root mean squared value error under `distribution` (eq. 2.16). Weights (..., n) give (...)."""
        weights = np.asarray(w, dtype=np.float64)
        if weights.shape[-1:] != self.features.shape[1:]:
            raise ValueError(f"w has shape {weights.shape}, but the problem has {self.features.shape[1]} features.")
        return error_norm(self._error_factor, weights)

    def _expected_update(self, rule: StepRule, alpha: float) -> tuple[Floats, Floats]:
        """A and b of the expected TD update b - A w."""
        x = self.features
        matrix, vector = self._bellman(rule(alpha * self._outcomes.rho, (x * x).sum(axis=1, keepdims=True)))
        weighted = x.T * self.distribution
        return weighted @ matrix @ x, weighted @ vector

    def fixed_point(self, rule: StepRule = fta.step_rules.plain, alpha: float = 1.0) -> Floats:
        """The weights at which TD's expected update is zero: eq. 2.15 by default, and eq. 4.7 for `sliding`.

        If the features are linearly dependent, these are the shortest such weights.
        """
        return np.asarray(np.linalg.lstsq(*self._expected_update(rule, alpha))[0], dtype=np.float64)

    def episode_length(self) -> tuple[float, float]:
        """The mean and the variance of an episode's number of steps under the behaviour policy."""
        if not self._episodic:
            raise ValueError("This problem never terminates, so it has no episodes.")
        leaving = np.eye(len(self._start)) - self._transitions(self._outcomes.discount > 0)
        steps = np.linalg.solve(leaving, np.ones(len(leaving)))
        mean = float(self._start @ steps)
        return mean, float(self._start @ np.linalg.solve(leaving, 2 * steps - 1)) - mean**2
