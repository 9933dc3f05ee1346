"""Experience replay. A transition is one row of one array, so that a batch reaches JAX in a single copy."""

from typing import Any, NamedTuple

import numpy as np


class Batch(NamedTuple):
    observation: Any
    action: Any
    reward: Any
    discount: Any
    observation_next: Any


def unpack(rows: Any, action_size: int = 1) -> Batch:
    inputs = (rows.shape[-1] - action_size - 2) // 2
    end = rows.shape[-1] - inputs
    return Batch(
        rows[..., :inputs], rows[..., inputs : end - 2], rows[..., end - 2], rows[..., end - 1], rows[..., end:]
    )


class Replay:
    def __init__(self, capacity: int, inputs: int, action_size: int) -> None:
        self._rows = np.empty((capacity, 2 * inputs + action_size + 2), dtype=np.float32)
        self._fields, self._added = unpack(self._rows, action_size), 0

    def add(self, *transition: Any) -> None:
        """Keep a transition, given as the fields of `Batch`, in place of the oldest."""
        row = self._added % len(self._rows)
        for field, value in zip(self._fields, transition, strict=True):
            field[row] = value
        self._added += 1

    def sample(self, count: int, rng: np.random.Generator) -> Any:
        return self._rows.take(rng.integers(min(self._added, len(self._rows)), size=count), axis=0)
