"""One learner, with its defaults, on one stream."""

from typing import Any

import numpy as np

from fta_experiments._runner.experiment import Columns, Job
from fta_experiments._studies.streaming.contenders import CONTENDERS, WITHOUT_PROBABILITIES, Task
from fta_experiments._studies.streaming.settings import Streaming
from fta_experiments._studies.streaming.streams import SOURCES, dataset
from fta_experiments._studies.streaming.validation import progressive, timed

_REHEARSED = 20  # Examples that another learner takes first, so that imports and compiling are not timed.
_LEAST_PROBABILITY = 0.001  # Trees and neighbours give some classes 0, whose log loss would be infinite.


def scores(made: Any, task: Task, first: int) -> tuple[float, float]:
    """The mean squared error or the share of wrong classes, and the log loss, both weighted by the importances."""
    made, targets = made[first:], np.array([y for _, y in task.stream[first:]])
    weights = None if task.weights is None else task.weights[first:]
    if not task.classes:
        with np.errstate(all="ignore"):
            error = np.average(np.square(made.astype(float) - targets), weights=weights)
        return np.nan_to_num(error, nan=np.inf, posinf=np.inf), np.nan
    wrong = [max(each, key=each.get, default=None) != y for each, y in zip(made, targets, strict=True)]
    chances = [max(each.get(y, 0.0), _LEAST_PROBABILITY) for each, y in zip(made, targets, strict=True)]
    return np.average(wrong, weights=weights), np.average(-np.log(chances), weights=weights)


def run(settings: Streaming, job: Job) -> Columns:
    source, stream = SOURCES[job["stream"]], dataset(job["stream"], settings.steps)
    weights = source.weigh(np.array([y for _, y in stream])) if source.weigh else None
    contender, task = CONTENDERS[job["learner"]], Task(stream, source.classes, weights)
    progressive(*contender(Task(stream[:_REHEARSED], source.classes)))
    made, rate = timed(*contender(task), source.delay)
    error, log_loss = scores(made, task, int(settings.warm_up * len(stream)))
    measures = {
        "error": np.array([error]),
        "log_loss": np.nan if job["learner"] in WITHOUT_PROBABILITIES else log_loss,
        "examples_a_second": rate,
        "diverged": not np.isfinite(error),
    }
    return {**job, "classes": source.classes, "examples": len(stream), "inputs": len(stream[0][0]), **measures}
