import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import fta_tf1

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
        if to == "flax":
            import jax

            # One quick compilation, in place of one for each operation.
            run = jax.jit(lambda *inputs: network(*inputs), compiler_options={"xla_backend_optimization_level": 0})
            return np.asarray(run(*inputs))
        return network(*inputs)

    return call


@pytest.fixture(scope="session")
def gives_recorded_q_values(recorded, evaluate):
    def check(network, to="numpy"):
        np.testing.assert_allclose(evaluate(network, to, recorded["states"]), recorded["q_values"], rtol=0, atol=1e-3)

    return check


class Recording:
    """One of the short runs in data/agents."""

    def __init__(self, name, evaluate):
        self.path, self._evaluate = DATA / "agents" / name, evaluate
        self.params = json.loads((self.path / "Params.json").read_bytes())
        self.expected = json.loads((self.path / "expected.json").read_bytes())
        self.outputs = self.expected["outputs"]

    def load(self, to, scope=None, **changes):
        bound = self.expected.get("action_bound")
        return fta_tf1.load(self.path, self.params | changes, to=to, scope=scope, action_bound=bound)

    def inputs(self, scope):
        states = np.float32(self.expected["states"]) / self.params["statescale"]
        is_critic = "actions" in self.expected and "actor" not in scope
        return [states, np.float32(self.expected["actions"])] if is_critic else [states]

    def check(self, network, to, scope=None):
        scope = scope or self.expected["default_scope"]
        found, expected = self._evaluate(network, to, *self.inputs(scope)), np.float32(self.outputs[scope])
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * max(1, np.abs(expected).max()), err_msg=scope)


@pytest.fixture
def recording(evaluate):
    return lambda name: Recording(name, evaluate)


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """The folder in which `fta-run-tf1` has run program/zoo.py, as a user with no TensorFlow settings would."""
    folder = tmp_path_factory.mktemp("zoo")
    command = [Path(sysconfig.get_path("scripts"), "fta-run-tf1"), DATA.with_name("program") / "zoo.py"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (folder / "stderr").write_text(done.stderr)
    return folder


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """The folder in which the real TensorFlow 1.15 has run program/zoo.py and program/behaviour.py."""
    folder = tmp_path_factory.mktemp("real")
    shutil.unpack_archive(os.environ.get("FTA_TF1_RECORDING", DATA / "real.tar.xz"), folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def saved(real):
    """A checkpoint of the zoo, and the inputs and output that its program recorded."""

    def read(name, folder=real):
        with np.load(folder / name / "recorded.npz") as file:
            *inputs, output = file.values()
        return folder / name, inputs, output

    return read


@pytest.fixture
def graph(tmp_path):
    """Save the graph that a function makes from the placeholder x and the variable w."""
    import tensorflow.compat.v1 as tf

    def save(build, names=None):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.set_random_seed(0)
            build(tf.placeholder(tf.float32, [None, 2], "x"), weight := tf.Variable([[1.0], [2.0]], name="w"))
            session.run(tf.global_variables_initializer())
            return tf.train.Saver(names and {names: weight}).save(session, str(tmp_path / "model"))

    return save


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
