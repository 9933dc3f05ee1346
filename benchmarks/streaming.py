"""The streaming learners beside River's, called from Python."""

import os
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any
from unittest.mock import patch

import numpy as np
from river import forest, linear_model, preprocessing, tree

from benchmarks.timing import micros, print_table, race
from fta._arrays import kernels_enabled
from fta_streaming import AutoClassifier, AutoRegressor, Regressor, TDPredictor

BLOCK = 1000


def data(inputs: int, classes: int = 0) -> tuple[Any, Any]:
    """Friedman's function of the first five inputs. Classes are equally common bands of it."""
    rng = np.random.default_rng(0)
    x = rng.random((5 * BLOCK, inputs))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    y += rng.normal(size=len(y))
    return x, y.argsort().argsort() * classes // len(y) if classes else y


def from_dicts(predict: Any, learn: Any, x: Any, y: Any) -> Callable[[], None]:
    """A job that predicts and learns the next example. The first few hundred are learned beforehand."""
    examples = cycle(
        [({f"x{i}": v for i, v in enumerate(row)}, t) for row, t in zip(x.tolist(), y.tolist(), strict=True)]
    )

    def job() -> None:
        example, target = next(examples)
        predict(example)
        learn(example, target)

    for _ in range(300):
        job()
    return job


def ours(learner: Any, x: Any, y: Any) -> Callable[[], None]:
    if isinstance(learner, TDPredictor):
        return from_dicts(learner.predict, lambda example, reward: learner.learn(example, reward, 0.9, example), x, y)
    return from_dicts(learner.predict, learner.learn, x, y)


def rivers(model: Any, x: Any, y: Any) -> Callable[[], None]:
    return from_dicts(model.predict_one, model.learn_one, x, y)


def in_blocks(learner: Any, x: Any, y: Any) -> Callable[[], object]:
    blocks = cycle(zip(np.split(x, 5), np.split(y, 5), strict=True))
    return lambda: learner.learn_many(*next(blocks))


def rows(classes: int) -> Iterator[tuple[str, ...]]:
    x, y = data(10, classes)
    auto = AutoClassifier if classes else AutoRegressor
    linear = {0: linear_model.LinearRegression, 2: linear_model.LogisticRegression}.get(
        classes, linear_model.SoftmaxRegression
    )
    trees = {
        "River's adaptive tree": tree.HoeffdingAdaptiveTreeClassifier
        if classes
        else tree.HoeffdingAdaptiveTreeRegressor,
        "River's random forest": forest.ARFClassifier if classes else forest.ARFRegressor,
        "River's Mondrian forest": forest.AMFClassifier if classes else forest.AMFRegressor,
    }
    jobs = {f"`{auto.__name__}`": ours(auto(), x, y), "its `learn_many`": in_blocks(auto(), x, y)}
    with patch.dict(os.environ, FTA_KERNELS="0"):  # A learner chooses at its first step.
        jobs["with NumPy alone"] = ours(auto(), x, y)
    if not classes:
        jobs["`Regressor`"] = ours(Regressor(), x, y)
        jobs["`TDPredictor`"] = ours(TDPredictor(), x, y)
        jobs["`TDPredictor(lam=0.9)`"] = ours(TDPredictor(lam=0.9), x, y)
    jobs["River's linear model"] = rivers(preprocessing.StandardScaler() | linear(), x, y)
    seconds = race(jobs | {name: rivers(kind(seed=0), x, y) for name, kind in trees.items()})
    seconds["its `learn_many`"] /= BLOCK
    fastest_tree = min(seconds[name] for name in trees)
    for name, own in seconds.items():
        ratios = (f"{other / own:.2f}×" for other in (seconds["River's linear model"], fastest_tree))
        yield f"{classes} classes" if classes else "regression", name, micros(own), *ratios


def growth() -> Iterator[tuple[str, ...]]:
    cases = {
        (inputs, before): (AutoRegressor(), data(inputs))
        for inputs, before in [(10, 0), (10, 10**6), (100, 0), (1000, 0)]
    }
    for (_, before), (learner, (x, y)) in cases.items():
        for _ in range(before // len(y)):
            learner.learn_many(x, y)
    seconds = race({str(case): in_blocks(learner, x, y) for case, (learner, (x, y)) in cases.items()})
    for inputs, before in cases:
        yield f"{inputs:,}", f"{before:,}", micros(seconds[str((inputs, before))] / BLOCK)


def main(device: str) -> None:
    """The learners run on the CPU, whatever the device."""
    if not kernels_enabled():
        print("\nThe streaming benchmark times the compiled loops. Install the extra `fast`, and unset FTA_KERNELS.")
        return
    header = "task", "learner", "µs an example", "speed over River's linear model", "over its fastest tree or forest"
    title = "Predict and learn, from dicts of 10 inputs"
    print_table(title, header, (row for classes in (0, 2, 7) for row in rows(classes)))
    print_table("`AutoRegressor.learn_many`", ("inputs", "examples learned before", "µs an example"), growth())
