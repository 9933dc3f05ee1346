"""The streaming learners as scikit-learn estimators, and FTA as a scikit-learn transformer."""

import os
import threading
from typing import Any, Self

import numpy as np

import fta
import fta_streaming
from fta._plumbing.extras import needing
from fta_streaming._auto.learner import MAX_INPUTS
from fta_streaming._auto.passes import passes, without_stray
from fta_streaming._auto.tables import holds_only_numbers, is_frame, read_each_number, rows_of
from fta_streaming._features import outer_bounds, read_tilings
from fta_streaming._inputs import Floats, refuse_masked, without_wide_integers

with needing("sklearn", "fta_streaming.sklearn"):
    from scipy import sparse
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        OneToOneFeatureMixin,
        RegressorMixin,
        TransformerMixin,
        is_regressor,
    )
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["AutoClassifier", "AutoRegressor", "FTAFeatures"]

_CONTINUING = threading.RLock()  # Between threads, for the first `learner_` and for `classes_`.
if hasattr(os, "register_at_fork"):  # A fork takes this lock before the learners' own, as `partial_fit` does.
    os.register_at_fork(
        before=_CONTINUING.acquire, after_in_parent=_CONTINUING.release, after_in_child=_CONTINUING.release
    )
_NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


def _read_weights(sample_weight: Any, count: int) -> Floats:
    weights = np.asanyarray(1.0 if sample_weight is None else without_wide_integers(sample_weight))
    return read_each_number("sample_weight", weights if weights.ndim else np.full(count, weights), count, 0)


