"""The streaming learners as River estimators, and FTA as a River transformer."""

import copy
import sys
from typing import Any

import numpy as np

import fta
import fta_streaming
from fta._plumbing.extras import needing
from fta_streaming._auto.tables import is_frame, rows_of
from fta_streaming._auto.values import Vocabulary, read_inputs
from fta_streaming._features import outer_bounds, read_tilings
from fta_streaming._inputs import is_pandas, is_polars
from fta_streaming._regressor import Regressor

with needing("river", "fta_streaming.river"):
    from river import base, preprocessing

__all__ = ["AutoClassifier", "AutoRegressor", "FTAFeatures", "FTARegressor"]


def _like(table: Any, values: Any, columns: Any = None) -> Any:
    """A Series of results, or with `columns` a DataFrame, in the table's own library. Without pandas, the array."""
    if is_polars(table, "DataFrame"):
        polars = sys.modules["polars"]
        if columns is None:
            return polars.Series(values.tolist(), strict=False)
        return polars.DataFrame(dict(zip(map(str, columns), values.T, strict=True)))
    try:
        import pandas as pd
    except ImportError:
        return values
    index = table.index if is_pandas(table, "DataFrame") else None
    return pd.Series(values, index) if columns is None else pd.DataFrame(values, index, np.fromiter(columns, object))


