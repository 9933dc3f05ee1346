"""The experiment `streaming`: a comparison of learners on groups of streams, and of step sizes on single streams."""

from typing import Any

from fta_experiments._extras import require
from fta_experiments._runner.claims import Claims
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._streaming import comparison, comparison_report, step_report, step_sizes
from fta_experiments._streaming.contenders import contenders
from fta_experiments._streaming.settings import GROUPS, SWEPT, Streaming, grid
from fta_experiments._streaming.streams import SOURCES


def jobs(settings: Streaming) -> list[Job]:
    require("streaming")
    if "walk" in settings.streams and settings.steps % settings.segments:
        raise ValueError(f"segments={settings.segments} does not divide steps={settings.steps}.")
    walks = [{"difficulty": each, "seed": seed} for each in settings.difficulties for seed in range(settings.seeds)]
    listed: list[Job] = []
    for name in settings.streams:
        if name in SWEPT:  # Seed -1 marks a data set, which has no randomness.
            listed += [{"stream": name, **own} for own in (walks if name == "walk" else [{"seed": -1}])]
        else:
            pairs = [(stream, learner) for stream in GROUPS[name] for learner in contenders(SOURCES[stream].classes)]
            listed += [{"group": name, "stream": stream, "learner": learner} for stream, learner in pairs]
    return listed


def run(settings: Streaming, job: Job) -> Columns:
    return (comparison.run if "group" in job else step_sizes.run)(settings, job)


def report(settings: Streaming, runs: Any) -> Report:
    figures: dict[str, Any] = {}
    claims = Claims()
    for part, column in ((comparison_report, "group"), (step_report, "alpha")):
        if column in runs:
            figures |= part.figures(own := runs.dropna(subset=column))
            claims += part.claims(own)
    return Report(figures, claims)


_QUICK = {"streams": ("sample",), "alphas": grid(3), "steps": 2000, "timed": 300}
EXPERIMENT = Experiment(Streaming, jobs, run, report, _QUICK, inherited=("streams",))
