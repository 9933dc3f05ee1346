"""Progressive validation: each example is predicted, and only then learned."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np


def progressive(predict: Callable[[Any], Any], learn: Callable[[Any, Any], Any], stream: Iterable[Any]) -> Any:
    """The predictions. A classifier that has none yet gives NaN."""
    made = []
    for x, y in stream:
        made.append(predict(x))
        learn(x, y)
    return np.array(made, float)


def timed(predict: Callable[[Any], Any], learn: Callable[[Any, Any], Any], stream: Sequence[Any]) -> tuple[Any, float]:
    """The predictions, and the examples in a second of CPU time."""
    start = time.process_time()
    made = progressive(predict, learn, stream)
    return made, len(stream) / max(time.process_time() - start, 1e-9)
