"""Streaming classification with no settings to choose."""

import os
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta_streaming._auto.learner import AutoLearner
from fta_streaming._auto.tables import read_each
from fta_streaming._inputs import Floats, Indices, Observation, is_missing, refuse_masked

MAX_CLASSES = 1000


def _plain(label: Any) -> Any:
    """The label with Python's own numbers and strings in place of NumPy's, which are equal to them."""
    if type(label) is tuple:
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label


def _fits_in_a_file(label: Any) -> bool:
    if type(label) is tuple:
        return all(map(_fits_in_a_file, label))
    return label is None or type(label) in (str, int, float, bool)


def _number_of(name: str, label: Any, classes: dict[Hashable, int]) -> int:
    """The label's number among the classes, or the next number if it is new."""
    try:
        return classes[label]
    except KeyError:
        pass
    except TypeError:
        refuse_masked(name, label)
        raise TypeError(f"{name} must be hashable, as a string or a number is, but got {name}={label!r}.") from None
    if is_missing(label):
        raise ValueError(f"{name} must be a class, but got {name}={label!r}. Leave out examples that have no label.")
    if len(classes) >= MAX_CLASSES:
        raise ValueError(
            f"{name}={label!r} passes the limit of {MAX_CLASSES:,} classes. For numbers use AutoRegressor."
        )
    return len(classes)


class AutoClassifier(AutoLearner):
    """Predicts a class, learns from one example at a time, and finds its own scales and step sizes.

    The examples and the parameters are those of `AutoRegressor`. A label is any hashable value but None and NaN. A new
    one may appear at any time, up to 1,000 of them.

    Examples
    --------
    >>> from fta_streaming import AutoClassifier
    >>> learner = AutoClassifier()
    >>> for degrees in [-20, 15, 130, -3, 60, 105] * 30:
    ...     learner.learn({"degrees": degrees}, "ice" if degrees < 0 else "water" if degrees < 100 else "steam")
    >>> learner.predict({"degrees": 50})
    'water'
    >>> list(learner.predict_proba({"degrees": 50}))
    ['ice', 'water', 'steam']
    """

    _kind, _classifies = "AutoClassifier", True

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels learned so far, in the order in which they came."""
        with self._lock:
            return tuple(self._classes)

    def learn(self, x: Observation, y: Hashable, *, importance: float = 1.0) -> None:
        """Take one step towards the label `y`. An error, or an `importance` of 0, leaves the learner as it was."""
        with self._lock:
            number = _number_of("y", y, self._classes)
            self._learn_one(x, float(number), importance, [_plain(y)] if number == len(self._classes) else [])

    def predict(self, x: Observation) -> Any:
        """The likeliest label, or None if nothing has been learned. It changes nothing."""
        with self._lock:
            probabilities = self._predict_one(x)
            return tuple(self._classes)[probabilities.argmax()] if len(probabilities) else None

    def predict_proba(self, x: Observation) -> dict[Any, float]:
        """The probability of each label learned so far."""
        with self._lock:
            return dict(zip(self._classes, self._predict_one(x).tolist(), strict=True))

    def learn_many(self, X: Any, y: Any, importance: Any = None) -> NDArray[Any]:
        """As `AutoRegressor.learn_many`. It returns labels, with None for a prediction made before any learning."""
        with self._lock:
            table, columns, importances = self._read_table(X, importance)
            labels, classes, numbers = read_each("y", y, table.length), dict(self._classes), []
            for row, label in enumerate(labels.tolist() if isinstance(labels, np.ndarray) else labels):
                number = classes.get(label) if type(label) in (int, str, bool) else None
                if number is None:
                    number = _number_of(f"y[{row}]", label, classes)
                    if number == len(classes) and importances[row]:
                        classes[_plain(label)] = number
                numbers.append(number)
            return self._likeliest(self._run(table, np.array(numbers, np.float64), importances, columns, [*classes]))

    def predict_many(self, X: Any) -> NDArray[Any]:
        """The likeliest label for each example of a table, as in `learn_many`."""
        with self._lock:
            return self._likeliest(self._predict_table(X))

    def predict_proba_many(self, X: Any) -> Floats:
        """The probabilities for each example of a table, with a column for each of `classes`."""
        with self._lock:
            return self._predict_table(X)

    def _likeliest(self, probabilities: Floats) -> NDArray[Any]:
        labels = np.fromiter([None, *self._classes], object)
        chosen: Indices = np.pad(probabilities, [(0, 0), (1, 0)]).argmax(axis=1)  # None wins only if every class has 0.
        if chosen.all() and {type(label) for label in self._classes} in ({int}, {float}, {bool}):
            return np.array(self.classes)[chosen - 1]
        return labels[chosen]

    def save(self, path: str | os.PathLike[str]) -> None:
        """As `AutoRegressor.save`. A file holds no code, so labels must be strings, numbers or tuples of those."""
        with self._lock:
            for label in self._classes:
                if not _fits_in_a_file(label):
                    raise TypeError(
                        f"A file can hold labels that are strings, numbers or tuples of those, but not {label!r}. "
                        "Pickle this learner instead."
                    )
            super().save(path)
