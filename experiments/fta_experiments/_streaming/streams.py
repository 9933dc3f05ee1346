"""The data: the piecewise random walk, and regression data that ships inside River and scikit-learn."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fta_experiments._shift.walk import target, trajectory

Stream = list[tuple[dict[str, float], float]]


def walk(seed: int, difficulty: float, steps: int, segments: int) -> Stream:
    inputs = trajectory(seed, difficulty, steps, segments, 1)[1][:, 0].astype(np.float64)
    return [({"x": x}, y) for x, y in zip(inputs.tolist(), target(inputs).tolist(), strict=True)]


def _from_river(name: str) -> Any:
    from river import datasets

    return getattr(datasets, name)()


def _water_flow() -> Iterable[Any]:
    """Its one feature is a timestamp. This predicts the flow from the hour of the day and the flow before."""
    pairs = itertools.pairwise(_from_river("WaterFlow"))
    return (({"hour": x["Time"].hour, "before": before}, y) for (_, before), (x, y) in pairs)


def _diabetes() -> Iterable[Any]:
    from sklearn.datasets import load_diabetes

    table = load_diabetes(scaled=False)
    names = table.feature_names
    return ((dict(zip(names, row, strict=True)), y) for row, y in zip(table.data, table.target, strict=True))


DATASETS: dict[str, Callable[[], Iterable[Any]]] = {
    "trump-approval": lambda: _from_river("TrumpApproval"),
    "chick-weights": lambda: _from_river("ChickWeights"),
    "water-flow": _water_flow,
    "diabetes": _diabetes,
}


def dataset(name: str) -> Stream:
    """The examples in their stored order and their own units."""
    return [({key: float(value) for key, value in x.items()}, float(y)) for x, y in DATASETS[name]()]
