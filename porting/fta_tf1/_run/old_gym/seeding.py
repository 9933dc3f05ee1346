"""Gym's way from a seed to random numbers, so that a seed gives the episodes that it gave then."""

import hashlib
import operator
import secrets
from typing import Any

import gymnasium
import numpy as np


class RandomState(np.random.RandomState):
    """Programs call `randint` and `randn`. Gymnasium's environments and spaces call `integers`."""

    def integers(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self.randint(low, high, size, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), self.get_state(legacy=False)  # NumPy's own would give its base class.


def np_random(seed: int | None = None) -> tuple[RandomState, int]:
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise gymnasium.error.Error(f"A seed must be a whole number of 0 or more, but got {seed!r}.")
    seed = create_seed(seed)
    high, low = divmod(hash_seed(seed), 2**32)
    return RandomState([low, high] if high else [low]), seed


def create_seed(a: int | None = None, max_bytes: int = 8) -> int:
    return secrets.randbits(8 * max_bytes) if a is None else operator.index(a) % (1 << 8 * max_bytes)


def hash_seed(seed: int | None = None, max_bytes: int = 8) -> int:
    text = str(create_seed(None, max_bytes) if seed is None else seed)
    return int.from_bytes(hashlib.sha512(text.encode()).digest()[:max_bytes], "little")
