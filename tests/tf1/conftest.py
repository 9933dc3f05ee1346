import json
import shutil
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def acrobot():
    return DATA / "acrobot"


@pytest.fixture(scope="session")
def params_file():
    return DATA / "Params.json"


@pytest.fixture
def params(params_file):
    return json.loads(params_file.read_bytes())


@pytest.fixture(scope="session")
def recorded(acrobot):
    return json.loads((acrobot / "expected.json").read_bytes())


@pytest.fixture
def copied(acrobot, tmp_path):
    """A copy of the real checkpoint that a test may damage."""
    return Path(shutil.copytree(acrobot, tmp_path / "run", copy_function=shutil.copyfile))


@pytest.fixture(scope="session")
def evaluate():
    """Call a network of any target as its framework's users do."""

    def call(network, to, *inputs):
        inputs = [np.asarray(each, np.float32) for each in inputs]
        if to == "torch":
            import torch

            return network(*map(torch.from_numpy, inputs)).numpy(force=True)
        if to == "keras":
            import keras

            return keras.ops.convert_to_numpy(network(inputs if len(inputs) > 1 else inputs[0]))
        return np.asarray(network(*inputs))

    return call


@pytest.fixture(scope="session")
def gives_recorded_q_values(recorded, evaluate):
    def check(network, to="numpy"):
        np.testing.assert_allclose(evaluate(network, to, recorded["states"]), recorded["q_values"], rtol=0, atol=1e-3)

    return check


@pytest.fixture
def save_variables(tmp_path):
    """Write arrays by name with TensorFlow 1's Saver."""
    import tensorflow as tf

    def save(arrays):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            variables = {name: tf.compat.v1.Variable(value) for name, value in arrays.items()}
            session.run(tf.compat.v1.global_variables_initializer())
            return tf.compat.v1.train.Saver(variables).save(session, str(tmp_path / "saved" / "model.ckpt"))

    return save
