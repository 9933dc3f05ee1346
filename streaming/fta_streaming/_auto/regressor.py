"""Streaming regression with no settings to choose."""

from typing import Any

from fta_streaming._auto.learner import AutoLearner
from fta_streaming._auto.tables import read_each_number
from fta_streaming._inputs import Floats, Observation, read_value


class AutoRegressor(AutoLearner):
    """Predicts a number, learns from one example at a time, and finds its own scales and step sizes.

    An example is a dict whose keys may come and go, a pandas row, or a sequence. A string is a category unless it
    spells a number or a date, and NaN or None is a missing value. Several threads may use one learner.

    Parameters
    ----------
    max_inputs : int
        The most keys and categories that it keeps. Beyond that, it forgets those that have been absent longest.
    seed : int
        Chooses the first projections.

    Examples
    --------
    >>> from fta_streaming import AutoRegressor
    >>> learner = AutoRegressor()
    >>> for hour in list(range(24)) * 20:
    ...     learner.learn({"hour": hour, "shop": "bakery"}, 900.0 - 50 * abs(hour - 12))
    >>> round(learner.predict({"hour": 18, "shop": "bakery"}), -2)
    600.0
    """

    _kind, _classifies = "AutoRegressor", False

    def learn(self, x: Observation, y: float, *, importance: float = 1.0) -> None:
        """Take one step towards the target `y`. An error, or an `importance` of 0, leaves the learner as it was."""
        with self._lock:
            self._learn_one(x, read_value("y", y), importance, [])

    def predict(self, x: Observation) -> float:
        """The prediction for one example. It changes nothing, and ignores inputs that were never learned from."""
        with self._lock:
            return float(self._predict_one(x).item())

    def learn_many(self, X: Any, y: Any, importance: Any = None) -> Floats:
        """Predict and then learn each example in turn, with the results of a loop. An error leaves it as it was.

        Parameters
        ----------
        X : pandas or polars DataFrame, array or SciPy sparse array of shape (n, inputs), or list of n examples
        y : n numbers
        importance : a number, or n numbers, optional
            These and `y` go with the rows by position.

        Returns
        -------
        array of shape (n,)
            The prediction made before each step.
        """
        with self._lock:
            table, columns, importances = self._read_table(X, importance)
            return self._run(table, read_each_number("y", y, table.length), importances, columns, [])[:, 0]

    def predict_many(self, X: Any) -> Floats:
        """The prediction for each example of a table, as in `learn_many`."""
        with self._lock:
            return self._predict_table(X)[:, 0]
