"""The measures of one learner on one stream, with labels that are prompt, late or stop coming."""

from typing import Any

import numpy as np

from fta_experiments._studies.streaming.contenders import Task

_LEAST_PROBABILITY = 0.001  # Trees and neighbours give some classes 0, whose log loss would be infinite.


def column(measure: str, labels: str) -> str:
    return measure if labels == "prompt" else f"{labels}_{measure}"


def scores(made: list[Any], task: Task) -> tuple[float, float]:
    """For predictions of the last rows, the weighted squared error or share of wrong classes, and the log loss."""
    if not made:
        return np.nan, np.nan
    targets = np.array([y for _, y in task.stream[-len(made) :]])
    weights = None if task.weights is None else task.weights[-len(made) :]
    if not task.classes:
        with np.errstate(all="ignore"):
            error = np.average(np.square(np.array(made, float) - targets), weights=weights)
        return np.nan_to_num(error, nan=np.inf, posinf=np.inf), np.nan
    wrong = [max(each, key=each.get, default=None) != y for each, y in zip(made, targets, strict=True)]
    chances = [max(each.get(y, 0.0), _LEAST_PROBABILITY) for each, y in zip(made, targets, strict=True)]
    return np.average(wrong, weights=weights), np.average(-np.log(chances), weights=weights)
