"""Streaming TD prediction."""

import fta
from fta_plumbing.arguments import read_number
from fta_streaming._inputs import Observation
from fta_streaming._learner import Learner


class TDPredictor(Learner):
    """Predicts the discounted sum of future rewards from an observation, by TD(0).

    The parameters are those of `Regressor`. `standardize` acts on the observations alone.

    Examples
    --------
    >>> learner = TDPredictor(alpha=1.0)
    >>> for _ in range(200):
    ...     learner.learn([5.0], 1.0, 0.9, [5.0])
    >>> round(learner.predict([5.0]), 3)
    10.0
    """

    _kind = "TDPredictor"

    def learn(
        self, x: Observation, reward: float, discount: float, x_next: Observation, *, importance: float = 1.0
    ) -> None:
        """Learn from one transition. An error, or an `importance` of 0, leaves the learner as it was.

        `discount` is 0 when the episode terminates. A time limit is no termination: keep the discount. `importance` is
        the importance-sampling ratio, times `fta.follow_on` for emphatic TD.
        """
        reward, discount = read_number("reward", reward), read_number("discount", discount, 0, 1)
        importance = read_number("importance", importance, 0)
        if not importance:
            self._features.of(x)
            self._features.of(x_next, "x_next")
            return
        with self._features.learning(x) as tiles:
            following, w = self._features.of(x_next, "x_next"), self._head()
            self._move(
                fta.td_step(
                    w, tiles, reward, discount, following, alpha=self._alpha, importance=importance, rule=self._rule
                )
            )
