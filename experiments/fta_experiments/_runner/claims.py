"""A paper's claims, judged by the runs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fta_experiments._runner.bootstrap import HUGE, bounded, interval, resampled_means

# With fewer seeds, a bootstrap interval excludes 0 by chance far more often than 1 time in 20.
_FEWEST_SEEDS = 5


class Finding(NamedTuple):
    """What was measured, and whether the claim holds. None means that runs of this size cannot tell."""

    measured: str
    holds: bool | None


class NotRun(LookupError):
    """The settings leave out runs that a claim is about."""


def select(runs: Any, **values: Any) -> Any:
    """The rows of a table that have these values."""
    for column, value in values.items():
        runs = runs[runs[column] == value]
    if runs.empty:
        raise NotRun(values)
    return runs


def by_seed(runs: Any, column: str) -> Any:
    """One measure of runs that each have another seed. Two of these with the same seeds are compared pair by pair."""
    return runs.set_index("seed")[column].sort_index()


class Claims(list[dict[str, Any]]):
    def judge(self, claim: str, paper: str, find: Callable[..., Finding], *arguments: Any) -> None:
        try:
            measured, holds = find(*arguments)
        except NotRun:
            measured, holds = "not run", None
        self.append(
            {"claim": claim, "paper": paper, "measured": measured, "holds": None if holds is None else bool(holds)}
        )


def _number(value: float) -> str:
    return f"{value:.4g}" if abs(value) < HUGE**0.5 else f"{np.sign(value) * np.inf}"


def estimate(samples: Any) -> str:
    """A mean over seeds, with its interval."""
    low, high = interval(resampled_means(samples))
    return f"{_number(bounded(samples).mean())} [{_number(low)}, {_number(high)}]"


def _sign(a: Any, b: Any) -> tuple[str, int | None]:
    """The comparison in words, and the sign of mean(a) - mean(b): 0 if its interval includes 0."""
    if np.isnan(np.concatenate([a, b])).any():
        return "not measured in a diverged run", None
    paired = (
        isinstance(a, pd.Series) and isinstance(b, pd.Series) and a.index.name == "seed" and a.index.equals(b.index)
    )
    low, high = interval(resampled_means(a) - resampled_means(b, stream=0 if paired else 1))
    words = f"{_number(bounded(a).mean())} against {_number(bounded(b).mean())}"
    words += f"; {'paired ' * paired}difference [{_number(low)}, {_number(high)}]"
    if min(len(a), len(b)) < _FEWEST_SEEDS:
        return f"{words}; under {_FEWEST_SEEDS} seeds", None
    return words, int(low > 0) - int(high < 0)


def above(a: Any, b: Any) -> Finding:
    words, sign = _sign(a, b)
    return Finding(words, sign > 0 if sign else None)


def below(a: Any, b: Any) -> Finding:
    words, sign = _sign(a, b)
    return Finding(words, sign < 0 if sign else None)


def not_below(a: Any, b: Any) -> Finding:
    words, sign = _sign(a, b)
    return Finding(words, None if sign is None else sign >= 0)


def alike(a: Any, b: Any) -> Finding:
    words, sign = _sign(a, b)
    return Finding(words, None if sign is None else sign == 0)


def near(samples: Any, printed: float, tolerance: float) -> Finding:
    """Whether the mean is within `tolerance` of the paper's figure."""
    words = estimate(samples) if np.ndim(samples) else f"{samples:.{max(5, len(str(printed)))}g}"
    return Finding(words, abs(np.mean(samples) - printed) <= tolerance)
