"""The study of settings: its PPO, its search for a rate, and its report."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fta_experiments._studies.settings import runs
from fta_experiments._studies.settings.candidates import design_of
from fta_experiments._studies.settings.ppo import Rollout, advantages
from fta_experiments._studies.settings.report import RECOMMENDED
from fta_experiments._studies.settings.study import Comparison, best_rate, report


def test_advantages_bootstrap_after_a_time_limit_but_not_after_termination():
    terminated, ended = np.array([[0, 0, 1, 0], [0, 1, 1, 0]], bool)
    rollout = Rollout(None, None, np.ones(4, np.float32), None, terminated, ended)
    found = advantages(rollout, np.float32([1, 2, 3, 4]), np.float32([2, 10, 10, 5]))
    after_limit = 1 + 0.99 * 10 - 2
    assert_allclose(found, [1 + 0.99 * 2 - 1 + 0.99 * 0.95 * after_limit, after_limit, 1 - 3, 1 + 0.99 * 5 - 4], 1e-6)


@pytest.mark.parametrize("peak", [1e-5, 3e-4, 1e-3, 1e-1])
def test_the_search_climbs_to_the_best_rate_and_scores_none_twice(peak):
    scored = []
    assert best_rate(lambda rate: scored.append(rate) or -abs(np.log(rate / peak)), 1e-3) == peak
    assert len(scored) == len(set(scored))


@pytest.mark.parametrize(
    "candidate", ["fta:1:0:5", "gelu", "batch+relu", "elephant:0", "fta:-1:1:5:smooth", "tanh+relu", "tanh+fta:0:1:5"]
)
def test_a_bad_candidate_is_named(refusal, candidate):
    assert f"but got {candidate!r}" in refusal("settings", candidates=candidate)


def rows(candidate, scores, *, seeds, spread=1.0):
    inputs = np.random.default_rng(0).normal(0, spread, runs.STAGES * runs.ROWS * 2)
    shared = {"task": "t", "candidate": candidate, "probe": False, "steps": 100, "chance": 0.0}
    shared |= {"diverged": False, "inputs": inputs, "curve": np.zeros(runs.STAGES)}
    return [shared | {"seed": seed, "score": score} for seed, score in zip(seeds, scores, strict=True)]


def test_the_claims_leave_out_the_choosing_seeds_and_use_both_baselines():
    wide, seeds = "fta:-20:20:20", range(6)
    table = rows("relu", [10] * 6, seeds=seeds) + rows("norm+relu", [7] * 6, seeds=seeds)
    table += rows(RECOMMENDED, [99, 8, 9, 8, 9, 8], seeds=seeds)
    table += rows(wide, [99, 1, 1, 1, 1, 20], seeds=seeds, spread=0.1)
    *claims, verdicts = report(Comparison(choosing_seeds=1, units=2), pd.DataFrame(table)).claims
    holds = {claim["claim"]: claim["holds"] for claim in claims}
    assert holds[f"t: {RECOMMENDED} is not behind relu"] is False
    assert holds[f"t: {RECOMMENDED} is not behind norm+relu"] is True
    assert (verdicts["measured"], verdicts["holds"]) == ("runs that learned: fine 5 of 5, too wide 1 of 5", True)


def test_the_inputs_that_are_diagnosed_come_after_the_tanh():
    _, inputs = runs.regression("", design_of("tanh+fta:-0.01:0.01:8:continuous", 4), 100, 1e-3, 0)
    assert np.abs(inputs).max() == pytest.approx(0.01)


def test_ppo_learns_cartpole_with_the_recommended_setting():
    curve, inputs = runs.ppo("CartPole-v1", design_of(RECOMMENDED, 32), 20_480, 1e-3, 0)
    assert curve[0] < 50 < 150 < curve[-3:].max()
    assert_allclose(inputs.mean(axis=-1), 0, atol=1e-5)  # They are from after the layer norm.


def test_the_command_writes_its_report(reproduce):
    results = reproduce("settings", length=0.01, seeds=1, probes="fta:-100:100:20", probe_seeds=1)
    assert results.figures == {"candidates", "verdicts"}
    assert results.runs.query("seed == 1").groupby("candidate").size().to_dict() == {"relu": 1, RECOMMENDED: 1}
