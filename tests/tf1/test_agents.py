"""Every kind of agent, from a `tf.compat.v1` graph that shares no code with the library and is saved by its Saver."""

import json
from functools import cache

import numpy as np
import pytest
import tensorflow as tf

import fta_tf1
from fta_tf1._port import main

v1 = tf.compat.v1
RANDOM = np.random.default_rng(0)
STATES, ACTIONS = RANDOM.normal(size=(16, 3)).astype(np.float32), RANDOM.normal(size=(16, 2)).astype(np.float32)
TILED = {"n_tiles": 8, "fta_input_max": 2.0, "fta_eta": 0.3}
DRAWN = {"name": "TCDQN", "n_tiles": 8, "fta_input_max": [1.0, 2.0, 4.0]}
BOUND = {"actionBound": [2.0, 0.5]}


def equation_4(z, bounds, eta=None):
    """`bounds` broadcasts against (batch, units, tilings, 1)."""
    width = 2 * np.float32(bounds) / 8
    left = width * np.arange(8, dtype=np.float32) - bounds
    distance = tf.nn.relu(left - z[..., None, None]) + tf.nn.relu(z[..., None, None] - width - left)
    return flat(tf.where(distance <= (width if eta is None else eta), 1 - distance, 0.0))


def flat(x):
    return tf.reshape(x, (-1, np.prod(x.shape[1:])))


def tiled(z):
    return equation_4(z, 2.0, 0.3)


def radial(z):
    return flat(tf.exp(-((z[..., None] - np.arange(-2, 2, 0.5, dtype=np.float32)) ** 2) / 0.3))


def dense(x, units, name):
    with v1.variable_scope(name):
        kernel = v1.get_variable("kernel", initializer=np.float32(RANDOM.normal(0, 0.6, (x.shape[1], units))))
        return x @ kernel + v1.get_variable("bias", initializer=np.float32(RANDOM.normal(0, 0.3, units)))


def q_network(second, first=tf.nn.relu, inputs=tf.identity):
    return lambda s, a: dense(second(dense(first(dense(inputs(s), 6, "dense")), 4, "dense_1")), 2, "dense_2")


def actor(second):
    return lambda s, a: tf.tanh(q_network(second)(s, a)) * [2.0, 0.5]


def critic(second):
    def network(s, a):
        hidden = tf.concat([tf.nn.relu(dense(s, 6, "dense")), a], axis=1)
        return dense(second(dense(hidden, 4, "dense_1")), 1, "dense_2")

    return network


RUNS = {
    "dqn": ({"name": "DQN"}, {"qnn": q_network(tf.nn.relu)}),
    "tanh": ({"name": "DQNSpReg-L1", "usetanh": 1}, {"DQNSpReg-L1": q_network(tf.tanh, tf.tanh)}),
    "fta": ({"name": "TCDQN", **TILED}, {"TCDQN": q_network(tiled)}),
    "sin": ({"name": "TCDQN", "actfunctypeFTA": "sin", **TILED}, {"TCDQN": q_network(lambda z: tiled(tf.sin(z)))}),
    "clip": (
        {"name": "TCDQN", "actfunctypeFTA": "clip", **TILED},
        {"TCDQN": q_network(lambda z: tiled(tf.clip_by_value(z, -2, 2)))},
    ),
    "rbf": ({"name": "NoTargetRBFTCDQN", **TILED}, {"NoTargetRBFTCDQN": q_network(radial)}),
    "tcnn": (
        {"name": "TCNN", **TILED, "fta_eta": 0.0},
        {"TCNN": q_network(tf.nn.relu, inputs=lambda s: equation_4(s, 2.0, 0.0))},
    ),
    "several": (
        DRAWN | {"n_tilings": 2, "drawn_bounds": [4.0, 1.0]},
        {"TCDQN": q_network(lambda z: equation_4(z, np.float32([[4], [1]])))},
    ),
    "individual": (
        DRAWN | {"n_tilings": 4, "individual_tiling": True, "drawn_bounds": [4.0, 1.0, 2.0, 1.0]},
        {"TCDQN": q_network(lambda z: equation_4(z, np.float32([4, 1, 2, 1])[:, None, None]))},
    ),
    "ddpg": ({"name": "DDPG", **BOUND}, {"actor": actor(tf.nn.relu), "critic": critic(tf.nn.relu)}),
    "tcddpg": (
        {"name": "TCDDPG", "sparseactor": 1, **TILED, **BOUND},
        {"actor": actor(tiled), "TCDDPG": critic(tiled)},
    ),
    "tcddpg_plain_actor": (
        {"name": "NoTargetTCDDPG", "sparseactor": 0, **TILED, **BOUND},
        {"actor": actor(tf.nn.relu), "NoTargetTCDDPG": critic(tiled)},
    ),
}
NETWORKS = [*((run, None) for run in RUNS), ("ddpg", "critic"), ("tcddpg", "TCDDPG"), ("fta", "target_TCDQN")]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A run's checkpoint, with target networks and Adam's slots, and each scope's outputs."""

    @cache
    def save(run):
        with tf.Graph().as_default(), v1.Session() as session:
            outputs = {}
            for name, network in RUNS[run][1].items():
                for scope in name, f"target_{name}":
                    with v1.variable_scope(scope):
                        outputs[scope] = network(tf.constant(STATES), tf.constant(ACTIONS))
            v1.train.AdamOptimizer(name="critic_opt").minimize(tf.reduce_sum(outputs[name]))
            session.run(v1.global_variables_initializer())
            prefix = v1.train.Saver().save(session, str(tmp_path_factory.mktemp(run) / "nnmodel.ckpt"))
            return prefix, session.run(outputs)

    return save


