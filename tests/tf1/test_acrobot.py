"""A trained agent's checkpoint: its Q-values and its policy, in every target."""

import gymnasium
import numpy as np
import pytest
import torch

import fta_flax
import fta_keras
import fta_tf1
import fta_torch

TARGETS = ["numpy", "torch", "keras", "flax"]


@pytest.mark.parametrize("to", TARGETS)
def test_recorded_q_values(acrobot, params_file, to, gives_recorded_q_values):
    gives_recorded_q_values(fta_tf1.load(acrobot, params_file, to=to), to)


def test_the_scope_stands_in_for_a_missing_name(acrobot, recorded, gives_recorded_q_values):
    assert "name" not in recorded["config"]
    gives_recorded_q_values(fta_tf1.load(acrobot, recorded["config"], to="numpy"))


@pytest.fixture(scope="module")
def episodes(acrobot, params_file):
    """The returns, states and actions of the NumPy policy. Returns have a long tail, so 20 episodes decide nothing."""
    q = fta_tf1.load(acrobot, params_file, to="numpy")
    environments = [gymnasium.make("Acrobot-v1") for _ in range(200)]
    running = {seed: environment.reset(seed=seed)[0] for seed, environment in enumerate(environments)}
    returns, states, actions = np.zeros(len(environments)), [], []
    while running:
        states += running.values()
        for seed, action in zip(list(running), q(list(running.values())).argmax(axis=1), strict=True):
            actions.append(action)
            running[seed], reward, terminated, truncated, _ = environments[seed].step(action)
            returns[seed] += reward
            if terminated or truncated:
                del running[seed]
    return returns, np.array(states), np.array(actions)


def test_the_policy_averages_better_than_minus_100(episodes):
    assert episodes[0].mean() > -100


@pytest.mark.parametrize("to", TARGETS[1:])
def test_every_framework_takes_the_same_actions(acrobot, params, to, evaluate, episodes):
    _, states, actions = episodes
    chosen = evaluate(fta_tf1.load(acrobot, params, to=to), to, states).argmax(axis=1)
    assert np.mean(chosen == actions) > 0.999  # Rounding in a matrix product can cross one of FTA's jumps.


@pytest.mark.parametrize(("to", "kind"), [("torch", fta_torch.FTA), ("keras", fta_keras.FTA), ("flax", fta_flax.FTA)])
def test_the_tiling_is_the_frameworks_own_layer(acrobot, params, to, kind):
    network = fta_tf1.load(acrobot, params, to=to)
    assert isinstance(getattr(network, "layers", network)[3], kind)


def test_loading_leaves_torchs_random_stream_alone(acrobot, params):
    state = torch.get_rng_state()
    fta_tf1.load(acrobot, params, to="torch")
    assert torch.equal(torch.get_rng_state(), state)


def test_the_numpy_function_takes_one_state_and_names_a_wrong_shape(acrobot, params, recorded):
    q = fta_tf1.load(acrobot, params, to="numpy")
    np.testing.assert_allclose(q(recorded["states"][0]), recorded["q_values"][0], rtol=0, atol=1e-3)
    with pytest.raises(ValueError, match=r"states of shape \(\.\.\., 6\), but got shapes \[\(2, 4\)\]"):
        q(np.zeros((2, 4)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_tiles": 10}, "n_tiles=10 .* n_tiles=20 would fit"),
        ({"n_tilings": 3}, "n_tiles × n_tilings must be 20"),
        ({"n_tilings": 2, "individual_tiling": True}, "n_tilings=64 would fit"),
        ({"n_tilings": 2, "n_tiles": 10, "fta_input_max": [1.0, 2.0]}, "do not hold them.*drawn_bounds"),
        ({"n_h2": 32}, "n_h2=32, .* has 64 units"),
        ({"name": "DQN"}, "name='DQN' puts no tiling"),
        ({"name": "RBFTCDQN"}, "Only one is RBF"),
        ({"name": "TCDDPG"}, "does not fit name='TCDDPG'"),
    ],
)
def test_settings_that_do_not_fit_the_weights(acrobot, params, change, message):
    with pytest.raises(ValueError, match=message):
        fta_tf1.load(acrobot, params | change, to="numpy")


def test_an_unknown_target(acrobot, params):
    with pytest.raises(ValueError, match="'numpy', 'torch', 'keras', 'flax', but got to='jax'"):
        fta_tf1.load(acrobot, params, to="jax")
