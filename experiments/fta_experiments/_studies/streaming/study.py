"""The experiment `streaming`: a comparison of learners on groups of streams."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.streaming.comparison import column, scores
from fta_experiments._studies.streaming.comparison_report import claims, figures
from fta_experiments._studies.streaming.contenders import CONTENDERS, WITHOUT_PROBABILITIES, Task, contenders
from fta_experiments._studies.streaming.streams import AWKWARD, LONGEST, REPORTED, SOURCES, TUNING, dataset
from fta_experiments._studies.streaming.validation import progressive, three_ways

_UNTIMED = 20  # Examples that another learner takes first, so that imports and compiling are not timed.
GROUPS = {
    "tuning": (*TUNING,),
    "reported": (*REPORTED,),
    "awkward": (*AWKWARD,),
    "sample": ("el-nino", "solar-flares", "party", "sea-drift"),
}


@dataclass(frozen=True)
class Streaming(Settings):
    streams: tuple[str, ...] = setting(
        ("tuning", "reported", "awkward"), f"any of the groups {', '.join(GROUPS)}", choices=GROUPS
    )
    warm_up: float = setting(0.1, "the first share of a stream, which is learned from but not scored", high=0.9)
    steps: int = setting(20_000, f"the most examples of a stream; none has more than {LONGEST:,}", low=2, high=10**6)


def jobs(settings: Streaming) -> list[Job]:
    return [
        {"group": group, "stream": stream, "learner": learner}
        for group in settings.streams
        for stream in GROUPS[group]
        for learner in contenders(SOURCES[stream].classes)
    ]


def run(settings: Streaming, job: Job) -> Columns:
    source, stream = SOURCES[job["stream"]], dataset(job["stream"], settings.steps)
    weights = source.weigh(np.array([y for _, y in stream])) if source.weigh else None
    contender, task = CONTENDERS[job["learner"]], Task(stream, source.classes, weights)
    progressive(*contender(Task(stream[:_UNTIMED], source.classes)))
    predictions, rate = three_ways(*contender(task), int(settings.warm_up * len(stream)))
    measures: Columns = {}
    for labels, made in predictions.items():
        error, log_loss = scores(made, task)
        measures[column("error", labels)] = np.array([error])
        measures[column("log_loss", labels)] = np.nan if job["learner"] in WITHOUT_PROBABILITIES else log_loss
    sizes = {"classes": source.classes, "examples": len(stream), "inputs": len(stream[0][0])}
    return {**job, **sizes, **measures, "examples_a_second": rate, "diverged": not np.isfinite(measures["error"])}


def report(settings: Streaming, runs: Any) -> Report:
    return Report(figures(runs), claims(runs))


EXPERIMENT = Experiment(Streaming, jobs, run, report, {"streams": ("sample",), "steps": 2000})
