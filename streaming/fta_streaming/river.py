"""The streaming learners as River estimators, and FTA as a River transformer."""

from typing import Any

import numpy as np

import fta
import fta_streaming
from fta._plumbing.extras import needing
from fta_streaming._auto.examples import present
from fta_streaming._features import outer_bounds, read_tilings
from fta_streaming._inputs import is_pandas
from fta_streaming._regressor import Regressor

with needing("river", "fta_streaming.river"):
    from river import base, preprocessing

__all__ = ["AutoClassifier", "AutoRegressor", "FTAFeatures", "FTARegressor"]


def _like(table: Any, values: Any, **names: Any) -> Any:
    """A Series or a DataFrame of results, with the table's index."""
    import pandas as pd

    index = table.index if is_pandas(table, "DataFrame") else None
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=index, **names)


class AutoRegressor(fta_streaming.AutoRegressor, base.MiniBatchRegressor):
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


class AutoClassifier(fta_streaming.AutoClassifier, base.MiniBatchClassifier):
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
        return _like(X, self._predict_table(X), columns=np.fromiter(self.classes, object))

    @property
    def _multiclass(self) -> bool:
        return True


class FTAFeatures(base.Transformer):
    """Replaces each number by its active tiles, named as in "area_tile17", so that a linear model can fit curves.

    A string becomes one feature, as in "town=Leeds". NaN and None give no feature.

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
    def _numbers(x: dict[Any, Any]) -> dict[Any, float]:
        numbers = {key: value for key, value in x.items() if not isinstance(value, str)}
        keys, values = present("x", tuple(numbers), numbers.values())
        return dict(zip(keys, values.tolist(), strict=True))

    def learn_one(self, x: dict[Any, Any]) -> None:
        if self.standardize:
            self._scaler.learn_one(self._numbers(x))

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        numbers, features = self._numbers(x), {}
        if numbers:
            numbers = self._scaler.transform_one(numbers) if self.standardize else numbers
            indices, values = fta.active_tiles(np.clip(list(numbers.values()), *self._bounds), self._tilings)
            keys, tiles = list(numbers), sum(each.tiles for each in self._tilings)
            pairs = zip(indices.tolist(), values.tolist(), strict=True)
            features = {f"{keys[index // tiles]}_tile{index % tiles}": value for index, value in pairs if value}
        return features | {f"{key}={value}": 1.0 for key, value in x.items() if isinstance(value, str)}


class FTARegressor(base.Regressor, Regressor):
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
