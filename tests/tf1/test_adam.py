"""Training on from a checkpoint, against ten updates of the authors' program on TensorFlow 1.13.1."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import torch
from flax import nnx

import fta_tf1

AFTER = json.loads((Path(__file__).parent / "data" / "ten_updates.json").read_bytes())
LAYERS = ("dense", "dense_1", "dense_2")


def train_torch(network, optimizer, inputs, targets):
    for _ in range(10):
        optimizer.zero_grad()
        (network(*map(torch.from_numpy, inputs))[:, 0] - torch.from_numpy(targets)).square().mean().backward()
        optimizer.step()


def train_keras(network, optimizer, inputs, targets):
    network.compile(optimizer, lambda wanted, found: keras.ops.square(found[:, :1] - wanted))
    for _ in range(10):
        network.train_on_batch(inputs if len(inputs) > 1 else inputs[0], targets[:, None])


def train_flax(network, optimizer, inputs, targets):
    @nnx.jit
    def step(network, optimizer):
        optimizer.update(network, nnx.grad(lambda network: ((network(*inputs)[:, 0] - targets) ** 2).mean())(network))

    for _ in range(10):
        step(network, optimizer)


TRAIN = {"torch": train_torch, "keras": train_keras, "flax": train_flax}


@pytest.fixture
def error_after_training(recording, evaluate):
    """The largest difference from TensorFlow's outputs, over the largest output."""

    def train(name, to, new_optimizer=None):
        run, scope = recording(name), AFTER[name]["scope"]
        network, inputs = run.load(to, scope), run.inputs(scope)
        optimizer = fta_tf1.load_adam(run.path, run.params, network, scope=scope)
        targets = np.float32(run.outputs[scope])[:, 0] + 1
        TRAIN[to](network, new_optimizer(network) if new_optimizer else optimizer, inputs, targets)
        expected = AFTER[name]["outputs"]
        return np.abs(evaluate(network, to, *inputs) - expected).max() / np.abs(expected).max()

    return train


@pytest.mark.parametrize(
    ("name", "to"), [("dqn", "torch"), *((name, to) for name in ("fta_pre_relu", "ddpg_fta") for to in TRAIN)]
)
def test_ten_updates_are_tensorflows(error_after_training, name, to):
    assert error_after_training(name, to) < 1e-6


def test_a_fresh_adam_goes_elsewhere(error_after_training):
    assert error_after_training("fta_pre_relu", "torch", lambda net: torch.optim.Adam(net.parameters(), 1e-3)) > 0.01


@pytest.fixture(scope="module")
def young(tmp_path_factory):
    """A checkpoint after 3 updates, and its outputs 10 later. Its gradients are small enough for epsilon to matter."""
    random = np.random.default_rng(0)
    states, targets = np.float32(random.normal(size=(8, 2))), np.float32(1e-6 * random.normal(size=8))
    with tf.Graph().as_default(), tf.Session() as session, tf.variable_scope("qnn"):
        x = tf.constant(states)
        for layer, scale in zip(LAYERS, (1, 1, 1e-6), strict=True):
            kernel = tf.get_variable(f"{layer}/kernel", initializer=np.float32(scale * random.normal(size=(2, 2))))
            x = x @ kernel + tf.get_variable(f"{layer}/bias", initializer=np.zeros(2, np.float32))
            x = tf.tanh(x) if scale == 1 else x
        update = tf.train.AdamOptimizer(1e-7).minimize(tf.reduce_mean(tf.square(x[:, 0] - targets)))
        session.run(tf.global_variables_initializer())
        for step in range(13):
            if step == 3:
                prefix = tf.train.Saver().save(session, str(tmp_path_factory.mktemp("young") / "model"))
            session.run(update)
        return prefix, states, targets, session.run(x)


@pytest.mark.parametrize("to", TRAIN)
def test_epsilon_stands_where_tensorflow_puts_it(young, evaluate, to):
    prefix, states, targets, expected = young
    params = {"name": "DQN", "usetanh": 1}
    network = fta_tf1.load(prefix, params, to=to)
    TRAIN[to](network, fta_tf1.load_adam(prefix, params, network, learning_rate=1e-7), [states], targets)
    np.testing.assert_allclose(evaluate(network, to, states), expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_the_numpy_state_has_each_scopes_rate_and_the_runs_count(recording):
    run = recording("ddpg")
    updates = run.params["maxTotalSamples"] - run.params["warmUpSteps"] + 1
    for scope, rate in ("actor", 3e-4), ("critic", 3e-3):
        state = fta_tf1.load_adam(run.path, run.params, run.load("numpy", scope), scope=scope)
        assert (state.learning_rate, state.steps) == (pytest.approx(rate), updates)
        slots = fta_tf1.read_variables(run.path)
        np.testing.assert_array_equal(state.square[3], slots[f"{scope}/dense_1/bias/{scope}_opt_1"])


@pytest.fixture
def state_with(recording, save_variables):
    run = recording("dqn")

    def load(changes, **options):
        variables = fta_tf1.read_variables(run.path) | {name: np.float32(x) for name, x in changes.items()}
        return fta_tf1.load_adam(save_variables(variables), run.params, run.load("numpy"), **options)

    return load


def test_a_run_so_long_that_both_powers_underflow(state_with):
    assert np.float32(0.999) ** state_with({"beta2_power": 0}).steps < 1e-38


def test_optimizers_with_different_counts_need_steps(state_with):
    second = {"beta1_power_1": 0.9**3, "beta2_power_1": 0.999**3}
    with pytest.raises(ValueError, match=r"'beta2_power': 1801, 'beta2_power_1': 2.*steps="):
        state_with(second)
    assert state_with(second, steps=2).steps == 2


def test_other_betas_are_refused(state_with):
    with pytest.raises(ValueError, match=r"did not have the betas 0\.9 and 0\.999"):
        state_with({"beta1_power": 0.5**10, "beta2_power": 0.999**10})


def test_what_does_not_fit_is_named(recording):
    run = recording("ddpg")
    for to in "numpy", *TRAIN:
        with pytest.raises(ValueError, match="the scope that the network came from"):
            fta_tf1.load_adam(run.path, run.params, run.load(to, "critic"))
    actor = run.load("numpy")
    with pytest.raises(ValueError, match="A target network has none"):
        fta_tf1.load_adam(run.path, run.params, actor, scope="target_actor")
    with pytest.raises(ValueError, match="no alpha"):
        fta_tf1.load_adam(run.path, {"name": "DDPG"}, actor)
    with pytest.raises(TypeError, match="but got str"):
        fta_tf1.load_adam(run.path, run.params, "torch")
