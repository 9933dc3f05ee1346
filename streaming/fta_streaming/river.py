"""The streaming regressor as a River estimator."""

from typing import Any

from fta_plumbing.extras import needing
from fta_streaming._regressor import Regressor

with needing("river", "fta_streaming.river"):
    from river import base

__all__ = ["FTARegressor"]


class FTARegressor(base.Regressor, Regressor):
    """`fta_streaming.Regressor`, with its parameters and its files, for River's pipelines, ensembles and evaluation.

    Examples
    --------
    >>> model = FTARegressor()
    >>> model.learn_one({"rooms": 3, "area": 72.5}, 250_000)
    >>> model.predict_one({"rooms": 3})
    250000.0
    """

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        """Learn from one example, whose importance is `w`."""
        self.learn(x, y, importance=w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self.predict(x)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha"}
