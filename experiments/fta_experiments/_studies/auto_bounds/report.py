"""Choose a candidate on the first seeds, and judge it on the others."""

from typing import Any

import numpy as np
import pandas as pd

from fta_experiments._control.comparisons import smoothed
from fta_experiments._runner.claims import Claims, Finding, below, by_seed, estimate
from fta_experiments._runner.figures import Panel, curve

FIXED, RANDOM = "fixed", "random"
_SHIPPED = "layer-4"
_TARGET = 10


def _split(runs: Any, choosing_seeds: int) -> tuple[Any, Any]:
    """The choosing and the reporting runs, each method at the rate that gave it the least loss in the former."""
    early = runs["seed"] < choosing_seeds
    means = runs[early].groupby(["task", "method", "rate"])["score"].mean()
    best = set(means.sort_values(kind="stable").groupby(["task", "method"]).head(1).index)
    kept = pd.MultiIndex.from_frame(runs[["task", "method", "rate"]]).isin(best)
    return runs[kept & early], runs[kept & ~early]


def _shortfalls(runs: Any) -> Any:
    """The runs, each with the percentage by which it falls short of the mean of its task's best fixed bound.

    A loss is relative to that bound's loss, and a return to that bound's distance from a random policy.
    """
    tasks = []
    for _, own in runs.groupby("task", sort=False):
        means = own.groupby("method")["score"].mean()
        fixed = means[means.index.str.startswith(FIXED)]
        best = fixed.idxmax() if RANDOM in means else fixed.idxmin()
        unit = -abs(means[best] - means[RANDOM]) if RANDOM in means else means[best]
        tasks.append(own.assign(best=best, shortfall=100 * (own["score"] - means[best]) / unit))
    return pd.concat(tasks).query("method != @RANDOM")


def _overall(runs: Any, method: str) -> Any:
    """Each seed's mean shortfall over the tasks. No task counts for more than 100% either way."""
    own = runs[runs["method"] == method]
    return own["shortfall"].clip(-100, 100).groupby(own["seed"]).mean()


def _within_target(runs: Any) -> Finding:
    shortfall = by_seed(runs, "shortfall")
    return Finding(f"{estimate(shortfall)}% short of {runs['best'].iloc[0]}", shortfall.mean() <= _TARGET)


def claims(runs: Any, choosing_seeds: int) -> Claims:
    choosing, reporting = map(_shortfalls, _split(runs, choosing_seeds))
    fixed = [method for method in reporting["method"].unique() if method.startswith(FIXED)]
    means = {method: _overall(choosing, method).mean() for method in choosing["method"].unique() if method not in fixed}
    winner = min(means, key=means.__getitem__)
    found, listed = Claims(), ", ".join(f"{method} {mean:.1f}%" for method, mean in means.items())
    claim = f"{_SHIPPED}, which is AutoFTA, has the least mean shortfall on the choosing seeds"
    found.judge(claim, "none", Finding, listed, winner == _SHIPPED if _SHIPPED in means else None)
    for task, own in reporting[reporting["method"] == winner].groupby("task", sort=False):
        found.judge(f"{task}: {winner} is within {_TARGET}% of the best fixed bound", "none", _within_target, own)
    for method in fixed:
        pair = _overall(reporting, winner), _overall(reporting, method)
        found.judge(f"Mean shortfall in %: {winner} beats {method}", "none", below, *pair)
    return found


def figures(runs: Any, choosing_seeds: int, shift_steps: int) -> dict[str, list[Panel]]:
    losses, returns = [], []
    for task, own in _split(runs, choosing_seeds)[1].groupby("task", sort=False):
        methods = dict(iter(own.groupby("method", sort=False)))
        if RANDOM in methods:
            level = {"random policy": methods.pop(RANDOM)["score"].mean()}
            lines = [smoothed(method, same, "return", window=5) for method, same in methods.items()]
            returns.append(Panel(task, "environment step", "evaluation return", lines, levels=level))
        else:
            steps = np.linspace(0, shift_steps, len(own["curve"].iloc[0]) + 1)[1:]
            lines = [curve(method, same, steps, "curve") for method, same in methods.items()]
            losses.append(Panel(task, "update", "mean squared error", lines, "y", top=1.0))
    return {"regression": losses, "control": returns}
