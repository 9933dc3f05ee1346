"""Streaming learners that were stored in mid-training predict as they did, and go on learning."""

import numpy as np
import pytest

from tests.released import learning
from tests.released.learning import AFTER, HELD_OUT, STREAMING, expected, unpickled

FILES = [f"{name}.pickle" for name in STREAMING] + [f"{name}.npz" for name in STREAMING if "sklearn" not in name]


@pytest.mark.parametrize("file", FILES)
def test_streaming_learners(folder, file):
    name, _, suffix = file.partition(".")
    learner = unpickled(folder / file) if suffix == "pickle" else learning.streaming_class(name).load(folder / file)
    np.testing.assert_allclose(learning.predictions(name, learner), expected(folder, name), rtol=1e-9, atol=1e-12)

    # Only further learning can follow targets that have changed.
    classifies = name.endswith("classifier")
    labels, numbers = np.unique(learning.LABELS, return_inverse=True)
    targets = labels[(numbers + 1) % 3] if classifies else 20 - learning.NUMBERS
    learning.learn(name, learner, AFTER, targets)
    found = learning.predictions(name, learner)
    if classifies:
        assert np.mean(labels[found.argmax(axis=1)] == targets[HELD_OUT]) > 0.8
    else:
        assert np.mean((found - targets[HELD_OUT]) ** 2) < 0.3 * targets.var()


@pytest.mark.parametrize("name", ["river-features", "sklearn-features"])
def test_features(folder, name):
    np.testing.assert_allclose(
        learning.transformed(name, unpickled(folder / f"{name}.pickle")), expected(folder, name), rtol=1e-12
    )