class _Cloned:
    def clone(self: Any, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Any:
        """River's `clone`. With `include_attributes` it keeps what was learned, and only `alpha` can be changed."""
        if not include_attributes:
            return base.Base.clone(self, new_params)
        clone = copy.deepcopy(self)  # River would copy each attribute apart, the lock too.
        clone.mutate(new_params or {})
        return clone


class AutoRegressor(_Cloned, fta_streaming.AutoRegressor, base.MiniBatchRegressor):
    """`fta_streaming.AutoRegressor`, with its parameters and its files, for River's pipelines and evaluation.

    Examples
    --------
    >>> from fta_streaming.river import AutoRegressor
    >>> model = AutoRegressor()
    >>> model.learn_one({"rooms": 3, "town": "Leeds"}, 250_000)
    >>> model.predict_one({"rooms": 3})
    250000.0
    """

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        """Learn from one example, whose importance is `w`."""
        self.learn(x, y, importance=w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self.predict(x)

    def learn_many(self, X: Any, y: Any, importance: Any = None, *, w: Any = None) -> Any:
        """As a loop of `learn_one`. `w` is River's name for `importance`."""
        return _like(X, super().learn_many(X, y, importance if w is None else w))

    def predict_many(self, X: Any) -> Any:
        return _like(X, super().predict_many(X))


class AutoClassifier(_Cloned, fta_streaming.AutoClassifier, base.MiniBatchClassifier):
    """`fta_streaming.AutoClassifier`, with its parameters and its files, for River's pipelines and evaluation.

    Examples
    --------
    >>> from fta_streaming.river import AutoClassifier
    >>> model = AutoClassifier()
    >>> model.learn_one({"links": 12, "sender": "unknown"}, "spam")
    >>> model.predict_proba_one({"links": 3})
    {'spam': 1.0}
    """

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn from one example, whose importance is `w`."""
        self.learn(x, y, importance=w)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.predict(x)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        return self.predict_proba(x)

    def learn_many(self, X: Any, y: Any, importance: Any = None, *, w: Any = None) -> Any:
        """As a loop of `learn_one`. `w` is River's name for `importance`."""
        return _like(X, super().learn_many(X, y, importance if w is None else w))

    def predict_many(self, X: Any) -> Any:
        return _like(X, super().predict_many(X))

    def predict_proba_many(self, X: Any) -> Any:
        with self._lock:
            return _like(X, super().predict_proba_many(X), self.classes)

    @property
    def _multiclass(self) -> bool:
        return True


class FTAFeatures(base.MiniBatchTransformer):
    """Replaces each number by its active tiles, named as in "area_tile17", so that a linear model can fit curves.

    Values are read as `AutoRegressor` reads them. A category becomes one feature, as in "town=Leeds", and NaN and None
    give none.

    Parameters
    ----------
    tiling : fta.Tiling, or a tuple of them, optional
        The default is ``fta.Tiling(-4, 4, 32, ramp="continuous")``. A value beyond a bound counts as that bound.
    standardize : bool
        Whether River's `StandardScaler` acts first. Turn it off if the tiling is in the inputs' own units.

    Examples
    --------
    >>> import fta
    >>> from fta_streaming.river import FTAFeatures
    >>> FTAFeatures(fta.Tiling(0, 24, 4, eta=0), standardize=False).transform_one({"hour": 13, "town": "Leeds"})
    {'hour_tile2': 1.0, 'town=Leeds': 1.0}
    """

    def __init__(self, tiling: fta.Tiling | tuple[fta.Tiling, ...] | None = None, standardize: bool = True) -> None:
        self.tiling, self.standardize = tiling, standardize
        self._tilings = read_tilings(tiling)
        self._scaler: Any = preprocessing.StandardScaler()
        self._bounds = outer_bounds(self._tilings)
        if any(isinstance(each.width, tuple) for each in self._tilings):
            raise ValueError("tiling has bounds for each unit in order, but a dict has no order. Give single bounds.")

    @staticmethod
    def _read(x: dict[Any, Any]) -> tuple[dict[Any, float], dict[str, float]]:
        """The numbers, and the categories' features."""
        unlearned = Vocabulary()
        x = dict(zip(unlearned.without_mark(tuple(x)), x.values(), strict=True))
        keys, values = read_inputs("x", tuple(x), x.values(), unlearned)
        numbers = dict(zip(keys, values.tolist(), strict=True))
        categories = [pair for pair in x.items() if isinstance(pair[1], str) and pair in numbers]
        return numbers, {f"{key}={text}": numbers.pop((key, text)) for key, text in categories}

    @staticmethod
    def _rows(X: Any) -> list[dict[Any, Any]]:
        if not is_frame(X):
            raise TypeError(f"X must be a pandas or polars DataFrame, but got {type(X)}.")
        return [dict(zip(X.columns, row, strict=True)) for row in rows_of(X)]

    def learn_one(self, x: dict[Any, Any]) -> None:
        if self.standardize:
            self._scaler.learn_one(self._read(x)[0])

    def learn_many(self, X: Any) -> None:
        """As a loop of `learn_one`."""
        for numbers, _ in [self._read(x) for x in self._rows(X)] if self.standardize else ():
            self._scaler.learn_one(numbers)

    def transform_many(self, X: Any) -> Any:
        """A DataFrame with a column for each feature that `transform_one` gives for some row, and 0 in the others."""
        rows = [self.transform_one(x) for x in self._rows(X)]
        columns = {name: i for i, name in enumerate(sorted({name for row in rows for name in row}))}
        values = np.zeros((len(rows), len(columns)))
        for own, row in zip(values, rows, strict=True):
            own[[columns[name] for name in row]] = list(row.values())
        return _like(X, values, columns)

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        (numbers, categories), features = self._read(x), {}
        if numbers:
            numbers = self._scaler.transform_one(numbers) if self.standardize else numbers
            indices, values = fta.active_tiles(np.clip(list(numbers.values()), *self._bounds), self._tilings)
            keys, tiles = list(numbers), sum(each.tiles for each in self._tilings)
            pairs = zip(indices.tolist(), values.tolist(), strict=True)
            features = {f"{keys[index // tiles]}_tile{index % tiles}": value for index, value in pairs if value}
        return features | categories


class FTARegressor(_Cloned, base.Regressor, Regressor):
    """`fta_streaming.Regressor`, with its parameters and its files, for River's pipelines, ensembles and evaluation.

    Examples
    --------
    >>> from fta_streaming.river import FTARegressor
    >>> model = FTARegressor()
    >>> model.learn_one({"rooms": 3, "area": 72.5}, 250_000)
    >>> model.predict_one({"rooms": 3})
    250000.0
    """

    __getstate__, __setstate__ = Regressor.__getstate__, Regressor.__setstate__  # River's own would come first.

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        """Learn from one example, whose importance is `w`."""
        self.learn(x, y, importance=w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self.predict(x)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha"}
