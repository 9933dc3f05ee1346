"""The study `where-fta-helps`: that it is fair, and that its parts learn what they can."""

import math

import gymnasium
import jax
import numpy as np
import pandas as pd
import pytest

from fta_experiments._control.dqn import Dqn, Lockstep
from fta_experiments._control.environments import make
from fta_experiments._control.layers import forward, initial
from fta_experiments._control.training import DqnTraining
from fta_experiments._studies.where_fta_helps import regression
from fta_experiments._studies.where_fta_helps.networks import design_of
from fta_experiments._studies.where_fta_helps.report import report
from fta_experiments._studies.where_fta_helps.settings import Comparison
from fta_experiments._studies.where_fta_helps.study import best_rate


@pytest.mark.parametrize(("units", "outputs"), [(64, 1), (64, 10), (32, 3), (32, 4)])
def test_the_rival_has_as_many_parameters_to_within_half_a_unit(units, outputs):
    def parameters(network):
        design = design_of(network, units, outputs)
        layers = jax.eval_shape(lambda: initial(design, jax.random.key(0), 6, outputs))
        return sum(leaf.size for leaf in jax.tree.leaves(layers))

    assert abs(parameters("norm-relu") - parameters("norm-fta")) <= (units + 1 + outputs) / 2


def test_the_overflow_tile_alone_is_on_above_the_range():
    design, z = design_of("overflow", 2, 1), np.float32([4.25, -2.75])
    first, second, last = initial(design, jax.random.key(0), 1, 1)
    layers = first, second._replace(weight=0 * second.weight, bias=z), last
    outputs, features, _ = jax.jit(forward, static_argnums=0)(design, layers, np.zeros(1, np.float32))
    expected = np.array([*[0] * 8, 0.75, 1, 0.25, *[0] * 5, 0.25, 0])
    np.testing.assert_array_equal(features, expected)
    np.testing.assert_allclose(outputs, expected @ np.asarray(last.weight), rtol=1e-5)


@pytest.mark.parametrize(
    ("network", "z", "tiles"),
    [
        ("fta-4", 0.25, [0, 0, 0, 0.75, 1, 0.25, 0, 0]),
        ("fta-4", 100, [0] * 8),
        ("tanh-4", 4 * math.atanh(0.25 / 4), [0, 0, 0, 0.75, 1, 0.25, 0, 0]),
        ("tanh-4", 100, [0] * 7 + [1]),
        ("tanh-1", math.atanh(-0.5625), [0.25, 1, 0.75, 0, 0, 0, 0, 0]),
    ],
)
def test_the_tiles_of_the_settings_without_a_layer_norm(network, z, tiles):
    design = design_of(network, 1, 1)
    first, second, last = initial(design, jax.random.key(0), 1, 1)
    layers = first, second._replace(weight=0 * second.weight, bias=np.float32([z])), last
    outputs, features, _ = jax.jit(forward, static_argnums=0)(design, layers, np.zeros(1, np.float32))
    np.testing.assert_allclose(features, tiles, atol=1e-5)
    np.testing.assert_allclose(outputs, tiles @ np.asarray(last.weight), atol=1e-7)


def test_large_inputs_get_the_rate_with_the_smaller_error(reproduce):
    sizes = {"regression_steps": 500, "units": 8, "tuning_seeds": 1, "seeds": 1, "inputs": 8, "rates": "1e-9,1"}
    runs = reproduce("where-fta-helps", parts="regression,large-inputs", networks="fta-4", **sizes).runs
    tuning = runs[runs["use"] == "tuning"].pivot(index="rate", columns="part", values="score")
    assert tuning.loc[1, "large-inputs"] != tuning.loc[1, "regression"]
    assert runs.query("use == 'reported' and part == 'large-inputs'")["rate"].item() == tuning["large-inputs"].idxmin()


@pytest.mark.parametrize(("peak", "tried"), [(1e-3, 3), (3e-3, 4), (1e-5, 6), (0.1, 6)])
def test_the_search_goes_outwards_until_it_has_passed_the_best_rate(peak, tried):
    seen = []

    def scores(rates):
        seen.extend(rates)
        return [-abs(math.log(rate / peak)) for rate in rates]

    assert best_rate(Comparison().rates, scores) == peak
    assert len(seen) == len(set(seen)) == tried


