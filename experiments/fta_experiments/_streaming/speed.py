"""Examples a second: one call to predict and one to learn from Python, at the default step size, in CPU time."""

import time
from typing import Any

from fta_experiments._streaming.rivals import RIVER_ALPHA, WABBIT_ALPHA, progressive, river_model, wabbit, wabbit_lines
from fta_experiments._streaming.streams import Stream
from fta_streaming import Regressor
from fta_streaming._spelling import StepRule


def _rate(predict: Any, learn: Any, examples: list[Any]) -> float:
    start = time.process_time()
    progressive(predict, learn, examples)
    return len(examples) / max(time.process_time() - start, 1e-9)


def of_regressor(stream: Stream, projections: int, rule: StepRule) -> float:
    learner = Regressor(rule=rule, projections=projections)
    return _rate(learner.predict, learner.learn, stream)


def of_river(stream: Stream) -> float:
    model = river_model(RIVER_ALPHA)
    return _rate(model.predict_one, model.learn_one, stream)


def of_wabbit(stream: Stream) -> float:
    with wabbit(WABBIT_ALPHA) as model:
        return _rate(model.predict, lambda _, line: model.learn(line), wabbit_lines(stream))
