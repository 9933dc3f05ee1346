"""The learners of the comparison, each with its defaults, and each given the data in the form that it needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import fta_streaming
from fta_experiments._streaming.streams import Stream


class Contender(NamedTuple):
    predict: Callable[[Any], Any]
    learn: Callable[[Any, Any], Any]
    examples: list[Any]


def _one_hot(stream: Stream) -> Stream:
    """Every category of the whole stream becomes an input of 0 or 1."""
    categories = dict.fromkeys(item for x, _ in stream for item in x.items() if isinstance(item[1], str))

    def encoded(x: dict[str, Any]) -> dict[str, float]:
        numbers = {key: value for key, value in x.items() if not isinstance(value, str)}
        return numbers | {f"{key}={value}": float(x[key] == value) for key, value in categories}

    return [(encoded(x), y) for x, y in stream]


def _auto(stream: Stream, classes: int) -> Contender:
    learner = fta_streaming.AutoClassifier() if classes else fta_streaming.AutoRegressor()
    return Contender(learner.predict, learner.learn, stream)


def _river(model: Any, stream: Stream) -> Contender:
    return Contender(model.predict_one, model.learn_one, stream)


def _linear(stream: Stream, classes: int) -> Contender:
    from river import linear_model

    heads: dict[int, Any] = {0: linear_model.LinearRegression, 2: linear_model.LogisticRegression}
    return _river(_scaled(heads.get(classes, linear_model.SoftmaxRegression)()), _one_hot(stream))


def _scaled(model: Any) -> Any:
    from river import preprocessing

    return preprocessing.StandardScaler() | model


def _tree(stream: Stream, classes: int) -> Contender:
    from river import tree

    kind = tree.HoeffdingAdaptiveTreeClassifier if classes else tree.HoeffdingAdaptiveTreeRegressor
    return _river(kind(seed=0), _one_hot(stream))


def _forest(stream: Stream, classes: int) -> Contender:
    from river import forest

    kind = forest.ARFClassifier if classes else forest.ARFRegressor
    return _river(kind(seed=0), _one_hot(stream))


def _scaled_tree(stream: Stream, classes: int) -> Contender:
    from river import tree

    return _river(_scaled(tree.HoeffdingAdaptiveTreeRegressor(seed=0)), _one_hot(stream))


def _scaled_forest(stream: Stream, classes: int) -> Contender:
    from river import forest

    return _river(_scaled(forest.ARFRegressor(seed=0)), _one_hot(stream))


def _mondrian(stream: Stream, classes: int) -> Contender:
    from river import forest

    return _river((forest.AMFClassifier if classes else forest.AMFRegressor)(seed=0), _one_hot(stream))


def _neighbours(stream: Stream, classes: int) -> Contender:
    from river import neighbors

    kind: Any = neighbors.KNNClassifier if classes else neighbors.KNNRegressor
    return _river(_scaled(kind(engine=kind().engine.clone({"seed": 0}))), _one_hot(stream))


def _wabbit(stream: Stream, classes: int) -> Contender:
    import vowpalwabbit

    model = vowpalwabbit.Workspace(arg_list=["--quiet", *(["--oaa", str(classes)] if classes else [])])
    first = int(classes > 0)  # It numbers classes from 1.
    rows = [("| " + " ".join(f"{i}:{value!r}" for i, value in enumerate(x.values())), y) for x, y in _one_hot(stream)]
    lines = [(features, f"{y + first!r} {features}") for features, y in rows]
    return Contender(lambda features: model.predict(features) - first, lambda _, line: model.learn(line), lines)


OURS = "auto"
CONTENDERS = {
    OURS: _auto,
    "linear": _linear,
    "tree": _tree,
    "forest": _forest,
    "mondrian": _mondrian,
    "neighbours": _neighbours,
    "wabbit": _wabbit,
    "scaled tree": _scaled_tree,
    "scaled forest": _scaled_forest,
}


def contenders(classes: int) -> list[str]:
    """A regression tree's leaves hold linear models. Scaling helps those but moves the splits, so it runs both ways."""
    return [name for name in CONTENDERS if not (classes and name.startswith("scaled"))]
