"""The experiment `streaming-step-sizes`."""

from typing import Any

from fta_experiments._extras import require
from fta_experiments._runner.experiment import Experiment, Job, Report
from fta_experiments._studies.streaming_step_sizes.report import claims, figures
from fta_experiments._studies.streaming_step_sizes.runs import run
from fta_experiments._studies.streaming_step_sizes.settings import StepSizes, grid


def jobs(settings: StepSizes) -> list[Job]:
    require("streaming")
    if "walk" in settings.streams and settings.steps % settings.segments:
        raise ValueError(f"segments={settings.segments} does not divide steps={settings.steps}.")
    walks = [{"difficulty": each, "seed": seed} for each in settings.difficulties for seed in range(settings.seeds)]
    # Seed -1 marks a data set, which has no randomness.
    return [
        {"stream": name, **own} for name in settings.streams for own in (walks if name == "walk" else [{"seed": -1}])
    ]


def report(settings: StepSizes, runs: Any) -> Report:
    return Report(figures(runs), claims(runs))


EXPERIMENT = Experiment(StepSizes, jobs, run, report, {"alphas": grid(3), "steps": 2000, "timed": 300})
