"""Each learner's error as a multiple of the best rival's on the same stream, and its speed."""

from typing import Any

import numpy as np

from fta_experiments._runner.claims import Claims, Finding
from fta_experiments._runner.figures import Line, Panel
from fta_experiments._studies.streaming.contenders import OURS

NAMES = {
    OURS: "AutoRegressor, AutoClassifier",
    "linear": "River's linear model",
    "tree": "adaptive tree",
    "forest": "adaptive random forest",
    "mondrian": "Mondrian forest",
    "neighbours": "nearest neighbours",
    "wabbit": "Vowpal Wabbit",
}
_NEVER_FAR = 1.5


def tables(runs: Any, measure: str = "error") -> tuple[Any, Any]:
    """The relative errors and the speeds, with a row for each stream and a column for each learner.

    A learner that ran both with and without scaling is represented by its better run.
    """
    runs = runs.assign(learner=runs["learner"].str.removeprefix("scaled "))
    # A classifier with no mistake counts as half a mistake, so that ratios exist.
    runs = runs.assign(error=np.maximum(runs["error"], (runs["classes"] > 0) * 0.5 / runs["examples"]))
    kept = runs.sort_values("error").drop_duplicates(["stream", "learner"])
    errors, speeds = (
        kept.pivot(index="stream", columns="learner", values=column).loc[runs["stream"].unique(), list(NAMES)]
        for column in (measure, "examples_a_second")
    )
    return errors.div(errors.drop(columns=OURS).min(axis=1), axis=0), speeds


def geometric_mean(values: Any) -> Any:
    return np.exp(np.log(values).mean())


def _on_average(ratios: Any) -> Finding:
    means = geometric_mean(ratios)
    return Finding("; ".join(f"{NAMES[name]} {mean:.2f}" for name, mean in means.dropna().items()), means[OURS] < 1)


def _at_worst(ratios: Any) -> Finding:
    own = ratios[OURS].sort_values(ascending=False)
    winners = ratios.drop(columns=OURS).idxmin(axis=1)
    lost = [f"{stream} {ratio:.2f} ({NAMES[winners[stream]]})" for stream, ratio in own[own > 1].items()]
    return Finding(f"it loses on {', '.join(lost) or 'none'}, of {len(own)} streams", own.max() <= _NEVER_FAR)


def claims(runs: Any) -> Claims:
    found = Claims()
    for group, own in runs.groupby("group", sort=False):
        for claim, find in (
            ("in the geometric mean, the error is below that of the best rival on each stream", _on_average),
            (f"on no stream is the error above {_NEVER_FAR} times the best rival's", _at_worst),
        ):
            found.judge(f"{group}: {claim}", "no claim", find, tables(own)[0])
        # Jobs of version 0.1.0 have no log loss.
        if "log_loss" in own and len(ratios := tables(own, "log_loss")[0].dropna(subset=OURS)):
            claim = "in the geometric mean, the log loss is below that of the best rival on each stream"
            found.judge(f"{group}: {claim}", "no claim", _on_average, ratios)
    return found


def _error_against_speed(group: str, runs: Any) -> Panel:
    ratios, speeds = tables(runs)
    lines = [
        Line(NAMES[name], [geometric_mean(speeds[name])], np.array([[geometric_mean(ratios[name])]])) for name in NAMES
    ]
    title = f"Geometric means over the {len(ratios)} {group} streams"
    return Panel(
        title, "examples a second", "error over the best rival's", lines, "x", levels={"best rival on each stream": 1}
    )


def figures(runs: Any) -> dict[str, list[Panel]]:
    return {
        f"error-and-speed-{group}": [_error_against_speed(group, own)]
        for group, own in runs.groupby("group", sort=False)
    }
