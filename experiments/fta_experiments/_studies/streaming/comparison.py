"""One learner, with its defaults, on one stream, with labels that are prompt, late or stop coming."""

from typing import Any

import numpy as np

from fta_experiments._runner.experiment import Columns, Job
from fta_experiments._studies.streaming.contenders import CONTENDERS, WITHOUT_PROBABILITIES, Task
from fta_experiments._studies.streaming.settings import Streaming
from fta_experiments._studies.streaming.streams import SOURCES, dataset
from fta_experiments._studies.streaming.validation import progressive, three_ways

_REHEARSED = 20  # Examples that another learner takes first, so that imports and compiling are not timed.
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


def run(settings: Streaming, job: Job) -> Columns:
    source, stream = SOURCES[job["stream"]], dataset(job["stream"], settings.steps)
    weights = source.weigh(np.array([y for _, y in stream])) if source.weigh else None
    contender, task = CONTENDERS[job["learner"]], Task(stream, source.classes, weights)
    progressive(*contender(Task(stream[:_REHEARSED], source.classes)))
    predictions, rate = three_ways(*contender(task), int(settings.warm_up * len(stream)))
    measures: Columns = {}
    for labels, made in predictions.items():
        error, log_loss = scores(made, task)
        measures[column("error", labels)] = np.array([error])
        measures[column("log_loss", labels)] = np.nan if job["learner"] in WITHOUT_PROBABILITIES else log_loss
    sizes = {"classes": source.classes, "examples": len(stream), "inputs": len(stream[0][0])}
    return {**job, **sizes, **measures, "examples_a_second": rate, "diverged": not np.isfinite(measures["error"])}
