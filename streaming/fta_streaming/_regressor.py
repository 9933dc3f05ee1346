"""Streaming regression with importance weights."""

import fta
from fta_plumbing.arguments import read_number
from fta_streaming._inputs import Observation
from fta_streaming._learner import Learner


class Regressor(Learner):
    """Predicts a number from an observation: a dict of numbers, whose keys may come and go, or a sequence of them.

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
        running mean. Turn it off if the tiling is in the inputs' own units.
    seed : int
        Chooses the projections.

    Examples
    --------
    >>> learner = Regressor()
    >>> for hour in list(range(24)) * 200:
    ...     learner.learn({"hour": hour}, 900.0 if 8 <= hour < 18 else 100.0)
    >>> round(learner.predict({"hour": 13}), -2), round(learner.predict({"hour": 2}), -2)
    (900.0, 100.0)
    """

    _kind = "Regressor"

    def learn(self, x: Observation, y: float, *, importance: float = 1.0) -> None:
        """Take one step towards the target `y`. An error, or an `importance` of 0, leaves the learner as it was."""
        y, importance = read_number("y", y), read_number("importance", importance, 0)
        if not importance:
            self._features.of(x)
            return
        offset = self._offset.including(y, importance) if self.standardize else self._offset
        with self._features.learning(x) as tiles:
            self._move(
                fta.sgd_step(
                    self._head(), tiles, y - offset.value, alpha=self._alpha, importance=importance, rule=self._rule
                )
            )
            self._offset = offset
