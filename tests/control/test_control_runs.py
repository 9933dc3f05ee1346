"""Whole runs, on Gymnasium's environments and on a user's own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from fta_experiments import Network
from fta_experiments._control.environments import observation_range
from fta_experiments._control.replay import Replay

SMALL = {"seeds": 1, "targets": "false", "warm_up": 100, "first_units": 16, "second_units": 16, "learning_rate": 0.003}
MATCH = SMALL | {"environments": "own_tasks:Match-v0", "variants": "relu", "gamma": 0, "steps": 1000}


def networks(results):
    return [Network.load(results.folder / name) for name in results.runs["network"]]


def test_fta_without_a_target_network_learns_acrobot(tmp_path, monkeypatch):
    # In a process of its own, with JAX set up as a user's run has it.
    monkeypatch.delenv("JAX_DISABLE_MOST_OPTIMIZATIONS")
    settings = [f"--set={each}" for each in ("variants=fta", "targets=false", "seeds=1", "eval_every=5000")]
    subprocess.run([Path(sys.executable).with_name("fta-reproduce"), "dqn", *settings, "--out", tmp_path], check=True)
    (run,) = pd.read_csv(tmp_path / "results.csv").itertuples()
    network, environment = Network.load(tmp_path / run.network), gymnasium.make("Acrobot-v1")

    def episode_length(seed):
        observation, length, ends = environment.reset(seed=seed)[0], 0, []
        while not any(ends):
            observation, _, *ends, _ = environment.step(network.act(observation))
            length += 1
        return length

    # The authors' program takes 500 steps at first and 70 to 125 after 20,000, with 15% of its features active.
    assert np.median([episode_length(seed) for seed in range(9)]) < 200
    assert run.mean_instance == pytest.approx(0.15, abs=0.001)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"figure-4", "figure-9", "figure-10", "figure-16"}


def test_a_time_limit_bootstraps_and_termination_does_not(reproduce):
    names = "own_tasks:Forever-v0,own_tasks:Once-v0"
    results = reproduce("dqn", **SMALL, environments=names, variants="relu", gamma=0.9, steps=2000)
    forever, once = networks(results)
    assert forever([1]) == pytest.approx([10, 10], abs=0.1)
    assert once([1]) == pytest.approx([1, 1], abs=0.01)
    assert list(results.runs["final_return"]) == [5, 1]


def test_shaped_reused_observations_and_actions_that_start_at_5(reproduce):
    results = reproduce("dqn", **MATCH | {"variants": "relu,tcnn"}, eval_every=300, eval_episodes=2)
    for network in networks(results):
        assert list(network.act(np.eye(4).reshape(4, 2, 2))) == [5, 6, 7, 8]
    assert set(results.curves["x"]) == {300, 600, 900, 1000}
    assert list(results.runs["crashes"]) == [8, 8]


def test_a_seed_decides_the_weights_and_evaluation_does_not(reproduce):
    runs = [reproduce("dqn", **MATCH | {"seeds": 2, "steps": 300}, eval_every=every) for every in (100, 300)]
    (often, other_seed), (seldom, _) = ([each(np.eye(2)) for each in networks(results)] for results in runs)
    assert np.array_equal(often, seldom)
    assert not np.array_equal(often, other_seed)


def test_ddpg_finds_the_best_action_between_uneven_bounds(reproduce):
    settings = SMALL | {"learning_rate": 0.001, "steps": 3000, "bound": 2, "variants": "fta"}
    results = reproduce("ddpg", **settings, environments="own_tasks:Aim-v0")
    assert networks(results)[0].act([[-0.5], [0], [0.5]])[:, 0] == pytest.approx([3.5, 4, 4.5], abs=0.2)
    assert results.figures == {"figure-5"}


def test_a_diverged_run_is_finished_and_counted(reproduce):
    settings = SMALL | {"learning_rate": 1e9, "critic_factor": 1e9, "steps": 200, "variants": "relu"}
    results = reproduce("ddpg", **settings, environments="own_tasks:Aim-v0", render=True)
    assert list(results.runs["diverged"]) == list(results.curves["diverged"]) == [True]


def test_highway_counts_crashes(reproduce):
    results = reproduce("highway", variants="relu", seeds=1, steps=12, warm_up=4, eval_every=4, eval_epsilon=1)
    crashes = results.curves[results.curves["panel"].str.contains("crashes")]["mean"]
    # A random driver seldom lasts an episode.
    assert 1 <= results.runs["crashes"][0] == crashes.iloc[-1] <= 3


def test_each_study_of_sensitivity_trains_the_network_that_it_names(reproduce):
    lists = {"bounds": 1, "tile_counts": 20, "etas": 0.2, "widths": 0.25, "penalties": 0}
    results = reproduce(
        "sensitivity", **lists, steps=30, warm_up=10, second_units=4, environment="CartPole-v1", render=True
    )
    runs = results.runs.set_index("study")
    shapes = [load_file(results.folder / name)["2.weight"].shape for name in runs["network"]]
    assert dict(zip(runs.index, shapes, strict=True)) == dict.fromkeys(runs.index, (80, 2)) | {"eta-width": (32, 2)}
    assert runs["mean_ratio"].to_numpy() == pytest.approx(runs["mean_overlap"] / runs["mean_instance"], rel=1e-5)
    assert results.figures == {"figure-7", "figure-12", "figure-13"}


def test_network_files_that_cannot_be_used_say_why(reproduce, tmp_path):
    results = reproduce("dqn", **MATCH | {"steps": 110})
    good, bad = results.folder / results.runs["network"][0], tmp_path / "bad.safetensors"
    with pytest.raises(ValueError, match=re.escape("shape (2, 2), but got shape (4,)")):
        Network.load(good)(np.ones(4))
    with pytest.raises(FileNotFoundError):
        Network.load(bad)
    with safe_open(good, "numpy") as file:
        about = json.loads(file.metadata()["fta_experiments"])
    for metadata, message in (
        ({"fta_experiments": json.dumps(about | {"format": 2})}, "format 2"),
        (None, "no network"),
    ):
        save_file(load_file(good), bad, metadata)
        with pytest.raises(ValueError, match=message):
            Network.load(bad)
    bad.write_bytes(good.read_bytes()[:-1])
    with pytest.raises(ValueError, match="damaged"):
        Network.load(bad)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("dqn", {"environments": "Acrobat-v1"}, "Cannot make the environment 'Acrobat-v1'"),
        ("dqn", {"environments": "no_such_module:Task-v0"}, "No module named 'no_such_module'"),
        ("dqn", {"environments": "Pendulum-v1"}, "DQN needs Discrete actions"),
        ("dqn", {"environments": "FrozenLake-v1"}, "a Box is needed"),
        ("ddpg", {"environments": "CartPole-v1"}, "DDPG needs a bounded Box"),
        ("ddpg", {"environments": "own_tasks:Climb-v0"}, "DDPG needs a Box of floats"),
        ("dqn", {"variants": "gelu"}, "variants must be one of"),
        ("dqn", {"first_units": 0}, "first_units must be"),
        ("sensitivity", {"widths": 1e-9}, "tiles"),
    ],
)
def test_what_cannot_run_is_refused_at_once(refusal, name, settings, message):
    assert message in refusal(name, **settings)


def test_replay_keeps_the_newest_transitions():
    replay, rng = Replay(3, 1, 1), np.random.default_rng(0)
    for step in range(5):
        replay.add([step], 10 + step, 20 + step, 30 + step, [40 + step])
        kept = {tuple(range(each, 50, 10)) for each in range(max(step - 2, 0), step + 1)}
        assert set(map(tuple, replay.sample(100, rng))) == kept


def test_inputs_without_declared_bounds_get_finite_ones():
    low, high = observation_range("CartPole-v1")
    assert (low[0], high[0]) == pytest.approx((-4.8, 4.8))
    assert -5 < low[1] < -0.5
    assert 0.5 < high[1] < 5


def test_the_first_observation_counts_though_its_array_is_reused():
    assert np.concatenate(observation_range("own_tasks:Climb-v0")).tolist() == [0, 1000]
