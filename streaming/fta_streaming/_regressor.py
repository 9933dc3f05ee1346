"""Streaming regression with importance weights."""

import numpy as np

import fta
from fta_streaming._inputs import Observation, check_no_overflow, read_number, read_value
from fta_streaming._journal import Journal
from fta_streaming._learner import TOO_FAR, Learner
from fta_streaming._moments import weighted_mean


class Regressor(Learner):
    """Predicts a number from an observation: a dict of numbers whose keys may come and go, a pandas row, or a sequence.

    A step's cost grows with the observation's length, and not with the number of tiles or of keys seen so far.

    Parameters
    ----------
    tiling : fta.Tiling, or a tuple of them, optional
        The default is ``fta.Tiling(-4, 4, 32, ramp="continuous")``. A value beyond a bound counts as that bound.
    alpha : float
        The step size.
    rule : function of (a, q), optional
        One of `fta.step_rules`, or your own. The default is the sliding step.
    projections : int
        0 tiles each input, which gives a sum of one curve for each. Any other number tiles that many random
        projections of the inputs instead, which can also learn how they interact.
    standardize : bool
        Whether to measure each input in running standard deviations from its running mean, and the target from its
        running mean, with a guard against outliers. Turn it off if the tiling is in the inputs' own units.
    seed : int
        Chooses the projections.

    Examples
    --------
    >>> from fta_streaming import Regressor
    >>> learner = Regressor()
    >>> for hour in list(range(24)) * 200:
    ...     learner.learn({"hour": hour}, 900.0 if 8 <= hour < 18 else 100.0)
    >>> round(learner.predict({"hour": 13}), -2), round(learner.predict({"hour": 2}), -2)
    (900.0, 100.0)
    """

    _kind = "Regressor"

    def learn(self, x: Observation, y: float, *, importance: float = 1.0) -> None:
        """Take one step towards the target `y`. An error, or an `importance` of 0, leaves the learner as it was."""
        y, importance = read_value("y", y), read_number("importance", importance, 0)
        with self._lock:
            example, alpha = self._features.read(x), self._alpha
            if not importance or (self._loops and self._loops.regress(self, example, y, alpha, importance)):
                return
            with Journal() as journal, np.errstate(all="ignore"):
                tiles, y = self._features.take_in(journal, example), self._clipped(journal, y)
                if self.standardize:
                    check_no_overflow(offset := weighted_mean(self._offset[0], self._offset[1], y, importance), TOO_FAR)
                    journal.set(self._offset, slice(None), offset)
                target = y - self._offset.item(1)
                step = fta.sgd_step(self._head(), tiles, target, alpha=alpha, importance=importance, rule=self._rule)
                self._move(journal, step)
