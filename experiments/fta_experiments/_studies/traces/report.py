"""The study's figure and findings. A setting is chosen on the runs marked `chooses`, and judged on the others."""

from typing import Any

import numpy as np

from fta_experiments._runner.claims import Claims, Finding, NotRun, estimate, select
from fta_experiments._runner.experiment import Report
from fta_experiments._runner.figures import Panel, across

CAR, SWIFT = "mountain-car", "swifttd"
_GOOD, _CLOSE, _WIDER = 1.2, 1.1, 100
_UNSEEN = "temperature"  # Held out when the default first rate is chosen.


def _means(runs: Any, *, chooses: bool, **where: Any) -> Any:
    return select(runs, chooses=chooses, **where).groupby("size")["error"].mean()


def _tuned(runs: Any, problem: str, method: str) -> Any:
    """The reported runs of a method's best setting."""
    reported = select(runs, problem=problem, method=method, chooses=False)
    if method == SWIFT:
        return reported
    return select(reported, size=_means(runs, chooses=True, problem=problem, method=method).idxmin())


def _default_size(runs: Any) -> float:
    """The one first rate for self-tuning whose errors have the lowest geometric mean over the problems."""
    own = select(runs[runs["problem"] != _UNSEEN], method="self-tuning", chooses=True)
    return float(np.log(own.pivot_table("error", "size", "problem").dropna()).mean(axis=1).idxmin())


def _best(runs: Any, problem: str) -> Finding:
    words = []
    for method in select(runs, problem=problem)["method"].unique():
        own = _tuned(runs, problem, method)
        words.append(f"{method} {estimate(own['error'])} at {own['size'].iloc[0]:g}")
    sliding, rival = (_tuned(runs, problem, method)["error"].mean() for method in ("sliding", "true-online"))
    return Finding("; ".join(words), sliding <= _CLOSE * rival)


def _good_range(runs: Any, problem: str) -> Finding:
    limit, widths, words = _GOOD * _tuned(runs, problem, "true-online")["error"].mean(), [], []
    for method in ("sliding", "true-online"):
        means = _means(runs, chooses=False, problem=problem, method=method)
        sizes = means.index[means < limit]
        widths.append(sizes.max() / sizes.min() if len(sizes) else 0)
        words.append(f"{method} from {sizes.min():g} to {sizes.max():g}" if len(sizes) else f"{method} at none")
    return Finding("; ".join(words), widths[0] >= _WIDER * widths[1] if widths[1] else None)


def _divergence(runs: Any, problem: str) -> Finding:
    own = select(runs[runs["method"] != SWIFT], problem=problem, chooses=False)
    select(own, method="sliding")
    first = own[own["diverged"]].groupby("method")["size"].min()
    words = [f"{name} from {first[name]:g}" if name in first else f"{name} never" for name in own["method"].unique()]
    return Finding("; ".join(words), "sliding" not in first)


def _against_swift(runs: Any, problem: str) -> Finding:
    size = _default_size(runs)
    ours = select(runs, problem=problem, method="self-tuning", chooses=False, size=size)["error"]
    theirs = _tuned(runs, problem, SWIFT)["error"]
    ratio = ours.mean() / theirs.mean()
    return Finding(
        f"{estimate(ours)} from the first rate {size:g}, which is {ratio:.2f} times as much", ratio <= _CLOSE
    )


def _panel(runs: Any, problem: str) -> Panel:
    own = select(runs, problem=problem, chooses=False)
    lines = [across(name, each, "size", "error") for name, each in own.groupby("method", sort=False) if name != SWIFT]
    try:
        levels = {"SwiftTD, tuned": _tuned(runs, problem, SWIFT)["error"].mean()}
    except NotRun:
        levels = {}
    label, top = ("steps per arrival", 600) if problem == CAR else ("error, as a share of predicting 0", 1.4)
    return Panel(problem, "α, or the first rate, times x · x", label, lines, "x", top, levels)


def report(settings: Any, runs: Any) -> Report:
    claims, new = Claims(), "not in the papers"
    for problem in settings.problems:
        for claim, find in (
            ("at its best α, sliding is within 10% of true online at its own", _best),
            (f"sliding is near true online's best error over {_WIDER} times as wide a range of α", _good_range),
            ("sliding diverges at no α", _divergence),
            ("self-tuning rates at their default are within 10% of tuned SwiftTD", _against_swift),
        ):
            claims.judge(f"{problem}: {claim}", new, find, runs, problem)
    return Report({"step-sizes": [_panel(runs, problem) for problem in settings.problems]}, claims)
