"""Streaming learners that were stored in mid-training predict as they did, and go on learning."""

import numpy as np
import pytest

from fta_streaming import AutoRegressor
from tests.released import learning, streams
from tests.released.learning import AFTER, HELD_OUT, STREAMING, expected, unpickled
from tests.released.test_released_files import THIRD

FILES = [f"{name}.pickle" for name in STREAMING] + [f"{name}.npz" for name in STREAMING if "sklearn" not in name]


@pytest.mark.parametrize("file", FILES)
def test_streaming_learners(folder, file):
    name, _, suffix = file.partition(".")
    learner = unpickled(folder / file) if suffix == "pickle" else learning.streaming_class(name).load(folder / file)
    # The correction that version 0.2.0 had is folded into the weights, which is exact only where it clipped nothing.
    folded = folder.parent == THIRD and name.endswith("auto-regressor")
    tolerance = 0.002 * learning.NUMBERS.std() if folded else 1e-12
    np.testing.assert_allclose(learning.predictions(name, learner), expected(folder, name), rtol=1e-9, atol=tolerance)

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


@pytest.mark.parametrize("name", streams.STREAMS)
def test_a_regressor_that_leaned_on_its_correction_predicts_nearly_as_it_did(name):
    x, y = (np.array(each[-streams.HELD_OUT :]) for each in streams.examples(name))
    learner, released = AutoRegressor.load(THIRD / "streams" / f"{name}.npz"), expected(THIRD / "streams", name)
    change = np.abs(learner.predict_many(x) - released) / y.std()
    assert change.mean() < 0.04
    assert change.max() < 0.25
    assert np.mean((learner.learn_many(x, y) - y) ** 2) < 1.5 * np.mean((released - y) ** 2)


@pytest.mark.parametrize("name", ["river-features", "sklearn-features"])
def test_features(folder, name):
    np.testing.assert_allclose(
        learning.transformed(name, unpickled(folder / f"{name}.pickle")), expected(folder, name), rtol=1e-12
    )
