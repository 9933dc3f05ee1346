"""`Regressor` with sliding and plain steps, and two linear models, at each of many step sizes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fta import step_rules
from fta_experiments._runner.experiment import Columns, Job
from fta_experiments._studies.streaming.streams import Stream, dataset, walk
from fta_experiments._studies.streaming.validation import progressive, timed
from fta_experiments._studies.streaming_step_sizes import rivals
from fta_experiments._studies.streaming_step_sizes.settings import StepSizes
from fta_streaming import Regressor

_DIVERGED = 100  # Times the error of always predicting 0.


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
