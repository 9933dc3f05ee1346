"""Compare the candidates with the baselines, and a diagnosis's verdict with whether the run learned."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

import fta
from fta_experiments._runner.claims import Claims, Finding, by_seed, not_below, select
from fta_experiments._runner.figures import Line, Panel, curve
from fta_experiments._studies.settings.candidates import design_of
from fta_experiments._studies.settings.runs import ROWS, STAGES

RELU, RECOMMENDED = "relu", "norm+fta:-3:3:12:continuous"
_BASELINES = RELU, "norm+relu"
_LEARNED = 0.5
"""A run has learned if it got this share of the way from chance to ReLU's mean score."""


def _not_behind(runs: Any, candidate: str, baseline: str) -> Finding:
    return not_below(*(by_seed(select(runs, candidate=each), "score") for each in (candidate, baseline)))


def compare(reported: Any) -> tuple[list[Panel], Claims]:
    claims, panels = Claims(), []
    for task, own in reported.groupby("task", sort=False):
        steps = np.arange(1, STAGES + 1) * own["steps"].iloc[0] // STAGES
        lines = [curve(name, each, steps, "curve") for name, each in own.groupby("candidate", sort=False)]
        panels.append(Panel(task, "step", "minus the test loss" if task == "regression" else "return", lines))
        for candidate, baseline in itertools.product(own["candidate"].unique(), _BASELINES):
            if candidate != baseline:
                claim = f"{task}: {candidate} is not behind {baseline}"
                claims.judge(claim, "none", _not_behind, own, candidate, baseline)
    return panels, claims


def _diagnosed(runs: Any, units: int) -> Any:
    """The runs, each with the verdict and the metrics of its inputs half way through."""
    rows = []
    for candidate, inputs in zip(runs["candidate"], runs["inputs"], strict=True):
        z = inputs.reshape(STAGES, ROWS, units)[STAGES // 2 - 1]
        diagnosis = fta.diagnose(z, design_of(candidate, units).tilings[1])
        rows.append({"verdict": diagnosis.verdict, **diagnosis.metrics})
    return runs.join(pd.DataFrame(rows, runs.index))


def _fine_learns_more(runs: Any) -> Finding:
    learned, fine = runs["progress"] >= _LEARNED, runs["verdict"] == "fine"
    counts = [f"{verdict} {each.sum()} of {len(each)}" for verdict, each in learned.groupby(runs["verdict"])]
    holds = None if fine.all() or not fine.any() else learned[fine].mean() > learned[~fine].mean()
    return Finding(f"runs that learned: {', '.join(counts)}", holds)


def judge_verdicts(runs: Any, units: int) -> tuple[list[Panel], Claims]:
    """`runs` are the probes and the reported runs. A run's progress is 0 at chance and 1 at ReLU's mean score."""
    relu = runs["task"].map(runs[(runs["candidate"] == RELU) & ~runs["probe"]].groupby("task")["score"].mean())
    runs = runs.assign(progress=(runs["score"] - runs["chance"]) / (relu - runs["chance"]))
    tiled, claims = runs[runs["candidate"].str.contains("fta") & ~runs["diverged"] & runs["progress"].notna()], Claims()
    if tiled.empty:
        return [], claims
    tiled = _diagnosed(tiled, units)
    for probe, own in tiled.groupby("probe"):
        claim = f"Among the {'probes' if probe else 'candidates'}, runs that a diagnosis calls fine learn more often"
        claims.judge(claim, "none", _fine_learns_more, own)
    panels = []
    for metric, title in {"tiles_spanned": "Too wide", "out_of_range": "Too narrow, or off centre"}.items():
        lines = [
            Line(verdict, own[metric].to_numpy(), own["progress"].to_numpy()[None], dots=True)
            for verdict, own in tiled.groupby("verdict")
        ]
        panels.append(Panel(title, metric, "score (chance 0, ReLU 1)", lines, top=3, levels={"learned": _LEARNED}))
    return panels, claims
