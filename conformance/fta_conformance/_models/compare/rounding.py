"""How far apart rounding can put two right results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_conformance._models.compare.models import is_float

MARGIN = 16
"""A difference counts when it is this many times the rounding error that was measured."""


def gap(a: Any, b: Any) -> Any:
    """|a - b|, where NaN equals NaN and is infinitely far from any number."""
    difference = np.abs(a - b)
    if np.isfinite(difference).all():
        return difference
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(difference), np.inf, difference))


def _row_sizes(values: Any) -> Any:
    return np.abs(values).max(axis=1, where=np.isfinite(values), initial=0).astype(float)


class Tolerance(NamedTuple):
    """A share of a row's largest number, or of a typical row's if that is more: a small sum may have large terms."""

    share: float
    typical: float

    def of(self, values: Any) -> Any:
        """(rows, numbers) gives (rows, 1)."""
        return self.share * np.maximum(_row_sizes(values), self.typical)[:, None]

    @classmethod
    def measure(cls, before: Any, after: Any, eps: float) -> "Tolerance":
        """From results before and after the inputs moved by their last bits, which rounds every step afresh.

        A deep or steep model magnifies its rounding errors, so no one figure would suit all models.
        """
        sizes = _row_sizes(before)
        typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
        moves = gap(before, after).max(axis=1) / np.maximum(sizes, typical or 1)
        noise = float(np.quantile(moves, 0.9, method="lower"))  # The largest moves may be jumps.
        return cls(min(MARGIN * (eps + noise), eps**0.5), typical)


class Nudger:
    """Moves floating-point inputs by a share of their size, in seeded random directions."""

    def __init__(self, sample: Sequence[Any]) -> None:
        self._random = np.random.default_rng(0)
        self._typical = [self._typical_sizes(x) if is_float(x) else None for x in sample]

    @staticmethod
    def _typical_sizes(x: Any) -> Any:
        sizes = np.ma.masked_equal(np.nan_to_num(np.abs(x), posinf=0), 0).reshape(len(x), -1)
        median: Any = np.ma.median
        overall = median(sizes) if sizes.count() else 1
        return np.ma.filled(median(sizes, axis=0), overall).reshape(x.shape[1:])

    def __call__(self, arrays: Sequence[Any], shares: Any) -> list[Any]:
        """`shares` is one number, or one for each row."""
        return [
            x if typical is None else self._move(x, typical, shares)
            for x, typical in zip(arrays, self._typical, strict=True)
        ]

    def _move(self, x: Any, typical: Any, shares: Any) -> Any:
        sizes = np.nan_to_num(np.abs(x), posinf=0) + typical
        sizes[::2] *= x[::2] != 0  # A zero may mean padding, so every other row keeps its zeros.
        steps = self._random.uniform(-1, 1, x.shape) * sizes
        return (x + (steps.T * shares).T).astype(x.dtype)