@pytest.fixture
def check(saved, evaluate):
    def compare(network, to, run, scope):
        inputs = (STATES, ACTIONS) if scope in ("critic", "TCDDPG") else (STATES,)
        expected = saved(run)[1][scope or next(iter(RUNS[run][1]))]
        np.testing.assert_allclose(evaluate(network, to, *inputs), expected, rtol=1e-5, atol=1e-5)

    return compare


@pytest.mark.parametrize("to", ["numpy", "torch", "keras", "flax"])
@pytest.mark.parametrize(("run", "scope"), NETWORKS)
def test_load_gives_the_graphs_outputs(saved, check, run, scope, to):
    check(fta_tf1.load(saved(run)[0], RUNS[run][0], to=to, scope=scope), to, run, scope)


@pytest.mark.parametrize("to", ["torch", "keras", "flax"])
@pytest.mark.parametrize(
    ("run", "scope"),
    [*((run, None) for run in ("clip", "rbf", "tcnn", "several", "individual", "tcddpg")), ("tcddpg", "TCDDPG")],
)
def test_a_ported_file_gives_the_graphs_outputs(saved, check, tmp_path, run, scope, to):
    settings, out = tmp_path / "Params.json", tmp_path / f"network.{to}"
    settings.write_text(json.dumps(RUNS[run][0]))
    options = ["--scope", scope] if scope else []
    assert main([saved(run)[0], "--params", str(settings), "--to", to, "--out", str(out), *options]) == 0
    check(fta_tf1.restore(out, to=to), to, run, scope)


@pytest.mark.parametrize("run", ["dqn", "tcnn", "rbf", "tcddpg"])
def test_the_scopes_stand_in_for_a_missing_name(saved, check, run):
    check(fta_tf1.load(saved(run)[0], RUNS[run][0] | {"name": None, "n_h1": 6}, to="numpy"), "numpy", run, None)


def test_the_action_bound_can_be_given(saved, check, tmp_path):
    prefix, outputs = saved("ddpg")
    with pytest.raises(ValueError, match="action_bound= or --action-bound"):
        fta_tf1.load(prefix, {"name": "DDPG", "actionBound": None}, to="numpy")
    with pytest.raises(ValueError, match="one for each of 2 actions"):
        fta_tf1.load(prefix, {"name": "DDPG"}, to="numpy", action_bound=[1, 2, 3])
    network = fta_tf1.load(prefix, RUNS["ddpg"][0], to="numpy", action_bound=1)
    np.testing.assert_allclose(network(STATES), outputs["actor"] / [2.0, 0.5], atol=1e-5)

    settings, out = tmp_path / "Params.json", tmp_path / "actor.safetensors"
    settings.write_text('{"name": "DDPG"}')
    arguments = [prefix, "--params", str(settings), "--to", "torch", "--out", str(out), "--action-bound", "2", "0.5"]
    assert main(arguments) == 0
    check(fta_tf1.restore(out, to="torch"), "torch", "ddpg", None)


@pytest.mark.parametrize(
    ("run", "change", "message"),
    [
        ("tcnn", {"n_tiles": 5, "stateDim": 3}, "n_tiles=8 would fit"),
        ("tcnn", {"n_tiles": 5}, r"would fit at \[1, 2, 3, 4, 6, 8, 12, 24\]: give stateDim"),
        ("tcddpg", {"sparseactor": 0}, "sparseactor=0 puts no tiling"),
        ("several", {"drawn_bounds": None}, "does not hold them.*drawn_bounds"),
        ("dqn", {"name": "Mine"}, "none of the authors' agents"),
    ],
)
def test_settings_that_do_not_fit(saved, run, change, message):
    with pytest.raises(ValueError, match=message):
        fta_tf1.load(saved(run)[0], RUNS[run][0] | change, to="numpy")
