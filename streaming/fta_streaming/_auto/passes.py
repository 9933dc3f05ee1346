"""The order in which scikit-learn's `fit` takes the rows of a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fta_streaming._auto.examples import tidy_rows
from fta_streaming._inputs import Floats, Indices, is_missing, is_sparse
from fta_streaming._moments import STRAY, WARM_UP

_PASSES, _SHORTEST_PASS = 2, 300
# Weights that are small whole multiples of the least one count as repeated rows, as scikit-learn expects. Others are
# importances, because a row that came a hundred times would be learned by heart.
_MOST_REPEATS = 5


def _row_numbers(table: Any, y: Any) -> Indices:
    """The same number for equal rows, in an order that does not depend on that of the rows."""
    if is_sparse(table):
        table = tidy_rows(table)
        stored = map(slice, table.indptr[:-1], table.indptr[1:])
        table = np.array([table.indices[own].tobytes() + table.data[own].tobytes() for own in stored], object)
    elif table.dtype == object:
        table = np.array([repr(["" if is_missing(cell) else str(cell) for cell in row]) for row in table], object)
    cells = np.unique(table, return_inverse=True)[1] if table.ndim == 1 else np.nan_to_num(table, nan=np.inf)
    return np.unique(np.column_stack([np.unique(y, return_inverse=True)[1], cells]), axis=0, return_inverse=True)[1]


def without_stray(y: Floats, weights: Floats) -> Floats:
    """One target that is far beyond all others counts as the next farthest. Each pass would make it seem to recur."""
    if len(used := y[weights > 0]) < WARM_UP:
        return y
    centre = np.median(used)
    second, farthest = np.sort(np.abs(used - centre))[-2:]
    return y.clip(centre - second, centre + second) if farthest > STRAY * second else y


def passes(table: Any, y: Any, weights: Floats, rng: np.random.Generator) -> Iterator[tuple[Indices, Floats]]:
    """For each pass, the shuffled rows and their importances. Each row that has a weight comes at least once.

    Equal rows are merged first, so that neither the rows' order matters, nor whether one is repeated or weighted.
    """
    if not len(used := np.flatnonzero(weights)):
        raise ValueError("sample_weight must have a weight that is not zero.")
    _, first, merged = np.unique(_row_numbers(table, y)[used], return_index=True, return_inverse=True)
    multiples = weights[used] / weights[used].min()
    if multiples.max() <= _MOST_REPEATS and np.allclose(multiples, multiples.round()):
        repeats, importances = np.bincount(merged, multiples.round()), np.ones(len(first))
    else:
        repeats = np.bincount(merged)
        importances = np.bincount(merged, weights[used] / weights.max()) / repeats
    ends = repeats.cumsum()
    count = max(int(ends[-1]), _SHORTEST_PASS)
    for _ in range(_PASSES):
        marks = (rng.permutation(count) + rng.random()) / count * ends[-1]
        drawn = ends[:-1].searchsorted(marks, side="right")
        yield used[first[drawn]], importances[drawn]
