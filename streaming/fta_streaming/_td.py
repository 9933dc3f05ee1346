"""Streaming TD prediction."""

from typing import Any

import numpy as np

import fta
from fta._rules import StepRule
from fta_streaming._features import Example
from fta_streaming._inputs import Floats, Observation, check_no_overflow, read_number, read_value
from fta_streaming._journal import Journal
from fta_streaming._learner import ALPHA, DIVERGED, Learner


class TDPredictor(Learner):
    """Predicts the discounted sum of future rewards from an observation, by TD(λ).

    Parameters
    ----------
    tiling, alpha, rule, projections, standardize, seed
        As for `Regressor`. `standardize` acts on the observations, and guards against a stray reward.
    lam : float
        From 0 to 1: how much of each error also goes to the earlier observations. Above 0, transitions must come in
        their order, and a step touches every weight.

    Examples
    --------
    >>> from fta_streaming import TDPredictor
    >>> learner = TDPredictor(alpha=1.0, lam=0.5)
    >>> for _ in range(200):
    ...     learner.learn([5.0], 1.0, 0.9, [5.0])
    >>> round(learner.predict([5.0]), 3)
    10.0
    """

    _kind = "TDPredictor"
    _plain_settings = (*Learner._plain_settings, "lam")
    _lam = 0.0  # For pickles of release 0.1.0.

    def __init__(
        self,
        tiling: fta.Tiling | tuple[fta.Tiling, ...] | None = None,
        *,
        alpha: float = ALPHA,
        rule: StepRule | None = None,
        projections: int = 0,
        standardize: bool = True,
        seed: int = 0,
        lam: float = 0.0,
    ) -> None:
        super().__init__(tiling, alpha=alpha, rule=rule, projections=projections, standardize=standardize, seed=seed)
        self._lam = read_number("lam", lam, 0, 1)
        self.cut_trace()

    @property
    def lam(self) -> float:
        return self._lam

    def cut_trace(self) -> None:
        """Say that the next transition does not follow the last, as after a time limit. A discount of 0 does so too."""
        with self._lock:
            self._eligibility: Floats = np.zeros(0)
            self._next_prediction: Floats = np.zeros(1)

    def learn(
        self,
        x: Observation,
        reward: float,
        discount: float,
        x_next: Observation,
        *,
        importance: float = 1.0,
        rho: float = 1.0,
    ) -> None:
        """Learn from one transition. An error leaves the learner as it was.

        `discount` is 0 when the episode terminates. A time limit is no termination: keep the discount, and then call
        `cut_trace`. `rho` is the importance-sampling ratio, which weighs this step and the trace. `importance` weighs
        this step alone. With `lam=0` only their product counts, and a product of 0 changes nothing.
        """
        reward, discount = read_value("reward", reward), read_number("discount", discount, 0, 1)
        importance, rho = read_number("importance", importance, 0), read_number("rho", rho, 0)
        with self._lock:
            example, following = self._features.read(x), self._features.read(x_next, "x_next")
            if not (self._lam or (importance and rho)):
                return
            numbers = reward, discount, self._alpha * importance * rho, self._lam * rho
            if not (self._loops and self._loops.learn_transition(self, self._trace(), example, following, numbers)):
                with Journal() as journal, np.errstate(all="ignore"):
                    self._step(journal, example, reward, discount, x_next, importance, rho)

    def _step(
        self,
        journal: Journal,
        x: Example,
        reward: float,
        discount: float,
        x_next: Observation,
        importance: float,
        rho: float,
    ) -> None:
        features, alpha, lam, rule = self._features, self._alpha, self._lam, self._rule
        tiles = features.take_in(journal, x)
        # It is read again because `x` may have brought the first inputs, whose names and number it must match.
        following = features.of(features.read(x_next, "x_next"), "x_next")
        transition = tiles, self._clipped(journal, reward), discount, following
        w = self._head()
        if not lam:
            self._move(journal, fta.td_step(w, *transition, alpha=alpha, importance=importance * rho, rule=rule))
            return
        # Weights that have started again have no earlier prediction to revise.
        trace = fta.Trace(self._trace()[0], self._next_prediction[0] if w.any() else 0.0)
        w, trace = fta.td_lambda_update(
            w, trace, *transition, alpha=alpha, lam=lam, rho=rho, importance=importance, rule=rule
        )
        check_no_overflow(np.concatenate([w, trace.eligibility, [trace.prediction]]), DIVERGED)
        journal.set(vars(self), "_weights", w)
        journal.set(vars(self), "_eligibility", trace.eligibility)
        journal.set(self._next_prediction, 0, trace.prediction)

    def _trace(self) -> tuple[Floats, Floats]:
        """The fields of an `fta.Trace`, as arrays that can be written to. With `lam=0` the first is empty."""
        if self._lam and (size := len(self._weights)) != len(self._eligibility):
            self._eligibility = np.pad(self._eligibility[:size], (0, max(size - len(self._eligibility), 0)))
        return self._eligibility, self._next_prediction

    def _arrays(self) -> dict[str, Floats]:
        arrays = super()._arrays()
        if self._lam:
            eligibility, prediction = self._trace()
            arrays |= {"eligibility": eligibility[: self._features.size], "next_prediction": prediction}
        return arrays

    def _restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        self.cut_trace()
        super()._restore(header, arrays)
