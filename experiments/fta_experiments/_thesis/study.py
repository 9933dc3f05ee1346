"""What the thesis's experiments share: a sweep over step sizes, its plots, and the usual claims about it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from fta import step_rules
from fta_experiments._runner.claims import Finding, by_seed, select
from fta_experiments._runner.experiment import Columns
from fta_experiments._runner.figures import Line, Panel, across, curve
from fta_experiments._thesis.problem import Floats, StepRule

RULES: dict[str, StepRule] = {
    "plain": step_rules.plain,
    "sliding": step_rules.sliding,
    "normalized": step_rules.normalized(0.0),
    "implicit": step_rules.implicit,
    "capped": step_rules.capped,
}
_DIVERGED = 100


def doublings(unit: float, first: int, last: int) -> tuple[float, ...]:
    return tuple(float(f"{unit * 2.0**power:.12g}") for power in range(first, last + 1))


def _edges(length: int, points: int) -> Any:
    return np.linspace(0, length, min(length, points) + 1).round().astype(int)


def diverged(errors: Floats, start: Any) -> Any:
    """Whether runs end far above `start`, the error at w = 0."""
    return errors[..., -1] > _DIVERGED * start


def tabulate(
    errors: Floats,
    seeds: Iterable[int],
    grid: Mapping[str, Any],
    start: Any,
    points: int,
    **measures: Callable[[Floats], Any],
) -> Columns:
    """One row for each seed and learner, from what `learn` returned. `start` is the error at w = 0.

    `rmsve` is a run's mean error, and `curve` its means over at most `points` stretches.
    """
    keys = {"seed": np.reshape(list(seeds), (-1, *[1] * (errors.ndim - 2))), **grid, "start": start}
    columns = {name: np.broadcast_to(key, errors.shape[:-1]).ravel() for name, key in keys.items()}
    rows, edges = errors.reshape(-1, errors.shape[-1]), _edges(errors.shape[-1], points)
    with np.errstate(over="ignore", invalid="ignore"):
        columns |= {"rmsve": rows.mean(axis=1)} | {name: measure(rows) for name, measure in measures.items()}
        columns["curve"] = (np.add.reduceat(rows, edges[:-1], axis=1) / np.diff(edges)).astype(np.float32)
    return columns | {"diverged": diverged(rows, columns["start"])}


def best(runs: Any, measure: str = "rmsve") -> Any:
    """The runs of the step size, and decay if there is one, whose mean is lowest."""
    keys = [key for key in ("alpha", "tau") if key in runs]
    means = runs.groupby(keys, as_index=False)[measure].mean()
    return select(runs, **means.loc[means[measure].idxmin(), keys])


def learning_line(label: str, runs: Any, length: int) -> Line:
    """The curve of runs that share a step size."""
    first = runs.iloc[0]
    decay = f", τ={first['tau']:g}" if first.get("tau", np.inf) < np.inf else ""
    return curve(f"{label}, α={first['alpha']:.4g}{decay}", runs, _edges(length, len(first["curve"]))[1:], "curve")


def learning_panel(title: str, runs: Any, length: int, unit: str, measure: str = "rmsve", log: str = "") -> Panel:
    """Each rule's curve at its best step size."""
    lines = [learning_line(rule, best(own, measure), length) for rule, own in runs.groupby("rule", sort=False)]
    top = None if max(line.samples.max() for line in lines) < 1.3 * runs["start"].mean() else 1.3 * runs["start"].mean()
    return Panel(title, unit, "RMSVE", lines, log, top)


def sensitivity_panel(title: str, runs: Any, measure: str = "rmsve") -> Panel:
    """Each rule's mean error against the step size, at the best decay for that step size."""
    lines = []
    for rule, own in runs.groupby("rule", sort=False):
        kept = np.concatenate([best(same, measure).index for _, same in own.groupby("alpha")])
        lines.append(across(rule, own.loc[kept], "alpha", measure))
    start = runs["start"].mean()
    return Panel(title, "step size α", "mean RMSVE", lines, "x", 1.3 * start, {"w = 0": start})


def useful_alphas(runs: Any) -> Any:
    """The step sizes whose mean error, at some decay, is below the error at w = 0."""
    means = runs.groupby([key for key in ("alpha", "tau") if key in runs])["rmsve"].mean().groupby("alpha").min()
    return means.index[means < runs["start"].mean()]


def wider_range(runs: Any, where: Mapping[str, Any]) -> Finding:
    plain, sliding = (useful_alphas(select(runs, rule=rule, **where)) for rule in ("plain", "sliding"))
    tried = select(runs, **where)["alpha"].nunique()
    words = f"of {tried} step sizes, {len(sliding)} beat w = 0 (up to {sliding.max():.3g})"
    words += f", against {len(plain)} (up to {plain.max():.3g})"
    return Finding(words, None if len(plain) == len(sliding) == tried else len(sliding) > len(plain))


def sliding_against_plain(
    compare: Callable[[Any, Any], Finding],
    runs: Any,
    where: Mapping[str, Any],
    measure: str = "rmsve",
    chosen_by: str | None = None,
) -> Finding:
    """Compare the two rules, each at the step size that is best for `chosen_by`, or else for the measure."""
    winners = (best(select(runs, rule=rule, **where), chosen_by or measure) for rule in ("sliding", "plain"))
    return compare(*(by_seed(each, measure) for each in winners))


def best_alpha_is(printed: float, runs: Any, where: Mapping[str, Any], measure: str = "rmsve") -> Finding:
    winners = best(select(runs, **where), measure)
    alpha = winners["alpha"].iloc[0]
    return Finding(f"{alpha:g}, with mean RMSVE {winners[measure].mean():.4g}", np.isclose(alpha, printed, atol=0))
