"""Streams that made heavy use of what `AutoRegressor` had in version 0.2.0 and has no more.

`python streams.py FOLDER`, run with that release, wrote `0.2.0/streams/`: a learner after each stream, and its
predictions for the 200 rows that follow.
"""

import datetime
import sys
from pathlib import Path

import numpy as np

HELD_OUT = 200


def rentals(rng):
    """Dates and numbers as text, a date that the release took for a category, and a level that wanders."""
    level = 0.0
    for row in range(3000):
        time, level = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=row), 0.98 * level + rng.normal(0, 4)
        warmth, rate = rng.normal(12, 5), int(rng.integers(1, 4))
        x = {"time": str(time), "warmth": f"{warmth:.1f}".replace(".", ","), "rate": str(rate), "made": "04.10.23"}
        yield x, 100 + 60 * np.sin(time.hour / 4) + 3 * warmth - 10 * rate + level + rng.normal(0, 5)


def long(rng):
    for a, b, noise in rng.normal(size=(100_000, 3)).tolist():
        yield {"a": a, "b": b}, a * b + a + noise / 2


def shifted(rng):
    """The learner was stored 20 rows after the level rose by 30 standard deviations."""
    for row, (a, noise) in enumerate(rng.normal(size=(2000, 2)).tolist()):
        yield {"a": a}, a + noise / 4 + 30 * (row >= 2000 - HELD_OUT - 20)


def rare_flag(rng):
    for row, (a, noise) in enumerate(rng.normal(size=(8000, 2)).tolist()):
        yield {"a": a, "flag": row % 100 == 99}, a + noise + 200 * (row % 100 == 99)


STREAMS = {stream.__name__: stream for stream in (rentals, long, shifted, rare_flag)}


def examples(name):
    return tuple(zip(*STREAMS[name](np.random.default_rng(0)), strict=True))


if __name__ == "__main__":
    from fta_streaming import AutoRegressor

    folder, expected = Path(sys.argv[1]), {}
    folder.mkdir()
    for name in STREAMS:
        (x, y), learner = examples(name), AutoRegressor()
        learner.learn_many(x[:-HELD_OUT], y[:-HELD_OUT])
        learner.save(folder / f"{name}.npz")
        expected[name] = learner.predict_many(x[-HELD_OUT:])
    np.savez(folder / "expected.npz", **expected)
