"""The experiment `streaming`: a comparison of learners on groups of streams."""

from typing import Any

from fta_experiments._extras import require
from fta_experiments._runner.experiment import Experiment, Job, Report
from fta_experiments._studies.streaming.comparison import run
from fta_experiments._studies.streaming.comparison_report import claims, figures
from fta_experiments._studies.streaming.contenders import contenders
from fta_experiments._studies.streaming.settings import GROUPS, Streaming
from fta_experiments._studies.streaming.streams import SOURCES


def jobs(settings: Streaming) -> list[Job]:
    require("streaming")
    return [
        {"group": group, "stream": stream, "learner": learner}
        for group in settings.streams
        for stream in GROUPS[group]
        for learner in contenders(SOURCES[stream].classes)
    ]


def report(settings: Streaming, runs: Any) -> Report:
    return Report(figures(runs), claims(runs))


EXPERIMENT = Experiment(Streaming, jobs, run, report, {"streams": ("sample",), "steps": 2000})
