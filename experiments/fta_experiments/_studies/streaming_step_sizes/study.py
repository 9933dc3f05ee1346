"""The experiment `streaming-step-sizes`: `Regressor` and two linear models, at each of many step sizes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fta import step_rules
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.streaming.streams import Stream, dataset, walk
from fta_experiments._studies.streaming.validation import progressive, timed
from fta_experiments._studies.streaming_step_sizes import rivals
from fta_experiments._studies.streaming_step_sizes.report import claims, figures
from fta_streaming import Regressor

STREAMS = "walk", "trump-approval", "chick-weights", "water-flow", "diabetes"
_DIVERGED = 100  # Times the error of always predicting 0.


def grid(per_decade: int) -> tuple[float, ...]:
    return tuple(float(f"{alpha:.3g}") for alpha in np.logspace(-5, 4, 9 * per_decade + 1))


@dataclass(frozen=True)
class StepSizes(Settings):
    streams: tuple[str, ...] = setting(STREAMS, f"any of {', '.join(STREAMS)}", choices=STREAMS)
    warm_up: float = setting(0.1, "the first share of a stream, which is learned from but not scored", high=0.9)
    alphas: tuple[float, ...] = setting(grid(6), "step sizes; each learner also runs at its default", low=1e-30)
    projections: int = setting(32, "of one more learner on the data sets; 0 leaves it out", high=10**4)
    timed: int = setting(1000, "the first examples of a stream, on which speed is measured", low=1)
    seeds: int = setting(5, "runs of the walk", low=1, high=10**4)
    difficulties: tuple[float, ...] = setting((0.0, 0.98), "of the walk; 0 is independent sampling", high=0.9999)
    steps: int = setting(20_000, "examples of the walk", low=2, high=10**6)
    segments: int = setting(50, "stretches of equal length in which the walk's mean stays put", low=1)


def regressor_predictions(stream: Stream, alphas: Sequence[float], **settings: Any) -> Any:
    """With shape (alphas, examples). A learner whose weights overflow gets inf."""
    made = np.full((len(alphas), len(stream)), np.inf)
    for row, alpha in zip(made, alphas, strict=True):
        learner = Regressor(alpha=alpha, **settings)
        with suppress(OverflowError):
            row[:] = progressive(learner.predict, learner.learn, stream)
    return made


def _learners(settings: StepSizes, stream: Stream, projections: int) -> Iterator[tuple[str, Any, float, Any, float]]:
    """Each learner's name, step sizes, default step size, predictions and examples a second."""
    start, default = stream[: settings.timed], Regressor().alpha
    ours, river, wabbit = (
        sorted({*settings.alphas, each}) for each in (default, rivals.RIVER_ALPHA, rivals.WABBIT_ALPHA)
    )
    variants: dict[str, dict[str, Any]] = {"sliding": {}, "plain": {"rule": step_rules.plain}}
    if projections:
        variants["projected"] = {"projections": projections}
    for name, own in variants.items():
        made, learner = regressor_predictions(stream, ours, **own), Regressor(**own)
        yield name, ours, default, made, timed(learner.predict, learner.learn, start)[1]

    model = rivals.river_model(rivals.RIVER_ALPHA)
    rate = timed(model.predict_one, model.learn_one, start)[1]
    yield "river", river, rivals.RIVER_ALPHA, rivals.river_predictions(stream, river), rate

    with rivals.wabbit(rivals.WABBIT_ALPHA) as model:
        rate = timed(model.predict, lambda _, line: model.learn(line), rivals.wabbit_lines(start))[1]
    yield "wabbit", wabbit, rivals.WABBIT_ALPHA, rivals.wabbit_predictions(stream, wabbit), rate


def run(settings: StepSizes, job: Job) -> Columns:
    if job["stream"] == "walk":
        title, projections = f"walk, difficulty {job['difficulty']:g}", 0
        stream = walk(job["seed"], job["difficulty"], settings.steps, settings.segments)
    else:
        title, projections, stream = job["stream"], settings.projections, dataset(job["stream"])
    first = int(settings.warm_up * len(stream))
    targets, rows = np.array([y for _, y in stream[first:]]), []
    for name, alphas, default, made, rate in _learners(settings, stream, projections):
        with np.errstate(all="ignore"):
            errors = np.square(made[:, first:] - targets).mean(axis=1)
        for alpha, error in zip(alphas, np.where(np.isnan(errors), np.inf, errors), strict=True):
            rows.append((name, alpha, alpha == default, error, rate if alpha == default else np.nan))
    names = "learner", "alpha", "default", "error", "examples_a_second"
    columns = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    diverged = columns["error"] > _DIVERGED * np.square(targets).mean()
    return {"stream": title, "seed": job["seed"], **columns, "diverged": diverged}


def jobs(settings: StepSizes) -> list[Job]:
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
