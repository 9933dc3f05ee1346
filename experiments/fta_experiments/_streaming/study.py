"""The experiment `streaming`: its settings and jobs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fta import step_rules
from fta_experiments._extras import require
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._streaming import rivals, speed, sweep
from fta_experiments._streaming.report import claims, figures
from fta_experiments._streaming.streams import DATASETS, Stream, dataset, walk
from fta_streaming._learner import ALPHA

_STREAMS = ("walk", *DATASETS)
_DIVERGED = 100  # Times the error of always predicting 0.


def _grid(per_decade: int) -> tuple[float, ...]:
    return tuple(float(f"{alpha:.3g}") for alpha in np.logspace(-5, 4, 9 * per_decade + 1))


@dataclass(frozen=True)
class Streaming(Settings):
    streams: tuple[str, ...] = setting(_STREAMS, f"any of {', '.join(_STREAMS)}", choices=_STREAMS)
    alphas: tuple[float, ...] = setting(_grid(6), "step sizes; each learner also runs at its default", low=1e-30)
    warm_up: float = setting(0.1, "the first share of a stream, which is learned from but not scored", high=0.9)
    projections: int = setting(32, "of one more learner on the data sets; 0 leaves it out", high=10**4)
    timed: int = setting(1000, "the first examples of a stream, on which speed is measured", low=1)
    seeds: int = setting(5, "runs of the walk", low=1, high=10**4)
    difficulties: tuple[float, ...] = setting((0.0, 0.98), "of the walk; 0 is independent sampling", high=0.9999)
    steps: int = setting(20_000, "examples of the walk", low=2, high=10**6)
    segments: int = setting(50, "stretches of equal length in which the walk's mean stays put", low=1)


def jobs(settings: Streaming) -> list[Job]:
    require("streaming")
    if settings.steps % settings.segments:
        raise ValueError(f"segments={settings.segments} does not divide steps={settings.steps}.")
    walks = [{"difficulty": each, "seed": seed} for each in settings.difficulties for seed in range(settings.seeds)]
    # Seed -1 marks a data set, which has no randomness.
    return [
        {"stream": name, **own} for name in settings.streams for own in (walks if name == "walk" else [{"seed": -1}])
    ]


def _learners(settings: Streaming, stream: Stream, projections: int) -> Iterator[tuple[str, Any, float, Any, float]]:
    """Each learner's name, step sizes, default step size, predictions and examples a second."""
    start = stream[: settings.timed]
    ours, river, wabbit = (
        sorted({*settings.alphas, default}) for default in (ALPHA, rivals.RIVER_ALPHA, rivals.WABBIT_ALPHA)
    )
    variants: dict[int, dict[str, Any]] = {0: {"sliding": step_rules.sliding, "plain": step_rules.plain}}
    if projections:
        variants[projections] = {"projected": step_rules.sliding}
    for units, rules in variants.items():
        swept = sweep.predictions(stream, units, list(rules.values()), ours)
        for (name, rule), made in zip(rules.items(), swept, strict=True):
            yield name, ours, ALPHA, made, speed.of_regressor(start, units, rule)
    yield "river", river, rivals.RIVER_ALPHA, rivals.river_predictions(stream, river), speed.of_river(start)
    yield "wabbit", wabbit, rivals.WABBIT_ALPHA, rivals.wabbit_predictions(stream, wabbit), speed.of_wabbit(start)


def run(settings: Streaming, job: Job) -> Columns:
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


def report(settings: Streaming, runs: Any) -> Report:
    return Report(figures(runs), claims(runs))


EXPERIMENT = Experiment(Streaming, jobs, run, report, {"alphas": _grid(3), "steps": 2000, "timed": 300})
