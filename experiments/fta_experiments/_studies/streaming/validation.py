"""Progressive validation: each example is predicted, and only then learned."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Predict = Callable[[Any], Any]
Learn = Callable[[Any, Any], Any]

DELAY = 48  # Rows by which a late label follows its example.
STOP = 0.8  # The share of a stream after which a frozen learner gets no more labels.


def progressive(predict: Predict, learn: Learn, stream: Sequence[Any]) -> Any:
    """The predictions."""
    made = []
    for x, y in stream:
        made.append(predict(x))
        learn(x, y)
    return np.array(made)


def timed(predict: Predict, learn: Learn, stream: Sequence[Any]) -> tuple[Any, float]:
    """The predictions, and the examples in a second of CPU time."""
    start = time.process_time()
    made = progressive(predict, learn, stream)
    return made, len(stream) / max(time.process_time() - start, 1e-9)


def three_ways(predict: Predict, learn: Learn, stream: Sequence[Any], warm_up: int) -> tuple[dict[str, Any], float]:
    """For prompt labels, late labels and none, the predictions for the stream's last rows. Then the examples a second.

    One pass serves all three. A learner that has learned the first n rows is the one that predicts row n if labels are
    prompt, row n + `DELAY` if they are late, and every later row if it stops there. It first learns `warm_up` rows.
    """
    prompt, late, frozen, seconds = [], [], [], 1e-9
    for row, (x, y) in enumerate(stream):
        if warm_up <= row < len(stream) - DELAY:
            late.append(predict(stream[row + DELAY][0]))
        if row == int(STOP * len(stream)):
            frozen = [predict(later) for later, _ in stream[row:]]
        start = time.process_time()
        prompt.append(predict(x))
        learn(x, y)
        seconds += time.process_time() - start
    return {"prompt": prompt[warm_up:], "late": late, "frozen": frozen}, len(stream) / seconds
