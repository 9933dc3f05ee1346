"""Inputs that version 0.1.0 read in ways of its own. `data/never-varied-0.1.0.npz` is its classifier after `learn`."""

import numpy as np

QUERIES = [
    {"x": x, "one": one, "zero": zero, "was": was, "text": text}
    for x in (-1.0, 500.0)
    for one, zero in [(1, 0), (0, 1), (2, -3), (None, None)]
    for was, text in [(7, "0.5"), (0, "3"), (0.1, "2024-01-01")]
]


def learn(learner):
    """The input "was" jumps to a constant, at which the release started its moments again."""
    rng = np.random.default_rng(0)
    for step in range(240):
        x, text = rng.normal(), ["0.5", "3", "2024-01-01"][step % 3]
        was = rng.normal(0, 0.01) if step < 200 else 1e13
        learner.learn({"x": x, "one": 1, "zero": 0, "was": was, "text": text}, bool(x + step % 3 > 1))
    return learner
