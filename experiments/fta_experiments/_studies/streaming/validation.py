"""Progressive validation: each example is predicted, and only then learned."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Predict = Callable[[Any], Any]
Learn = Callable[[Any, Any], Any]


def progressive(predict: Predict, learn: Learn, stream: Sequence[Any], delay: int = 0) -> Any:
    """The predictions. An example is learned once `delay` later ones have been predicted."""
    made = []
    for row, (x, _) in enumerate(stream):
        made.append(predict(x))
        if row >= delay:
            learn(*stream[row - delay])
    return np.array(made)


def timed(predict: Predict, learn: Learn, stream: Sequence[Any], delay: int = 0) -> tuple[Any, float]:
    """The predictions, and the examples in a second of CPU time."""
    start = time.process_time()
    made = progressive(predict, learn, stream, delay)
    return made, len(stream) / max(time.process_time() - start, 1e-9)
