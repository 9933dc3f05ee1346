"""Optimizers that were stored in mid-training go on learning."""

import numpy as np
import pytest

from tests.released import learning
from tests.released.learning import LINE, OPTIMIZERS, STEPS_BEFORE, expected, unpickled


def assert_continues(folder, name, train):
    """`train` takes the numbers of the steps to make, and returns the model's outputs after them."""
    np.testing.assert_allclose(train(range(0)), expected(folder, name), atol=1e-5)
    soon = train(range(STEPS_BEFORE, STEPS_BEFORE + 5))
    # The thesis's step is the same in every release. TD with a bias takes the steps of 0.2.0.
    if name.endswith("sliding-exact") or (folder.parent.name == "0.2.0" and "td" in name):
        np.testing.assert_allclose(soon, expected(folder, f"{name}-continued"), atol=1e-5)
    late = train(range(STEPS_BEFORE + 5, 400))
    assert np.mean((late - LINE) ** 2) < 0.01 * np.mean((expected(folder, name) - LINE) ** 2)


@pytest.mark.parametrize("suffix", ["pt", "pickle"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_pytorch_optimizers(folder, name, suffix):
    import torch

    if suffix == "pickle":
        model, optimizer = unpickled(folder / f"torch-{name}.pickle")
    else:
        (model, optimizer), stored = learning.torch_pair(name), torch.load(folder / f"torch-{name}.pt")
        model.load_state_dict(stored["model"])
        optimizer.load_state_dict(stored["optimizer"])
    assert_continues(folder, f"torch-{name}", lambda steps: learning.torch_train(name, model, optimizer, steps))


@pytest.mark.parametrize("suffix", ["msgpack", "pickle"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optax_optimizers(folder, name, suffix):
    import flax.serialization

    optimizer, stored = learning.optax_start(name)
    file = f"optax-{name}.{suffix}"
    stored = (
        unpickled(folder / file)
        if suffix == "pickle"
        else flax.serialization.from_bytes(stored, (folder / file).read_bytes())
    )

    def train(steps):
        nonlocal stored
        stored, outputs = learning.optax_train(name, optimizer, stored, steps)
        return outputs

    assert_continues(folder, f"optax-{name}", train)


@pytest.mark.filterwarnings("error:.*Skipping variable loading")
@pytest.mark.parametrize("suffix", ["keras", "weights.h5"])
@pytest.mark.parametrize("name", ["sliding", "sliding-exact"])
def test_keras_optimizers(folder, name, suffix):
    import keras

    import fta_keras  # noqa: F401

    file = folder / f"keras-{name}.{suffix}"
    if suffix == "keras":
        model = keras.saving.load_model(file)
    else:
        model = learning.keras_model(name)
        model.optimizer.build(model.trainable_variables)
        model.load_weights(file)
    assert int(model.optimizer.iterations) == STEPS_BEFORE
    assert_continues(folder, f"keras-{name}", lambda steps: learning.keras_train(model, steps))
