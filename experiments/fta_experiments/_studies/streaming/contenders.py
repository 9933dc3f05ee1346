"""The learners of the comparison, each with its defaults, and each given the data in the form that it needs."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import vowpalwabbit
from river import forest, linear_model, neighbors, preprocessing, tree

import fta_streaming
from fta_experiments._studies.streaming.streams import Stream


class Task(NamedTuple):
    stream: Stream
    classes: int
    weights: Any = None


class Contender(NamedTuple):
    """A classifier predicts a dict of probabilities."""

    predict: Callable[[Any], Any]
    learn: Callable[[Any, Any], Any]
    examples: list[Any]


def _for_rivals(task: Task) -> Task:
    """Every category of the whole stream becomes an input of 0 or 1, an absent count is 0, and weights average 1."""
    items = [item for x, _ in task.stream for item in x.items()]
    numbers = dict.fromkeys(key for key, value in items if not isinstance(value, str))
    categories = dict.fromkeys(item for item in items if isinstance(item[1], str))

    def encoded(x: dict[str, Any]) -> dict[str, float]:
        flags = {f"{key}={value}": float(x[key] == value) for key, value in categories}
        return {key: x.get(key, 0.0) for key in numbers} | flags

    weights = None if task.weights is None else task.weights / task.weights.mean()
    return Task([(encoded(x), y) for x, y in task.stream], task.classes, weights)


def _weighing(predict: Any, learn: Any, task: Task, keyword: str) -> Contender:
    if task.weights is None:
        return Contender(predict, learn, task.stream)
    examples = [(x, (y, weight)) for (x, y), weight in zip(task.stream, task.weights.tolist(), strict=True)]
    return Contender(predict, lambda x, pair: learn(x, pair[0], **{keyword: pair[1]}), examples)


def _auto(task: Task) -> Contender:
    learner: Any = fta_streaming.AutoClassifier() if task.classes else fta_streaming.AutoRegressor()
    return _weighing(learner.predict_proba if task.classes else learner.predict, learner.learn, task, "importance")


def _river(model: Any, task: Task, scaled: bool) -> Contender:
    if "w" not in inspect.signature(model.learn_one).parameters:  # Forests and neighbours take no weights.
        task = task._replace(weights=None)
    if scaled:
        model = preprocessing.StandardScaler() | model
    predict = model.predict_proba_one if task.classes else model.predict_one
    return _weighing(predict, model.learn_one, _for_rivals(task), "w")


def _linear(task: Task) -> Contender:
    heads: dict[int, Any] = {0: linear_model.LinearRegression, 2: linear_model.LogisticRegression}
    return _river(heads.get(task.classes, linear_model.SoftmaxRegression)(), task, scaled=True)


def _tree(task: Task, scaled: bool = False) -> Contender:
    kind = tree.HoeffdingAdaptiveTreeClassifier if task.classes else tree.HoeffdingAdaptiveTreeRegressor
    return _river(kind(seed=0), task, scaled)


def _forest(task: Task, scaled: bool = False) -> Contender:
    return _river((forest.ARFClassifier if task.classes else forest.ARFRegressor)(seed=0), task, scaled)


def _mondrian(task: Task) -> Contender:
    return _river((forest.AMFClassifier if task.classes else forest.AMFRegressor)(seed=0), task, scaled=False)


def _neighbours(task: Task) -> Contender:
    kind: Any = neighbors.KNNClassifier if task.classes else neighbors.KNNRegressor
    return _river(kind(engine=kind().engine.clone({"seed": 0})), task, scaled=True)


def _wabbit(task: Task) -> Contender:
    stream, classes, weights = _for_rivals(task)
    model = vowpalwabbit.Workspace(arg_list=["--quiet", *(["--oaa", str(classes)] if classes else [])])
    lines = []
    for (x, y), weight in zip(stream, np.ones(len(stream)) if weights is None else weights, strict=True):
        features = "| " + " ".join(f"{i}:{value!r}" for i, value in enumerate(x.values()))
        lines.append((features, f"{y + (classes > 0)!r} {weight:g} {features}"))  # It numbers classes from 1.
    predict = (lambda features: {model.predict(features) - 1: 1.0}) if classes else model.predict
    return Contender(predict, lambda _, line: model.learn(line), lines)


OURS = "auto"
CONTENDERS: dict[str, Callable[[Task], Contender]] = {
    OURS: _auto,
    "linear": _linear,
    "tree": _tree,
    "forest": _forest,
    "mondrian": _mondrian,
    "neighbours": _neighbours,
    "wabbit": _wabbit,
    "scaled tree": partial(_tree, scaled=True),
    "scaled forest": partial(_forest, scaled=True),
}
WITHOUT_PROBABILITIES = {"wabbit"}  # With its default loss, it only names a class.


def contenders(classes: int) -> list[str]:
    """A regression tree's leaves hold linear models. Scaling helps those but moves the splits, so it runs both ways."""
    return [name for name in CONTENDERS if not (classes and name.startswith("scaled"))]
