"""Each learner's error against the step size, and the four comparisons drawn from it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fta_experiments._runner.claims import Claims, Finding, below, by_seed, estimate, select
from fta_experiments._runner.figures import Panel, across

NAMES = {
    "sliding": "sliding",
    "plain": "plain",
    "projected": "sliding on projections",
    "river": "River",
    "wabbit": "Vowpal Wabbit",
}
_NEAR, _WIDER = 1.1, 100


class Range(NamedTuple):
    """An open range reaches an end of the grid, so its width is a lower bound."""

    low: float
    high: float
    open: bool

    @property
    def width(self) -> float:
        return self.high / self.low

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g} ({'at least ' * self.open}{self.width:,.1f}×)"


def good_range(runs: Any) -> Range:
    """The unbroken stretch of step sizes, around the best, whose mean error is within 10% of the best."""
    errors = runs.groupby("alpha")["error"].mean()
    best, far = errors.argmin(), np.flatnonzero(errors > _NEAR * errors.min())
    first, last = far[far < best].max(initial=-1) + 1, far[far > best].min(initial=len(errors)) - 1
    return Range(float(errors.index[first]), float(errors.index[last]), bool(first == 0 or last == len(errors) - 1))


def _learners(runs: Any) -> dict[str, Any]:
    return {name: own for name in NAMES if len(own := runs[runs["learner"] == name])}


def wider(runs: Any) -> Finding:
    sliding, plain = (good_range(select(runs, learner=name)) for name in ("sliding", "plain"))
    ratio = sliding.width / plain.width
    listed = "; ".join(f"{NAMES[name]} {good_range(own)}" for name, own in _learners(runs).items())
    undecided = plain.open if ratio >= _WIDER else sliding.open
    return Finding(f"{ratio:,.1f} times on this grid: {listed}", None if undecided else ratio >= _WIDER)


def _at_best(runs: Any) -> Any:
    return select(runs, alpha=runs.groupby("alpha")["error"].mean().idxmin())


def _at_default(runs: Any) -> Any:
    return select(runs, default=True)


def _leads(runs: Any, choose: Callable[[Any], Any], column: str, sign: int) -> Finding:
    """Whether sliding's measure, times `sign`, is below both River's and Vowpal Wabbit's."""
    chosen = {name: choose(own) for name, own in _learners(runs).items()}
    ours, *rivals = (
        sign * by_seed(choose(select(runs, learner=name)), column) for name in ("sliding", "river", "wabbit")
    )
    # A data set in its stored order is one run with no randomness, so its figures are compared as they are.
    single = runs["seed"].max() < 0
    verdicts = [bool(ours.item() < other.item()) if single else below(ours, other).holds for other in rivals]
    listed = "; ".join(
        f"{NAMES[name]} {f'{own[column].item():.4g}' if single else estimate(own[column])} at α={own['alpha'].max():g}"
        for name, own in chosen.items()
    )
    return Finding(listed, False if False in verdicts else None if None in verdicts else True)


def claims(runs: Any) -> Claims:
    found = Claims()
    for stream, own in runs.groupby("stream", sort=False):
        found.judge(
            f"{stream}: sliding's range of α within 10% of its best error is {_WIDER} times as wide as plain's",
            "no claim",
            wider,
            own,
        )
        for what, *arguments in (
            ("error at the best α", _at_best, "error", 1),
            ("error at the default α", _at_default, "error", 1),
            ("examples a second", _at_default, "examples_a_second", -1),
        ):
            found.judge(
                f"{stream}: sliding beats River and Vowpal Wabbit in {what}", "no claim", _leads, own, *arguments
            )
    return found


def _sensitivity(stream: str, runs: Any) -> Panel:
    lines = {name: across(NAMES[name], own, "alpha", "error") for name, own in _learners(runs).items()}
    # The learner that only some streams have comes last, so that the others keep their colours.
    ordered = [lines[name] for name in sorted(lines, key=lambda name: name == "projected")]
    top = 4 * max(line.samples.mean(axis=0).min() for line in ordered)
    return Panel(stream, "step size α", "mean squared error", ordered, "xy", top if np.isfinite(top) else None)


def figures(runs: Any) -> dict[str, list[Panel]]:
    return {"sensitivity": [_sensitivity(stream, own) for stream, own in runs.groupby("stream", sort=False)]}
