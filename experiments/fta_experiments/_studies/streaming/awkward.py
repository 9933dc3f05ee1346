"""Generated streams of the kinds that trip learners up: sparse counts, regimes, weighted rows and drift."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

Examples = Iterator[tuple[dict[str, Any], Any]]


def _named(values: Any) -> dict[str, float]:
    return {f"x{i}": value for i, value in enumerate(values.tolist())}


def _zipf(count: int) -> Any:
    shares = 1 / np.arange(1, count + 1)
    return shares / shares.sum()


def messages() -> Examples:
    """Counts of 50 words, with no key for a word that is absent. Each of two topics favours its own words."""
    rng = np.random.default_rng(0)
    topics = _zipf(50) * rng.lognormal(0, 0.8, (2, 50))
    while True:
        topic = int(rng.integers(2))
        words = rng.choice(50, 1 + rng.poisson(7), p=topics[topic] / topics[topic].sum())
        yield dict(Counter(f"word{word}" for word in words)), topic


def baskets() -> Examples:
    """The bill for a few of 30 goods, from the number of each."""
    rng = np.random.default_rng(1)
    prices = rng.lognormal(2, 0.8, 30)
    while True:
        goods = rng.choice(30, 1 + rng.poisson(3), p=_zipf(30))
        yield dict(Counter(f"good{good}" for good in goods)), prices[goods].sum() + rng.normal(0, 2)


def machine() -> Examples:
    """Its heat, while it stands, idles or works. Each state lasts 50 to 350 examples, and has a load of its own."""
    rng = np.random.default_rng(2)
    while True:
        for level in rng.permutation([0.0, 20.0, 100.0]):
            for load, air, noise in rng.normal(size=(rng.integers(50, 350), 3)):
                yield {"load": level + 0.5 * load, "air": air}, 2 * level**0.5 + level / 50 * load + air**2 + noise / 2


def faults() -> Examples:
    """Whether the machine is hotter than is usual in its state."""
    for x, heat in machine():
        yield x, heat > 1 + 2 * (20 * round(x["load"] / 20)) ** 0.5


def survey() -> Examples:
    """A curve of five inputs. Its weights are `survey_weights`."""
    rng = np.random.default_rng(3)
    while True:
        x = rng.normal(size=5)
        yield _named(x), x[0] + np.abs(x[1]) + np.tanh(x[2] * x[3]) + rng.normal(0, 0.5)


def survey_weights(targets: Any) -> Any:
    """They are near 200,000, and larger where the target is, so that ignoring them predicts too little."""
    return 200_000 * np.exp(0.4 * targets) * np.random.default_rng(4).lognormal(0, 0.5, len(targets))


def fraud() -> Examples:
    """A class that one example in 25 has. Its weights are `balancing_weights`."""
    rng = np.random.default_rng(5)
    while True:
        rare = rng.random() < 0.04
        yield _named(rng.normal([rare, -rare, 0, 0, 0], [1, 1, 1 + rare, 1, 1])), rare


def balancing_weights(targets: Any) -> Any:
    """Each class weighs the same in all."""
    return len(targets) / np.bincount(targets)[targets]


def prices() -> Examples:
    """A line in three inputs, plus a level that no input shows and that wanders over about 50 examples."""
    rng, level = np.random.default_rng(6), 0.0
    while True:
        x, level = rng.normal(size=3), 0.98 * level + rng.normal(0, 0.4)
        yield _named(x), x @ [0.8, -0.5, 0.3] + level


def rises() -> Examples:
    """Whether that price is above 0."""
    return ((x, price > 0) for x, price in prices())


def batches() -> Examples:
    """Three classes that overlap a little. They take turns, in runs of 50 to 350 examples of one class."""
    rng = np.random.default_rng(7)
    while True:
        for label in rng.permutation(3).tolist():
            for x in rng.normal(2.0 * (np.arange(4) == label), 1, (rng.integers(50, 350), 4)):
                yield _named(x), label
