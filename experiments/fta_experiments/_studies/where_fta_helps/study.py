"""The experiment `where-fta-helps`. A job tunes one network on one task, and then runs it on other seeds."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fta_experiments._control import environments
from fta_experiments._runner.experiment import Columns, Experiment, Job
from fta_experiments._studies.where_fta_helps import control, images, regression
from fta_experiments._studies.where_fta_helps.report import report
from fta_experiments._studies.where_fta_helps.settings import REGRESSIONS, STAGES, Comparison

_RUN = dict.fromkeys(REGRESSIONS, regression.run) | {"images": images.run, "control": control.run, "games": control.run}


def _tasks(settings: Comparison, part: str) -> list[Job]:
    if part == "regression":
        return [
            {"task": f"{inputs} input{'s' * (inputs > 1)}, difficulty {drift:g}", "inputs": inputs, "difficulty": drift}
            for drift, inputs in itertools.product(settings.difficulties, settings.inputs)
        ]
    if part == "large-inputs":
        return [{"task": "8 inputs times 30, difficulty 0.88", "inputs": 8, "difficulty": 0.88, "scale": 30}]
    if part == "images":
        images.data(settings.fashion_mnist)
        return [{"task": "permuted Fashion-MNIST"}]
    for name in getattr(settings, part):
        environments.check(name, discrete=True)
    return [{"task": name} for name in getattr(settings, part)]


def jobs(settings: Comparison) -> list[Job]:
    factors = {"regression_steps": math.lcm(STAGES, regression.SEGMENTS), "control_steps": STAGES, "game_steps": STAGES}
    for name, factor in factors.items():
        if getattr(settings, name) % factor:
            raise ValueError(f"{name} must be a multiple of {factor}, but got {name}={getattr(settings, name)}.")
    return [
        {"part": part, **task, "network": network}
        for part in settings.parts
        for task in _tasks(settings, part)
        for network in settings.networks
    ]


def best_rate(rates: Sequence[float], scores: Callable[[list[float]], Any]) -> float:
    """Try the middle three rates, and go on outwards until both neighbours of the best are no better."""
    rates = sorted(rates)
    best = len(rates) // 2
    tried: dict[float, float] = {}
    while new := [rate for rate in rates[max(best - 1, 0) : best + 2] if rate not in tried]:
        tried |= zip(new, scores(new), strict=True)
        # A tie, as between rates that all learn nothing, keeps the rate that was the best so far.
        best = rates.index(max([rates[best], *tried], key=tried.__getitem__))
    return rates[best]


def run(settings: Comparison, job: Job) -> Columns:
    batches: list[Columns] = []

    def scores(use: str, rates: list[float], seeds: range) -> Any:
        cases = list(itertools.product(rates, seeds))
        runs = _RUN[job["part"]](settings, job, cases)
        labels = {"use": [use] * len(cases), "rate": [rate for rate, _ in cases], "seed": [seed for _, seed in cases]}
        measures = {"score": runs.scores, "diverged": runs.diverged, "curve": runs.curves}
        batches.append(labels | measures | {"parameters": [runs.parameters] * len(cases)})
        return runs.scores.reshape(len(rates), -1).mean(axis=1)

    tuning, reported = settings.seed_ranges(job["part"])
    sign = -1 if job["part"] in REGRESSIONS else 1
    rate = best_rate(settings.rates, lambda rates: sign * scores("tuning", rates, tuning))
    scores("reported", [rate], reported)
    return job | {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


_QUICK = {"parts": ("regression",), "networks": ("norm-relu", "norm-fta"), "inputs": (1, 4), "difficulties": (0.88,)}
EXPERIMENT = Experiment(Comparison, jobs, run, report, _QUICK)
