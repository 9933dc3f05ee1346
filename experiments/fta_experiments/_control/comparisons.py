"""Plots and claims that the control experiments share."""

from collections.abc import Callable, Collection
from typing import Any

import pandas as pd

from fta_experiments._control.variants import NAMES
from fta_experiments._runner.claims import Claims, Finding, above, near, select
from fta_experiments._runner.figures import Line, Panel, curve

_SMOOTHING = 10
_TABLE_1 = {"fta-double": (7, 4), "fta": (14, 8), "l1": (16, 10), "l2": (44, 34), "rbf": (99, 99)}


def smoothed(label: str, runs: Any, measure: str, variant: str = "", window: int = _SMOOTHING) -> Line:
    """The mean curve, each point of a run first averaged over the last `window` evaluations."""
    each = [pd.Series(values).rolling(window, min_periods=1).mean().to_numpy() for values in runs[f"{measure}_curve"]]
    return curve(label, runs.assign(smooth=each), runs["step_curve"].iloc[0], "smooth", variant)


def agent_lines(runs: Any, measure: str, window: int = _SMOOTHING) -> list[Line]:
    return [
        smoothed(NAMES[variant], own, measure, "target network" if target else "", window)
        for (variant, target), own in runs.groupby(["variant", "target"], sort=False)
    ]


def by_environment(
    runs: Any, variants: Collection[str], measure: str = "return", ylabel: str = "evaluation return"
) -> list[Panel]:
    """A panel for each environment, with the lines of these variants."""
    groups = runs[runs["variant"].isin(variants)].groupby("environment", sort=False)
    return [Panel(name, "environment step", ylabel, agent_lines(own, measure)) for name, own in groups]


def compared(
    runs: Any,
    first: dict[str, Any],
    second: dict[str, Any],
    compare: Callable[[Any, Any], Finding] = above,
    measure: str = "mean_return",
) -> Finding:
    return compare(select(runs, **first)[measure], select(runs, **second)[measure])


def agent(variant: str, *, target: bool = False) -> dict[str, Any]:
    return {"variant": variant, "target": target}


def judge_sparsity(claims: Claims, runs: Any, variant: str, where: dict[str, Any]) -> None:
    """A column of the paper's table 1, against the LunarLander runs that `where` picks."""

    def find(measure: str, percent: int) -> Finding:
        own = select(runs[runs["environment"].str.startswith("LunarLander-")], **where)
        return near(100 * own[f"mean_{measure}"], percent, 3)

    for measure, percent in zip(("instance", "overlap"), _TABLE_1[variant], strict=True):
        claim = f"LunarLander: {measure} sparsity of {NAMES[variant]} in %, to 3 points"
        claims.judge(claim, f"{percent}", find, measure, percent)
