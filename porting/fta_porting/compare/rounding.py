"""How far apart rounding can put two right results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import is_float

MARGIN = 16
"""A difference counts when it is this many times the rounding error that was measured."""
UNMEASURED = 256
"""In epsilons. The tolerance for a number that no nudge moves, as behind integer inputs."""
_LARGE = 100  # Beyond any logit or log-probability, and below any mask.
_EVIDENCE = 8  # The fewest values that make a measurement.


def gap(a: Any, b: Any) -> Any:
    """|a - b|, where NaN equals NaN and is infinitely far from any number."""
    difference = np.abs(a - b)
    if np.isfinite(difference).all():
        return difference
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(difference), np.inf, difference))


def _row_sizes(values: Any) -> Any:
    return np.abs(values).max(axis=1, where=np.isfinite(values), initial=0).astype(float)


def _quantile_of_positive(values: Any, share: float) -> tuple[Any, Any]:
    """For each column, that quantile or 0 if there are too few to tell, and how many there are."""
    positive = (values > 0) & np.isfinite(values)
    count = positive.sum(axis=0)
    if len(values) < _EVIDENCE:
        return np.zeros(count.shape), count
    ordered = np.sort(np.where(positive, values, np.inf), axis=0)
    found = np.take_along_axis(ordered, (share * (count - 1)).astype(int).clip(0)[None], axis=0)[0]
    return np.where(count >= _EVIDENCE, found, 0), count


def spread(values: Any) -> Any:
    """About the standard deviation of each column, or 0 if it has too few different values.

    It is read from the steps between neighbouring values. So it ignores outliers, and also a mask's -1e9, however many
    rows have that.
    """
    step, count = _quantile_of_positive(np.diff(np.sort(values.astype(float), axis=0), axis=0), 0.25)
    return step * count


def typical_sizes(outputs: Sequence[Any]) -> Any:
    """For each number of a row, the size of the terms that it is likely to be a sum of."""
    sizes = []
    for output in outputs:
        values = output.reshape(len(output), -1)
        own = spread(values)
        # Numbers that are seldom on, or are known from few rows, say more together.
        sizes.append(np.where(own > 0, own, spread(values[:, own == 0].reshape(-1, 1))))
    return np.concatenate(sizes)


def either(ours: Any, theirs: Any) -> Any:
    """One framework may round worse than the other, as Flax's norms do. But a faulty model must not excuse itself."""
    return np.minimum(np.maximum(ours, theirs), MARGIN * np.minimum(ours, theirs))


def is_measured(moves: Any) -> Any:
    return np.count_nonzero(moves, axis=0) >= _EVIDENCE


class OutputTolerance(NamedTuple):
    """One for each number of a row. It is measured on that number alone, in this row and in the others."""

    share: Any
    floor: Any

    def of(self, values: Any) -> Any:
        return np.maximum(self.share * np.where(np.isfinite(values), np.abs(values), 0), self.floor)

    @classmethod
    def measure(cls, outputs: Sequence[Any], moves: Any, sizes: Any, eps: float) -> "OutputTolerance":
        """`moves` show how the outputs changed when the inputs moved by their last bits, which rounds each step afresh.

        A deep or steep model magnifies its rounding errors, so no one figure would suit all models.
        """
        values = np.concatenate([each.reshape(len(each), -1) for each in outputs], axis=1)
        usual = spread(values)
        own = np.maximum(np.abs(values), usual)
        relative, _ = _quantile_of_positive(moves / own, 0.9)  # The largest moves may be jumps.
        # A large number's move, or one in a number's own last bits, says nothing about the small numbers of other rows.
        telling = (moves > 4 * eps * np.abs(values)) & (np.abs(values) < np.maximum(_LARGE, MARGIN * usual))
        absolute, _ = _quantile_of_positive(np.where(telling, moves, 0), 0.5)
        share = np.where(relative > 0, np.minimum(MARGIN * (eps + relative), eps**0.5), UNMEASURED * eps)
        # A small sum may have terms as large as its neighbours. They limit its own measure, and cannot raise it.
        unit = np.concatenate([np.full(each[0].size, unit_of(each)) for each in outputs])
        largest = eps**0.5 * np.maximum(usual, unit)
        floor = np.maximum(share * np.where(relative > 0, usual, sizes), np.minimum(MARGIN * absolute, largest))
        # A sigmoid or a log-softmax near 0 is a difference of numbers near 1.
        return cls(share, np.maximum(floor, 4 * eps * unit))


