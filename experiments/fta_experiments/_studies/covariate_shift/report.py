"""Figures 3 and 19 to 23, and the claims made about them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fta_experiments._data.walk import SPREAD, trajectory
from fta_experiments._runner.claims import Claims, Finding, above, alike, below, by_seed, select
from fta_experiments._runner.figures import Line, Panel, across, curve

NAMES = {"fta": "FTA", "relu": "ReLU", "large": "large ReLU"}
_LOSS = "final mean squared error"
_DOTS = 1000


def _tuned(runs: Any) -> Any:
    """The runs of the best learning rate, for each network, batch size and difficulty."""
    case = ["network", "batch", "difficulty"]
    means = runs.groupby([*case, "rate"], as_index=False)["final_loss"].mean()
    return runs.merge(means.loc[means.groupby(case)["final_loss"].idxmin(), [*case, "rate"]])


def _nearest(runs: Any, *wanted: float) -> list[float]:
    """The difficulties that were run nearest to these."""
    ran = np.sort(runs["difficulty"].unique())
    return list(dict.fromkeys(ran[np.abs(ran - each).argmin()] for each in wanted))


def _networks(runs: Any) -> list[tuple[str, Any]]:
    return [(name, own) for network, name in NAMES.items() if len(own := runs[runs["network"] == network])]


def _trajectory(difficulty: float, steps: int, segments: int) -> Panel:
    means, inputs = trajectory(0, difficulty, steps, segments, 1)
    shown = np.arange(0, steps, max(steps // _DOTS, 1))
    lines = [Line("inputs X", shown, inputs[shown].T, dots=True), Line("their mean S", shown, means[None, shown])]
    levels = {"equilibrium, +2 s.d.": 2 * SPREAD, "equilibrium, −2 s.d.": -2 * SPREAD}
    return Panel(f"Difficulty {difficulty:.2f}", "step", "input", lines, levels=levels)


def _final(title: str, tuned: Any) -> Panel:
    lines = [across(name, own, "difficulty", "final_loss") for name, own in _networks(tuned)]
    return Panel(title, "difficulty", _LOSS, lines, "y")


def _learning(tuned: Any, difficulty: float, steps: int) -> Panel:
    lines = []
    for name, own in _networks(tuned[tuned["difficulty"] == difficulty]):
        x = np.linspace(0, steps, len(own["curve"].iloc[0]) + 1)[1:]
        lines.append(curve(f"{name}, rate {own['rate'].iloc[0]:g}", own, x, "curve"))
    return Panel(f"Difficulty {difficulty:.2f}", "step", "mean squared error", lines, "y")


def _sensitivity(runs: Any, difficulty: float) -> Panel:
    lines = [across(name, own, "rate", "final_loss") for name, own in _networks(runs[runs["difficulty"] == difficulty])]
    return Panel(f"Difficulty {difficulty:.2f}", "learning rate", _LOSS, lines, "xy")


def figures(runs: Any, steps: int, segments: int) -> dict[str, list[Panel]]:
    tuned, ends = _tuned(runs), _nearest(runs, 0, 1)
    online, batched = tuned[tuned["batch"] == 1], tuned[tuned["batch"] > 1]
    main = online[online["network"] != "large"]
    return {
        "figure-3": [
            *(_trajectory(d, steps, segments) for d in (0.41, 0.98)),
            _final("One input an update", main),
        ],
        "figure-19": [_trajectory(d, steps, segments) for d in (0, 0.1, 0.26, 0.52, 0.72, 0.88)],
        "figure-20": [_learning(main, d, steps) for d in _nearest(runs, 0, 0.88, 1)],
        "figure-21": [_sensitivity(runs[runs["batch"] == 1], d) for d in _nearest(runs, 0, 0.5, 1)],
        "figure-22": [*(_learning(online, d, steps) for d in ends), _final("One input an update", online)]
        if len(main) < len(online)
        else [],
        "figure-23": [_final(f"{batched['batch'].max()} inputs an update", batched)],
    }


def _loss(tuned: Any, network: str, difficulty: float, batch: int = 1) -> Any:
    return by_seed(select(tuned, network=network, difficulty=difficulty, batch=batch), "final_loss")


def _compared(compare: Callable[[Any, Any], Finding], tuned: Any, first: Any, second: Any) -> Finding:
    return compare(_loss(tuned, *first), _loss(tuned, *second))


def _counted(compare: Callable[[Any, Any], Finding], tuned: Any, first: str, second: str, share: float) -> Finding:
    """Whether a comparison of two networks holds at this share of the difficulties."""
    verdicts = [_compared(compare, tuned, (first, d), (second, d)).holds for d in tuned["difficulty"].unique()]
    held, failed = (sum(verdict is not None and verdict == side for verdict in verdicts) for side in (True, False))
    needed, words = share * len(verdicts), f"at {held} of {len(verdicts)} difficulties, and not at {failed}"
    return Finding(words, True if held >= needed else False if len(verdicts) - failed < needed else None)


def _steadier(a: Any, b: Any) -> Finding:
    return below(*(np.square(each - each.mean()) for each in (a, b)))


def _rises_less(tuned: Any, easy: float, hard: float) -> Finding:
    return below(*(_loss(tuned, name, hard) - _loss(tuned, name, easy) for name in ("fta", "relu")))


def _lower_rates(runs: Any) -> Finding:
    tried = [select(runs, network=name, batch=1) for name in ("fta", "relu")]
    fta, relu = (_tuned(own).groupby("difficulty")["rate"].first() for own in tried)
    words = f"best rates {fta.min():g} to {fta.max():g}, against {relu.min():g} to {relu.max():g}"
    if set(tried[0]["rate"]) != set(tried[1]["rate"]):
        return Finding(f"{words}; they were not tried at the same rates", None)
    return Finding(f"{words}; lower at {(fta < relu).sum()} of {len(fta)} difficulties", (fta < relu).mean() > 0.5)


def claims(runs: Any, batch: int) -> Claims:
    found, tuned = Claims(), _tuned(runs)
    iid, hard = 0.0, 0.98
    mild = min((d for d in runs["difficulty"].unique() if 0.5 < d < 0.7), default=0.52)
    found.judge("FTA's final loss is below ReLU's", "at every difficulty", _counted, below, tuned, "fta", "relu", 1)
    found.judge("It varies less between runs", "at every difficulty", _counted, _steadier, tuned, "fta", "relu", 1)
    for claim, paper, compare, first, second in (
        ("Difficulty 0: FTA against ReLU", "lower", below, ("fta", iid), ("relu", iid)),
        (f"ReLU: difficulty {mild:.2f} against 0", "begins to deteriorate", above, ("relu", mild), ("relu", iid)),
        ("ReLU: difficulty 0.98 against 0", "much higher", above, ("relu", hard), ("relu", iid)),
        ("FTA: difficulty 0.88 against 0", "suffers only above 0.9", alike, ("fta", 0.8768), ("fta", iid)),
        ("Large ReLU: difficulty 0.98 against 0", "much higher", above, ("large", hard), ("large", iid)),
        ("Difficulty 0.98: FTA against large ReLU", "lower", below, ("fta", hard), ("large", hard)),
    ):
        found.judge(claim, paper, _compared, compare, tuned, first, second)
    found.judge("The loss's rise from difficulty 0 to 0.98, FTA against ReLU", "smaller", _rises_less, tuned, iid, hard)
    found.judge("FTA prefers lower learning rates than ReLU", "in general", _lower_rates, runs)
    found.judge("Large ReLU and ReLU do alike", "at most difficulties", _counted, alike, tuned, "large", "relu", 0.51)
    if batch > 1:
        for claim, paper, compare, first, second in (
            ("difficulty 0: FTA against ReLU", "the gap vanishes", alike, ("fta", iid), ("relu", iid)),
            ("ReLU: difficulty 0.98 against 0", "much higher", above, ("relu", hard), ("relu", iid)),
            ("difficulty 0.98: FTA against ReLU", "lower", below, ("fta", hard), ("relu", hard)),
        ):
            found.judge(
                f"Batch of {batch}, {claim}", paper, _compared, compare, tuned, (*first, batch), (*second, batch)
            )
    return found
