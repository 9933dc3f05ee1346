"""One learner, with its defaults, on one stream."""

import numpy as np

from fta_experiments._runner.experiment import Columns, Job
from fta_experiments._streaming.contenders import CONTENDERS
from fta_experiments._streaming.settings import Streaming
from fta_experiments._streaming.streams import SOURCES, dataset
from fta_experiments._streaming.validation import progressive, timed

_REHEARSED = 20  # Examples that another learner takes first, so that imports and compiling are not timed.


def run(settings: Streaming, job: Job) -> Columns:
    stream, classes = dataset(job["stream"], settings.steps), SOURCES[job["stream"]].classes
    contender = CONTENDERS[job["learner"]]
    progressive(*contender(stream[:_REHEARSED], classes))
    made, rate = timed(*contender(stream, classes))
    first = int(settings.warm_up * len(stream))
    made, targets = made[first:], np.array([y for _, y in stream[first:]])
    with np.errstate(all="ignore"):
        error = np.nan_to_num(
            np.mean(made != targets if classes else np.square(made - targets)), nan=np.inf, posinf=np.inf
        )
    measures = {"error": np.array([error]), "examples_a_second": rate, "diverged": not np.isfinite(error)}
    return {**job, "classes": classes, "examples": len(stream), "inputs": len(stream[0][0]), **measures}