def unit_of(output: Any) -> float:
    """1, or the size of the output's largest number if that is less. Masks and other large numbers do not count."""
    sizes = np.abs(output.astype(float))
    return min(1.0, float(sizes.max(where=sizes < _LARGE, initial=0)))


class Tolerance(NamedTuple):
    """For gradients and FTA's inputs: a share of a row's largest number, or of a typical row's if that is more."""

    share: float
    typical: float

    def of(self, values: Any) -> Any:
        """(rows, numbers) gives (rows, 1)."""
        return self.share * np.maximum(_row_sizes(values), self.typical)[:, None]

    @classmethod
    def measure(cls, before: Any, after: Any, eps: float) -> "Tolerance":
        sizes = _row_sizes(before)
        typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
        moves = gap(before, after).max(axis=1) / np.maximum(sizes, typical or 1)
        noise = float(np.quantile(moves, 0.9, method="lower"))  # The largest moves may be jumps.
        return cls(min(MARGIN * (eps + noise), eps**0.5), typical)


def _is_mask(x: Any) -> Any:
    """Which inputs are only ever 0, 1, or one large negative number."""
    return np.all((x == 0) | (x == 1) | (x == min(float(x.min()), -_LARGE)), axis=0)


class Nudger:
    """Moves floating-point inputs by a share of their size, in seeded random directions."""

    def __init__(self, sample: Sequence[Any]) -> None:
        self._random = np.random.default_rng(0)
        self._typical = [self._typical_sizes(x) if is_float(x) else None for x in sample]
        # A mask is exact, and its last bit may be worth 100 in the outputs. It moves only if all else is fixed.
        self._free = [is_float(x) & ~_is_mask(x) for x in sample]
        if not any(free.any() for free in self._free):
            self._free = [~free for free in self._free]
        self.free = np.concatenate(
            [[], *(free.ravel() for x, free in zip(sample, self._free, strict=True) if is_float(x))]
        )
        """For each floating-point number of a row, whether it moves."""

    @staticmethod
    def _typical_sizes(x: Any) -> Any:
        sizes = np.ma.masked_equal(np.nan_to_num(np.abs(x), posinf=0), 0).reshape(len(x), -1)
        median: Any = np.ma.median
        overall = median(sizes) if sizes.count() else 1
        return np.ma.filled(median(sizes, axis=0), overall).reshape(x.shape[1:])

    def __call__(self, arrays: Sequence[Any], shares: Any) -> list[Any]:
        """`shares` is one number, or one for each row."""
        return [
            x if typical is None else np.where(free, self._move(x, typical, shares), x)
            for x, typical, free in zip(arrays, self._typical, self._free, strict=True)
        ]

    def _move(self, x: Any, typical: Any, shares: Any) -> Any:
        sizes = np.nan_to_num(np.abs(x), posinf=0)
        largest = sizes.max(axis=tuple(range(1, x.ndim)), keepdims=True)
        sizes += np.minimum(typical, np.where(largest > 0, MARGIN * largest, np.inf))  # A small row stays small.
        sizes[::2] *= x[::2] != 0  # A zero may mean padding, so every other row keeps its zeros.
        steps = self._random.uniform(-1, 1, x.shape) * sizes
        return (x + (steps.T * shares).T).astype(x.dtype)
