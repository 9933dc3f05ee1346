"""Each learner's error as a multiple of the best rival's on the same stream, and its speed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fta_experiments._runner.claims import Claims, Finding
from fta_experiments._runner.figures import Line, Panel
from fta_experiments._studies.streaming.comparison import column
from fta_experiments._studies.streaming.contenders import OURS
from fta_experiments._studies.streaming.validation import DELAY, STOP

NAMES = {
    OURS: "AutoRegressor, AutoClassifier",
    "linear": "River's linear model",
    "tree": "adaptive tree",
    "forest": "adaptive random forest",
    "mondrian": "Mondrian forest",
    "neighbours": "nearest neighbours",
    "wabbit": "Vowpal Wabbit",
}
LABELS = {"prompt": "prompt labels", "late": f"labels {DELAY} rows late", "frozen": f"no labels after {STOP:.0%}"}
_NEVER_FAR = 1.5


def tables(runs: Any, measure: str = "error", labels: str = "prompt") -> tuple[Any, Any]:
    """The relative errors and the speeds, with a row for each stream that has them and a column for each learner.

    A learner that ran both with and without scaling is represented by its better run.
    """
    # Jobs of earlier releases lack some measures. No mistake counts as half a mistake, so that ratios exist.
    values = np.maximum(runs.get(column(measure, labels), np.nan), (runs["classes"] > 0) * 0.5 / runs["examples"])
    runs = runs.assign(learner=runs["learner"].str.removeprefix("scaled "), value=values)
    kept = runs.sort_values("value").drop_duplicates(["stream", "learner"])
    errors, speeds = (
        kept.pivot(index="stream", columns="learner", values=name).loc[runs["stream"].unique(), list(NAMES)]
        for name in ("value", "examples_a_second")
    )
    return errors.div(errors.drop(columns=OURS).min(axis=1), axis=0).dropna(subset=OURS), speeds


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
        for labels, words in LABELS.items():
            for measure, claim, find in (
                ("error", "in the geometric mean, the error is below each stream's best rival's", _on_average),
                ("error", f"on no stream is the error above {_NEVER_FAR} times the best rival's", _at_worst),
                ("log_loss", "in the geometric mean, the log loss is below each stream's best rival's", _on_average),
            ):
                if len(ratios := tables(own, measure, labels)[0]):
                    found.judge(f"{group}, with {words}: {claim}", "no claim", find, ratios)
    return found


def _error_against_speed(runs: Any) -> Iterator[Panel]:
    for labels, words in LABELS.items():
        ratios, speeds = tables(runs, labels=labels)
        if len(ratios):
            errors, speeds = geometric_mean(ratios), geometric_mean(speeds)
            lines = [Line(NAMES[name], [speeds[name]], np.array([[errors[name]]])) for name in NAMES]
            title, levels = f"{len(ratios)} streams, {words}", {"best rival on each stream": 1}
            yield Panel(title, "examples a second", "error over the best rival's", lines, "x", levels=levels)


def figures(runs: Any) -> dict[str, list[Panel]]:
    groups = runs.groupby("group", sort=False)
    return {f"error-and-speed-{group}": list(_error_against_speed(own)) for group, own in groups}