def test_the_search_stops_if_no_rate_learns():
    assert best_rate(Comparison().rates, lambda rates: [-2000] * len(rates)) == 1e-3


def test_drift_changes_the_order_of_the_examples_but_not_the_test():
    (drifting, _), test = regression.examples(0, 2, 0.88, 2000)
    (still, _), same = regression.examples(0, 2, 0.0, 2000)
    np.testing.assert_equal(test, same)
    assert test[1].var() == pytest.approx(1)
    for x, low, high in ((drifting, 0.6, 1), (still, -0.1, 0.1)):
        assert all(low < np.corrcoef(column[1:], column[:-1])[0, 1] < high for column in x.T)


def test_agents_in_lockstep_learn_as_they_would_alone():
    world, design = gymnasium.make("own_tasks:Match-v0"), design_of("norm-relu", 4, 4)
    cases = (0.01, 0), (0.1, 1)
    agents = [Dqn(DqnTraining(learning_rate=rate), world, design, seed, target=False) for rate, seed in cases]
    together, rng = Lockstep(agents), np.random.default_rng(0)
    for _ in range(5):
        rows, observations = rng.random((2, 8, 11), np.float32), rng.random((2, 4), np.float32)
        alone = [agent.update(*own) for agent, *own in zip(agents, rows, observations, strict=True)]
        assert together.update(rows, observations) == alone
    np.testing.assert_allclose(together._learners.weights, [agent._learner.weights for agent in agents], atol=1e-4)


def test_regression_and_dqn_learn_and_report_other_seeds_than_they_tuned_on(reproduce):
    sizes = {"regression_steps": 2000, "game_steps": 1600, "warm_up": 50, "units": 16, "dqn_units": 16}
    sizes |= {"tuning_seeds": 1, "seeds": 2, "game_tuning_seeds": 1, "game_seeds": 2}
    tasks = {"parts": "regression,games", "inputs": 1, "difficulties": 0, "games": "own_tasks:Guess-v0"}
    results = reproduce("where-fta-helps", networks="norm-fta", rates="1e-9,0.003", **tasks, **sizes)
    tuning, reported = (results.runs[results.runs["use"] == use] for use in ("tuning", "reported"))
    assert not set(tuning["seed"]) & set(reported["seed"])
    assert set(reported["rate"]) == {0.003}
    scores = reported.groupby("part")["score"].mean()
    # Without learning these are 1 and about 0.25. With one action in ten at random, the best mean return is 0.925.
    assert scores["regression"] < 0.2
    assert scores["games"] == pytest.approx(0.925, abs=0.03)
    assert results.figures == {"regression", "regression-curves", "dqn"}


@pytest.mark.parametrize(("part", "holds"), [("regression", False), ("large-inputs", False), ("control", True)])
def test_a_high_score_is_good_in_control_and_bad_in_regression(part, holds):
    rows = [
        {"network": network, "seed": seed, "score": score + seed, "curve": np.arange(20.0), "use": use}
        for network, use, score in (
            ("norm-relu", "reported", 1),
            ("norm-fta", "reported", 2),
            ("norm-fta", "tuning", -9),
        )
        for seed in range(5)
    ]
    runs = pd.DataFrame(rows).assign(part=part, task="a task", rate=0.1, diverged=False, inputs=1, difficulty=0.0)
    assert [claim["holds"] for claim in report(Comparison(parts=(part,)), runs).claims] == [holds]


def test_minatar_needs_no_registration():
    assert make("MinAtar/Breakout-v1").observation_space.shape == (10, 10, 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regression_steps": 150}, "regression_steps must be a multiple of 100"),
        ({"parts": "images", "fashion_mnist": "nowhere"}, "nowhere is no folder"),
        ({"parts": "control", "control": "Pendulum-v1"}, "DQN needs Discrete actions"),
    ],
)
def test_what_cannot_run_is_refused_at_once(refusal, settings, message):
    assert message in refusal("where-fta-helps", **settings)
