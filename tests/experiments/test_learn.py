"""`learn` follows the thesis's equations, and agrees with an independent reproduction."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta_experiments
from fta import step_rules
from fta_experiments import chicken, five_state, learn, random_walk, two_state
from fta_experiments._thesis.loop import sample


def transitions(problem, length, seed):
    """The state, rho, next state, reward and discount of each move that `learn` sees."""
    with jax.enable_x64():
        moves, stops = sample(problem, length, seed)
    moves = moves[: stops[-1]]
    return moves // problem._outcomes.rho.shape[1], *(field.ravel()[moves] for field in problem._outcomes[1:])


def by_hand(problem, update, alpha, length, seed, episodic, tau=np.inf, kappa=None):
    """The sliding-step equations as the thesis prints them."""
    features = np.eye(len(problem.values)) if update == "tabular" else problem.features
    w, follow_on, visits, errors = np.zeros(features.shape[1]), 1.0, np.zeros(len(features)), []
    for t, (s, rho, s_next, reward, gamma) in enumerate(zip(*transitions(problem, length, seed), strict=True)):
        x, delta = features[s], features[s] - gamma * features[s_next]
        direction = delta if update in ("residual", "3.12") else x
        q = kappa[s] if update == "tabular" else delta @ x if update in ("3.11", "3.12") else direction @ direction
        a = alpha / (1 + (visits[s] if update == "tabular" else t) / tau) * rho
        a *= follow_on if update == "emphatic" else 1
        w = w + (-np.expm1(-a * q) / q if q else a) * (reward - w @ delta) * direction
        follow_on = gamma * rho * follow_on + 1
        visits[s] += 1
        if gamma == 0 or not episodic:
            errors.append(np.sqrt(problem.distribution @ (features @ w - problem.values) ** 2))
    return errors


@pytest.mark.parametrize(
    ("problem", "update", "alpha", "length", "episodic", "more"),
    [
        (five_state("X2p"), "td", 1e-2, 200, False, {"tau": 30}),
        (five_state(), "tabular", 0.5, 200, False, {"tau": 10, "kappa": [1, 2, 3, 4, 5]}),
        (two_state(), "3.11", 1.0, 200, False, {}),
        (two_state(), "3.12", 1.0, 200, False, {}),
        (chicken("continues"), "emphatic", 0.01, 10, True, {}),
        (chicken("ends"), "residual", 0.1, 100, True, {}),
        (random_walk(features="tiles"), "emphatic", 1e-5, 10, True, {}),
        (random_walk(features="tiles"), "residual", 1e-2, 10, True, {}),
    ],
)
def test_curves_are_those_of_the_printed_equations(problem, update, alpha, length, episodic, more):
    curves = learn(problem, step_rules.sliding, [alpha, alpha / 2], length, update=update, seeds=[3, 4], **more)
    expected = [
        [by_hand(problem, update, a, length, seed, episodic, **more) for a in (alpha, alpha / 2)] for seed in (3, 4)
    ]
    assert np.ptp(expected) > 1e-3
    assert_allclose(curves, expected, rtol=1e-9)


def test_sampled_moves_follow_the_chain():
    states, _, successors, _, _ = transitions(five_state(), 200_000, seed=0)
    assert_array_equal(states[1:], successors[:-1])
    counts = np.histogram2d(states, successors, bins=5)[0]
    shares = counts / counts.sum(axis=1, keepdims=True)
    # Over 25,000 visits to each state make a standard error of at most 0.0032.
    assert_allclose(shares[[0, 3]], [[0.42, 0.13, 0.14, 0.03, 0.28], [0.36, 0.05, 0, 0.52, 0.07]], atol=0.013)
    assert counts[3, 2] == 0


def test_sampled_episodes_have_the_length_of_table_6_1():
    episodes = 2000
    steps = len(transitions(random_walk(50), episodes, seed=0)[0])
    assert abs(steps / episodes - 309.146) < 4 * np.sqrt(63533 / episodes)


def test_two_states_settle_where_an_independent_reproduction_did():
    curves = learn(two_state(), step_rules.sliding, [0.128, 1.024, 2.048], 4000, seeds=range(200), window=2000)
    assert_allclose(curves[..., 1].mean(axis=0), [4.355, 4.137, 3.909], atol=0.005)


def test_five_states_have_the_mean_errors_of_an_independent_reproduction():
    x1, x2 = (
        learn(five_state(x), step_rules.sliding, [best, 1.0], 100_000, window=100_000).mean(axis=(0, 2))
        for x, best in (("X1", 4e-6), ("X2", 5.12e-4))
    )
    assert_allclose([x1[0], x2[0]], [51.9, 90.3], rtol=0.03)
    # At a huge step size, sliding TD still beats w = 0 on X2, but diverges on X1.
    assert x2[1] < 396.6
    assert x1[1] > 1e6


def test_a_diverged_run_is_inf_and_leaves_the_others_alone():
    both = learn(two_state(), step_rules.plain, [0.1, 1e6], 300, seeds=[0])[0]
    assert both[1, -1] == np.inf
    assert_allclose(both[0, -100:].mean(), 4.38, atol=0.05)


@pytest.mark.parametrize("problem", [two_state(), chicken("ends")])
def test_a_window_averages_measurements(problem):
    each, windows = (learn(problem, step_rules.capped, 0.1, 12, seeds=[0], window=size) for size in (1, 4))
    assert_allclose(windows, each.reshape(1, 3, 4).mean(axis=-1))


def test_learning_leaves_jax_in_single_precision():
    assert learn(two_state(), step_rules.plain, [0.1, 1e6], 300, seeds=[0]).dtype == np.float64
    assert jax.numpy.ones(1).dtype == np.float32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"problem": two_state}, "problem must be a Problem"),
        ({"rule": "sliding"}, "rule must be a function"),
        ({"alpha": [0.1, np.nan]}, "alpha and kappa must be 0 or more"),
        ({"tau": 0}, "tau above 0"),
        ({"length": 0}, "length=0"),
        ({"window": 3}, "window must divide length"),
        ({"update": "sarsa"}, "update must be one of 'td'"),
        ({"seeds": 10}, "seeds must list the seeds"),
        ({"seeds": []}, "seeds is empty"),
        ({"update": "tabular", "kappa": [1, 2, 3]}, "kappa has shape .* one per state"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        learn(**{"problem": two_state(), "rule": step_rules.plain, "alpha": 0.1, "length": 10} | change)


def test_only_the_problems_learn_and_the_saved_network_are_public():
    public = {name for name in vars(fta_experiments) if not name.startswith("_")}
    assert public == {"Network", "Problem", "chicken", "five_state", "learn", "random_walk", "two_state"}


def test_in_the_example_every_bounded_rule_learns_at_larger_steps_than_plain_td(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_rule.py"))
    largest = {line.split()[0]: float(line.split("=")[-1]) for line in capsys.readouterr().out.splitlines()}
    plain = largest.pop("plain")
    assert set(largest) == {"sliding", "implicit", "capped", "tanh"}
    assert min(largest.values()) > 100 * plain
