"""The study of traces: its rivals are what they claim to be, and its command gives a report."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fta_experiments._reproduce import main
from fta_experiments._studies.traces import methods, swift
from fta_experiments._studies.traces.streams import STREAMS, Stream

RANDOM = np.random.default_rng(0)
DISCOUNTS = np.where(np.arange(40) % 7 == 6, 0.0, 1.0)[:, None]
REWARDS = RANDOM.standard_normal((40, 1))


@pytest.mark.parametrize("x", [RANDOM.standard_normal((41, 4)), np.eye(4)[RANDOM.integers(4, size=41)]])
def test_swifttd_without_tuning_is_true_online_td_across_episodes(x):
    stream = Stream(x, REWARDS, DISCOUNTS, REWARDS)
    theirs = swift.predictions(stream, [swift.Setting(0.02, 0.0, 1.0)], 1.0, 0.8)
    assert_allclose(theirs, methods.predictions("true-online", stream, np.array([0.02]), 0.8), atol=1e-5)
    assert np.abs(theirs).max() > 0.05


def test_accumulating_traces_are_the_textbooks():
    x, w, trace, expected = RANDOM.standard_normal((41, 4)), np.zeros(4), np.zeros(4), []
    for t in range(40):
        expected.append(w @ x[t])
        trace = trace + x[t]
        w = w + 0.05 * (REWARDS[t] + DISCOUNTS[t] * w @ x[t + 1] - w @ x[t]) * trace
        trace = DISCOUNTS[t] * 0.8 * trace
    found = methods.predictions("accumulating", Stream(x, REWARDS, DISCOUNTS, REWARDS), np.array([0.05]), 0.8)
    assert_allclose(found[:, 0, 0], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["demand", "temperature"])
def test_a_series_is_judged_against_its_own_discounted_future(name):
    stream = STREAMS[name](600, 0)
    weights = stream.discount[0] ** np.arange(600)[:, None]
    assert_allclose(stream.truth[0], (weights * stream.reward).sum(axis=0), atol=1e-4)
    assert set(stream.x.sum(axis=1)) == {20}


def test_the_command_chooses_on_some_runs_and_reports_others(tmp_path):
    settings = "problems=five-state-X2,mountain-car methods=true-online,sliding,swifttd seeds=2 steps=500 car_steps=40"
    settings += " sizes=1e-6,0.3 car_sizes=1 swift_sizes=1e-6,0.3 swift_meta_steps=0 swift_etas=1"
    assert main(["traces", "--jobs", "1", "--out", str(tmp_path), *(f"--set={each}" for each in settings.split())]) == 0
    runs = pd.read_csv(tmp_path / "results.csv")
    assert not set(runs[runs["chooses"]]["seed"]) & set(runs[~runs["chooses"]]["seed"])
    claims = json.loads((tmp_path / "claims.json").read_text())
    assert claims[0]["measured"].count("at 0.3") == 3
    assert (tmp_path / "step-sizes.png").exists()
