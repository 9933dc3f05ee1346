"""The study's figures, and each network's comparison with the rival."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fta_experiments._runner.claims import Claims, Finding, above, below, by_seed, select
from fta_experiments._runner.experiment import Report
from fta_experiments._runner.figures import Panel, across, curve
from fta_experiments._studies.where_fta_helps.networks import NAMES, RIVAL
from fta_experiments._studies.where_fta_helps.settings import REGRESSIONS, Comparison

_ERROR = "test error over the best constant's"


def _curves(runs: Any, length: int, xlabel: str, ylabel: str, log: str = "") -> list[Panel]:
    """A panel for each task. `length` is where its horizontal axis ends."""
    panels = []
    for task, own in runs.groupby("task", sort=False):
        x = np.linspace(0, length, len(own["curve"].iloc[0]) + 1)[1:]
        lines = [curve(NAMES[name], same, x, "curve") for name, same in own.groupby("network", sort=False)]
        panels.append(Panel(task, xlabel, ylabel, lines, log))
    return panels


def _by_inputs(runs: Any) -> list[Panel]:
    return [
        Panel(
            f"Drifting inputs, difficulty {difficulty:g}" if difficulty else "Inputs that do not drift",
            "inputs",
            _ERROR,
            [across(NAMES[name], same, "inputs", "score") for name, same in own.groupby("network", sort=False)],
            "y",
        )
        for difficulty, own in runs.groupby("difficulty", sort=False)
    ]


def _figures(settings: Comparison, runs: Any) -> dict[str, list[Panel]]:
    def of(*parts: str) -> Any:
        return runs[runs["part"].isin(parts)]

    labels = "environment step", "return of a training episode"
    return {
        "regression": _by_inputs(of("regression")) if "regression" in settings.parts else [],
        "regression-curves": _curves(of(*REGRESSIONS), settings.regression_steps, "example", _ERROR, "y"),
        "images": _curves(of("images"), settings.permutations, "orders learned", "accuracy over these orders, %"),
        "dqn": [
            panel
            for part, own in of("control", "games").groupby("part", sort=False)
            for panel in _curves(own, settings.dqn_steps(part), *labels)
        ],
    }


def _against_rival(better: Callable[..., Finding], runs: Any, network: str) -> Finding:
    return better(*(by_seed(select(runs, network=name), "score") for name in (network, RIVAL)))


def report(settings: Comparison, runs: Any) -> Report:
    reported, claims = runs[runs["use"] == "reported"], Claims()
    for (part, task), own in reported.groupby(["part", "task"], sort=False):
        better = below if part in REGRESSIONS else above
        for network, rate in own[own["network"] != RIVAL].groupby("network", sort=False)["rate"].first().items():
            claim = f"{task}: {NAMES[network]}, at the rate {rate:g}, beats {NAMES[RIVAL]}"
            claims.judge(claim, "not compared", _against_rival, better, own, network)
    return Report(_figures(settings, reported), claims)
