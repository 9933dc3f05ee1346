"""The scripts in examples/ for the updates learn what they say."""

import runpy
from pathlib import Path

import numpy as np
import pytest


def run(name):
    return runpy.run_path(str(Path(__file__).parent.parent / "examples" / f"{name}.py"))["main"]()


def test_sarsa_swings_the_acrobot_up_in_a_fraction_of_the_time_limit():
    lengths = run("sarsa_numpy")
    assert np.mean(lengths[-10:]) < 200 < np.mean(lengths[:10])


def test_a_decaying_step_size_learns_the_probabilities_of_a_weighted_class():
    fixed, decaying = run("weighted_torch")
    assert decaying < 0.05 < fixed


def test_a_sweep_survives_step_sizes_at_which_plain_td_diverges():
    errors = run("sweep_jax")
    assert errors["sliding"].min() < 0.05
    assert errors["sliding"].max() < 1
    assert not errors["plain"][-1] < 1


def test_a_quantile_covers_its_share():
    assert run("quantile_tensorflow") == pytest.approx(0.9, abs=0.03)