class _Auto(BaseEstimator):  # type: ignore[misc]
    _learner_class: Any

    def __init__(self, *, max_inputs: int = MAX_INPUTS, random_state: Any = 0) -> None:
        self.max_inputs, self.random_state = max_inputs, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def _new_learner(self) -> Any:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return self._learner_class(max_inputs=self.max_inputs, seed=seed)

    def _read_table(self, X: Any, *, reset: bool) -> Any:
        """Numbers, or a DataFrame's cells as an array of objects. scikit-learn checks the names, so they can go."""
        refuse_masked("X", X)
        if is_frame(X) and len(X) and not holds_only_numbers(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return np.array(list(rows_of(X)), object)
        if isinstance(X, np.ndarray) and X.dtype.kind in "mM":  # As floats, times would depend on their unit.
            check_array(X.view(np.int64))
            validate_data(self, X, reset=reset, skip_check_array=True)
            return np.fromiter(X.flat, object).reshape(X.shape)
        return validate_data(self, without_wide_integers(X), reset=reset, accept_sparse="csr", **_NUMBERS)

    def _read_targets(self, y: Any) -> Any:
        raise NotImplementedError

    def _read(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> tuple[Any, Any, Floats]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        refuse_masked("y", y)
        table, y = self._read_table(X, reset=reset), self._read_targets(without_wide_integers(y))
        check_consistent_length(table, y)
        return table, y, _read_weights(sample_weight, len(y))

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Any:
        """It returns the targets."""
        table, y, weights = self._read(X, y, sample_weight, reset=True)
        learner, y = self._new_learner(), without_stray(y, weights) if is_regressor(self) else y
        for rows, importances in passes(table, y, weights, np.random.default_rng(learner.seed)):
            learner.learn_many(table[rows], y[rows], importances)
        if is_regressor(self):  # The last few rows must not decide the predictions' mean.
            residuals = y[rows] - learner.predict_many(table[rows])
            learner._state.totals["target"]["centre"] += np.average(residuals, weights=importances)
        self.learner_ = learner
        return y

    def _continue(self, table: Any, y: Any, weights: Floats) -> None:
        learner = getattr(self, "learner_", None) or self._new_learner()
        learner.learn_many(table, y, weights)
        self.learner_ = learner

    def _read_for_prediction(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._read_table(X, reset=False)


class AutoRegressor(RegressorMixin, _Auto):  # type: ignore[misc]
    """`fta_streaming.AutoRegressor` for scikit-learn. X may be sparse or hold NaN, and a DataFrame may hold any column.

    Parameters
    ----------
    max_inputs : int
        The most columns and categories that it keeps.
    random_state : int, RandomState or None
        Chooses the first projections, and the order in which `fit` takes the rows.

    Attributes
    ----------
    learner_ : fta_streaming.AutoRegressor
        It knows the columns by their positions.

    Examples
    --------
    >>> import numpy as np
    >>> from fta_streaming.sklearn import AutoRegressor
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> AutoRegressor().fit(X, X[:, 0] ** 2).predict([[2.0]]).round()
    array([4.])
    """

    _learner_class = fta_streaming.AutoRegressor

    def _read_targets(self, y: Any) -> Any:
        y = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
        return read_each_number("y", y, len(y))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, take two shuffled passes, and match the targets' mean. Only the weights' ratios matter."""
        self._fit(X, y, sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn each row once, in order. A row's weight is its importance."""
        with _CONTINUING:
            self._continue(*self._read(X, y, sample_weight, reset=not hasattr(self, "learner_")))
        return self

    def predict(self, X: Any) -> Any:
        table = self._read_for_prediction(X)
        return self.learner_.predict_many(table)


class AutoClassifier(ClassifierMixin, _Auto):  # type: ignore[misc]
    """`fta_streaming.AutoClassifier` for scikit-learn, with the inputs and the parameters of `AutoRegressor`.

    Attributes
    ----------
    learner_ : fta_streaming.AutoClassifier
    classes_ : array
        The sorted labels, which are the columns of `predict_proba`. `partial_fit` adds those that are new.

    Examples
    --------
    >>> import numpy as np
    >>> from fta_streaming.sklearn import AutoClassifier
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> AutoClassifier().fit(X, np.where(abs(X[:, 0]) < 1, "near", "far")).predict([[0.2], [-2.0]]).tolist()
    ['near', 'far']
    """

    _learner_class = fta_streaming.AutoClassifier

    def _read_targets(self, y: Any) -> Any:
        y = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
        check_classification_targets(y)
        return y

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and take two shuffled passes. Only the ratios of the weights matter."""
        self.classes_ = np.unique(self._fit(X, y, sample_weight))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn each row once, in order. `classes` is optional: it gives labels that have yet to come their columns."""
        with _CONTINUING:
            table, y, weights = self._read(X, y, sample_weight, reset=not hasattr(self, "learner_"))
            known = getattr(self, "classes_", None)
            labels = unique_labels(*[each for each in (y, classes, known) if each is not None])
            try:
                self._continue(table, y, weights)
                known = labels
            finally:  # After Ctrl-C too, every class that was learned has its column.
                if known is not None:
                    self.classes_ = labels[np.isin(labels, known) | np.isin(labels, self.learner_.classes)]
        return self

    def predict_proba(self, X: Any) -> Any:
        """With a column for each of `classes_`. One that was never learned from has 0, unless none was."""
        table = self._read_for_prediction(X)
        with _CONTINUING:
            learned, labels, columns = self.learner_.predict_proba_many(table), self.learner_.classes, self.classes_
        probabilities = np.full((len(learned), len(columns)), 0.0 if labels else 1 / len(columns))
        probabilities[:, columns.searchsorted(labels)] = learned
        return probabilities

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class FTAFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replaces each column by its tiles, so that a linear model can fit curves. NaN activates no tile.

    Parameters
    ----------
    tiling : fta.Tiling, or a tuple of them, optional
        The default is ``fta.Tiling(-4, 4, 32, ramp="continuous")``. A value beyond a bound counts as that bound.
    standardize : bool
        Whether a `StandardScaler` acts first. Turn it off if the tiling is in the inputs' own units.
    sparse_output : bool
        Whether `transform` gives a SciPy CSR array. Turn it off for `set_output(transform="pandas")`.

    Examples
    --------
    >>> import fta
    >>> from fta_streaming.sklearn import FTAFeatures
    >>> features = FTAFeatures(fta.Tiling(0, 24, 4, eta=0), standardize=False)
    >>> features.fit_transform([[13.0], [2.0]]).toarray()
    array([[0., 0., 1., 0.],
           [1., 0., 0., 0.]])
    >>> features.get_feature_names_out(["hour"]).tolist()
    ['hour_tile0', 'hour_tile1', 'hour_tile2', 'hour_tile3']
    """

    def __init__(self, tiling: Any = None, *, standardize: bool = True, sparse_output: bool = True) -> None:
        self.tiling, self.standardize, self.sparse_output = tiling, standardize, sparse_output

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if hasattr(self, "scaler_"):
            del self.scaler_
        return self.partial_fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the means and deviations, which moves the tiles under a model that has learned from them."""
        refuse_masked("X", X)
        first = not hasattr(self, "scaler_")
        X = validate_data(self, without_wide_integers(X), reset=first, **_NUMBERS)
        for tiling in read_tilings(self.tiling):
            tiling.out_features(X.shape[1])  # Refuses bounds for another number of columns.
        scaler = StandardScaler(with_mean=self.standardize, with_std=self.standardize) if first else self.scaler_
        if not first and self.standardize:  # A column that has had no value has a mean of NaN, which would stay.
            empty = np.isnan(scaler.mean_)
            scaler.mean_[empty] = scaler.var_[empty] = 0
            scaler.n_samples_seen_ = np.where(empty, 0, scaler.n_samples_seen_)
        with np.errstate(invalid="ignore"):
            self.scaler_: Any = scaler.set_output(transform="default").partial_fit(X, sample_weight=sample_weight)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "scaler_")
        refuse_masked("X", X)
        X = validate_data(self, without_wide_integers(X), reset=False, **_NUMBERS)
        z, tilings = self.scaler_.transform(X), read_tilings(self.tiling)
        indices, values = fta.active_tiles(np.nan_to_num(z).clip(*outer_bounds(tilings)), tilings)
        kept = (values != 0) & np.repeat(~np.isnan(z), values.shape[1] // z.shape[1], axis=1)
        shape = len(z), z.shape[1] * sum(tiling.tiles for tiling in tilings)
        # Most of scikit-learn takes only 32-bit indices.
        index = np.int32 if max(shape[1], values.size) < 2**31 else np.int64
        row_ends = np.append(0, kept.sum(axis=1).cumsum())
        features = sparse.csr_array((values[kept], indices[kept].astype(index), row_ends.astype(index)), shape)
        return features if self.sparse_output else features.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self, "scaler_")
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        tiles = range(sum(tiling.tiles for tiling in read_tilings(self.tiling)))
        return np.array([f"{name}_tile{tile}" for name in names for tile in tiles], object)
