"""Many graphs run on one size of batch only. Other numbers of rows are given to them in several batches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fta_tf1._graph.nodes import Graph
from fta_tf1._graph.session import Session

_LARGEST_TRIED = 8192


class Batches:
    def __init__(self, graph: Graph, session: Session, inputs: list[str], outputs: list[str]) -> None:
        self._graph, self._session, self._inputs, self._outputs = graph, session, inputs, outputs
        self._size: int | None = None  # It is found when the graph first fails on some number of rows.

    def run(self, tensors: list[str], arrays: Sequence[Any]) -> list[Any]:
        if self._takes_whole(arrays):
            try:
                return self._run(tensors, arrays)
            except ValueError:
                if self._size or not (size := self._find_size(arrays)):
                    raise
                self._size = size
        parts = [self._run(tensors, [x[rows] for x in arrays]) for rows in self._rows(arrays)]
        joined = [np.concatenate(each) for each in zip(*parts, strict=True)]
        # A hidden layer may have several rows for each of the input's.
        return [x[: len(x) * len(arrays[0]) // self._rows(arrays).size] for x in joined]

    def gradients(self, of: Callable[..., list[Any]], arrays: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        """`of` gives the gradients of one batch, the inputs' first. `run` has had these arrays."""
        if self._takes_whole(arrays):
            return of(arrays, cotangents)
        count, inputs, batches = len(arrays[0]), len(arrays), self._rows(arrays)
        # The rows that fill up the last batch count for nothing.
        padded = [np.pad(y, [(0, batches.size - count)] + [(0, 0)] * (y.ndim - 1)) for y in cotangents]
        weights = zip(*(np.split(y, len(batches)) for y in padded), strict=True)
        parts = [of([x[rows] for x in arrays], each) for rows, each in zip(batches, weights, strict=True)]
        found = list(zip(*parts, strict=True))
        return [*(np.concatenate(each)[:count] for each in found[:inputs]), *map(sum, found[inputs:])]

    def _run(self, tensors: list[str], arrays: Sequence[Any]) -> list[Any]:
        return self._session.run(tensors, dict(zip(self._inputs, arrays, strict=True)))

    def _takes_whole(self, arrays: Sequence[Any]) -> bool:
        return self._size is None or _count(arrays) in (0, self._size)

    def _rows(self, arrays: Sequence[Any]) -> Any:
        """The rows of each batch. The last is filled up from the first."""
        assert self._size is not None
        return np.resize(np.arange(len(arrays[0])), (-(-len(arrays[0]) // self._size), self._size))

    def _find_size(self, arrays: Sequence[Any]) -> int | None:
        """The size may be that of a placeholder, or of any later tensor, as where the graph reshapes to 32 rows."""
        declared, later = (
            {shape[0] for name in names if (shape := self._graph.shape(name)) and shape[0]}
            for names in (self._inputs, self._graph.from_data)
        )
        sizes = declared or {size for size in later if size <= _LARGEST_TRIED}
        for size in sorted(sizes - {_count(arrays)}) if _count(arrays) else ():
            batch, found = [np.resize(x, (size, *x.shape[1:])) for x in arrays], None
            with suppress(ValueError):
                found = self._run(self._outputs, batch)
            if found is None:
                continue
            if all(y.shape[:1] == (size,) for y in found) and (size == 1 or self._rows_are_alone(batch, found)):
                return size
            raise ValueError(
                f"The graph takes only batches of {size} rows, but got {_count(arrays)}. They cannot be divided, since "
                "its outputs do not follow from each row alone."
            ) from None
        return None

    def _rows_are_alone(self, batch: Sequence[Any], outputs: Sequence[Any]) -> bool:
        """A recurrence reaches the last row, and a discounted return the first. Each is run among other values."""
        for row in 0, -1:
            changed = [(x == 0).astype(x.dtype) for x in batch]
            for new, x in zip(changed, batch, strict=True):
                new[row] = x[row]
            pairs = zip(outputs, self._run(self._outputs, changed), strict=True)
            if not all(np.allclose(a[row], b[row], equal_nan=True) for a, b in pairs):
                return False
        return True


def _count(arrays: Sequence[Any]) -> int:
    """The number of rows, or 0 if the arrays differ in it."""
    counts = {len(x) if x.ndim else 0 for x in arrays}
    return counts.pop() if len(counts) == 1 else 0
