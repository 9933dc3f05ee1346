"""The prediction problems, each as one recorded stream of transitions."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from pmdarima.datasets import load_taylor
from scipy.signal import lfilter
from vega_datasets import local_data

import fta
from fta_experiments._thesis.chains import five_state, random_walk
from fta_experiments._thesis.loop import sample
from fta_experiments._thesis.problem import Problem

# Each is one prediction of the series, about 2, 5, 10, 20 and 50 readings ahead.
_DISCOUNTS = np.array([0.5, 0.8, 0.9, 0.95, 0.98])
_TAIL = 300  # The readings after a run, which complete its returns.
_NOISE_INPUTS = 4


class Stream(NamedTuple):
    """`x` has shape (steps + 1, n), and the rest (steps, predictions). `truth` is what x[t] should predict."""

    x: Any
    reward: Any
    discount: Any
    truth: Any


def _chain(make: Callable[[], Problem], steps: int, seed: int) -> Stream:
    problem = make()
    outcomes = problem._outcomes
    moves = sample(problem, steps + 1, seed, by_step=True)[0][: steps + 1]
    states = moves // outcomes.reward.shape[1]
    reward, discount = (table.ravel()[moves[:-1], None] for table in (outcomes.reward, outcomes.discount))
    return Stream(problem.features[states], reward, discount, problem.values[states[:-1], None])


def _series(load: Callable[[], Any], readings_a_day: int, steps: int, seed: int) -> Stream:
    """Predict discounted means of a series. A seed sets where the run starts, and the inputs that are only noise."""
    series, random = load(), np.random.default_rng([seed, 2])
    level = (series - series.mean()) / series.std()
    steps = min(steps, 3000)
    times = random.integers(1, len(level) - steps - _TAIL) + np.arange(steps + _TAIL)
    now, change = times[: steps + 1], np.diff(level, prepend=level[0])
    days = now[:, None] / readings_a_day
    coded = [
        (fta.TileCoder(0, 1, 8, 4), days % 1),
        (fta.TileCoder(0, 7, 14, 4), days % 7),
        (fta.TileCoder(-2.5, 2.5, [4, 4], 4), np.stack([level[now], change[now] / change.std()], axis=-1)),
        *((fta.TileCoder(0, 1, 4, 2), random.random((len(now), 1))) for _ in range(_NOISE_INPUTS)),
    ]
    x = np.hstack([fta.add_step(np.zeros((len(now), coder.size)), coder(inputs)) for coder, inputs in coded])
    rewards = (1 - _DISCOUNTS) * level[times + 1, None]
    # Each return is the reward plus the discounted next return: a linear filter, backwards in time.
    backwards = [lfilter([1], [1, -discount], own) for discount, own in zip(_DISCOUNTS, rewards[::-1].T, strict=True)]
    truth = np.column_stack(backwards)[::-1][:steps]
    return Stream(x, rewards[:steps], np.broadcast_to(_DISCOUNTS, truth.shape), truth)


STREAMS: dict[str, Callable[[int, int], Stream]] = {
    "five-state-X1": partial(_chain, partial(five_state, "X1")),
    "five-state-X2": partial(_chain, partial(five_state, "X2")),
    "walk-tiles": partial(_chain, cache(partial(random_walk, 50, "tiles"))),
    "walk-fourier": partial(_chain, cache(partial(random_walk, 50, "fourier"))),
    "demand": partial(_series, load_taylor, 48),
    "temperature": partial(_series, lambda: local_data.seattle_temps()["temp"].to_numpy(), 24),
}


def relative_error(stream: Stream, predictions: Any) -> Any:
    """The root mean square error of predictions (steps, ..., predictions), as a share of that of predicting 0."""
    truth = stream.truth.reshape(len(predictions), *[1] * (predictions.ndim - 2), -1)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.sqrt(((predictions - truth) ** 2).mean(axis=0) / (truth**2).mean(axis=0)).mean(axis=-1)
    return np.where(np.isnan(errors), np.inf, errors)
