"""Learners and optimizers that were stored in mid-training predict as they did, and go on learning."""

import pickle

import numpy as np
import pytest

from tests.released import learning
from tests.released.learning import AFTER, HELD_OUT, LINE, OPTIMIZERS, STEPS_BEFORE, STREAMING
from tests.released.test_released_files import SECOND

FOLDER = SECOND / "learning"
EXPECTED = np.load(FOLDER / "expected.npz")
FILES = [f"{name}.pickle" for name in STREAMING] + [f"{name}.npz" for name in STREAMING if "sklearn" not in name]


def unpickled(file):
    return pickle.loads((FOLDER / file).read_bytes())


@pytest.mark.parametrize("file", FILES)
def test_streaming_learners(file):
    name, _, suffix = file.partition(".")
    learner = unpickled(file) if suffix == "pickle" else learning.streaming_class(name).load(FOLDER / file)
    np.testing.assert_allclose(learning.predictions(name, learner), EXPECTED[name], rtol=1e-9, atol=1e-12)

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
def test_features(name):
    np.testing.assert_allclose(learning.transformed(name, unpickled(f"{name}.pickle")), EXPECTED[name], rtol=1e-12)


def assert_continues(name, train):
    """`train` takes the numbers of the steps to make, and returns the model's outputs after them."""
    np.testing.assert_allclose(train(range(0)), EXPECTED[name], atol=1e-5)
    soon = train(range(STEPS_BEFORE, STEPS_BEFORE + 5))
    if name.endswith("sliding-exact"):  # The thesis's step is the same in every release.
        np.testing.assert_allclose(soon, EXPECTED[f"{name}-continued"], atol=1e-5)
    late = train(range(STEPS_BEFORE + 5, 400))
    assert np.mean((late - LINE) ** 2) < 0.01 * np.mean((EXPECTED[name] - LINE) ** 2)


@pytest.mark.parametrize("suffix", ["pt", "pickle"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_pytorch_optimizers(name, suffix):
    import torch

    if suffix == "pickle":
        model, optimizer = unpickled(f"torch-{name}.pickle")
    else:
        (model, optimizer), stored = learning.torch_pair(name), torch.load(FOLDER / f"torch-{name}.pt")
        model.load_state_dict(stored["model"])
        optimizer.load_state_dict(stored["optimizer"])
    assert_continues(f"torch-{name}", lambda steps: learning.torch_train(name, model, optimizer, steps))


@pytest.mark.parametrize("suffix", ["msgpack", "pickle"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optax_optimizers(name, suffix):
    import flax.serialization

    optimizer, stored = learning.optax_start(name)
    file = f"optax-{name}.{suffix}"
    stored = (
        unpickled(file) if suffix == "pickle" else flax.serialization.from_bytes(stored, (FOLDER / file).read_bytes())
    )

    def train(steps):
        nonlocal stored
        stored, outputs = learning.optax_train(name, optimizer, stored, steps)
        return outputs

    assert_continues(f"optax-{name}", train)


@pytest.mark.filterwarnings("error:.*Skipping variable loading")
@pytest.mark.parametrize("suffix", ["keras", "weights.h5"])
@pytest.mark.parametrize("name", ["sliding", "sliding-exact"])
def test_keras_optimizers(name, suffix):
    import keras

    import fta_keras  # noqa: F401

    file = FOLDER / f"keras-{name}.{suffix}"
    if suffix == "keras":
        model = keras.saving.load_model(file)
    else:
        model = learning.keras_model(name)
        model.optimizer.build(model.trainable_variables)
        model.load_weights(file)
    assert int(model.optimizer.iterations) == STEPS_BEFORE
    assert_continues(f"keras-{name}", lambda steps: learning.keras_train(model, steps))
