"""The thesis's problems have their exact values, which were worked out independently of this package."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fta import step_rules
from fta_experiments import chicken, five_state, random_walk, two_state


def assert_rounds_to(actual, expected, places):
    assert_allclose(actual, expected, rtol=0, atol=0.5 * 10.0**-places)


def test_two_states_have_the_printed_values_and_td_fixed_point():
    problem = two_state()
    assert_allclose(problem.values, [-5, -5])
    assert_rounds_to(problem.fixed_point(), [-0.59076], 5)
    assert_rounds_to(problem.rmsve(problem.fixed_point()), 4.38253, 5)


@pytest.mark.parametrize(
    ("alpha", "w", "rmsve"), [(0.128, -0.61994, 4.354), (1.024, -1.02395, 3.982), (2.048, -2.29981, 3.223)]
)
def test_fixed_point_of_equation_4_7(alpha, w, rmsve):
    found = two_state().fixed_point(step_rules.sliding, alpha)
    assert_rounds_to(found, [w], 5)
    assert_rounds_to(two_state().rmsve(found), rmsve, 3)


def test_the_printed_fixed_point_belongs_to_alpha_2_04():
    assert_rounds_to(two_state().fixed_point(step_rules.sliding, 2.04), [-2.28], 2)


def test_five_states_have_their_distribution_and_values():
    problem = five_state()
    assert_rounds_to(problem.distribution, [0.28471, 0.13656, 0.14637, 0.24098, 0.19138], 5)
    assert_rounds_to(problem.values, [378.9085, 410.7392, 402.6202, 391.8524, 413.0311], 4)
    assert_rounds_to(problem.rmsve(np.zeros(5)), 396.601, 3)


@pytest.mark.parametrize(("features", "rmsve"), [("X1p", 382.814), ("X2p", 227.333), ("X1", 0), ("X2", 0)])
def test_five_states_error_at_the_td_fixed_point(features, rmsve):
    problem = five_state(features)
    assert_rounds_to(problem.rmsve(problem.fixed_point()), rmsve, 3)


@pytest.mark.parametrize(
    ("features", "printed"),
    [
        ("X1", [75111.72, 96396.90, 39186.65, 32682.43, 24185.25]),
        ("X2", [346.97, 18.47, 63.88, 77.82, 1149.42]),
        ("X1p", [36113.88, 51143.30, 9356.92, 23328.32, 23046.32]),
        ("X2p", [344.2, 14.83, 62.74, 73.96, 1147.82]),
    ],
)
def test_five_state_features_have_the_printed_norms(features, printed):
    # The thesis takes its norms from the features before they were rounded to two places.
    x = five_state(features).features
    assert (abs((x**2).sum(axis=1) - printed) <= 0.01 * abs(x).sum(axis=1) + 0.005).all()


@pytest.mark.parametrize(
    ("neighbours", "mean", "variance"), [(50, 309.14587, 63533.1078), (20, 1785.15572, 2123450.0366)]
)
def test_table_6_1(neighbours, mean, variance):
    found = random_walk(neighbours).episode_length()
    assert_rounds_to(found[0], mean, 5)
    assert_rounds_to(found[1], variance, 4)


def test_a_walk_of_single_steps_is_the_gamblers_ruin():
    problem = random_walk(1)
    assert_allclose(problem.values, 2 * np.arange(1, 1001) / 1001 - 1, atol=1e-9)
    assert_allclose(problem.episode_length()[0], 500 * 501)


def test_tile_coding_is_50_tilings_of_200_states_offset_by_4():
    tiles = (np.arange(1000)[:, None] + 4 * np.arange(50)) // 200
    shared = (tiles[:, None] == tiles[None]).sum(axis=-1)
    x = random_walk(features="tiles").features
    assert_array_equal(x @ x.T, shared)


def test_fourier_basis_runs_from_ones_to_alternating_signs():
    assert_allclose(random_walk(order=3).features[[0, -1]], [[1, 1, 1, 1], [1, -1, 1, -1]])


@pytest.mark.parametrize(("retreat", "steps"), [("continues", 70), ("ends", 4.375)])
def test_chicken_under_both_readings(retreat, steps):
    problem = chicken(retreat)
    assert_allclose(problem.values, 0.9 ** (8 - np.arange(1, 9)))
    assert_allclose(problem.distribution, np.array([2, 4, 6, 8, 8, 4, 2, 1]) / 35)
    assert_rounds_to(problem.rmsve(np.zeros(6)), 0.68908, 5)
    assert_allclose(problem.episode_length()[0], steps)


def test_each_chicken_seed_has_its_own_binary_features_of_full_rank():
    features = np.stack([chicken(seed=seed).features for seed in range(100)])
    assert set(features.ravel()) == {0, 1}
    assert features.any(axis=2).all()
    assert set(np.linalg.matrix_rank(features)) == {6}
    assert len(np.unique(features, axis=0)) == 100


def test_rmsve_with_features_of_ones_own_is_equation_2_16():
    rng = np.random.default_rng(0)
    features, w = rng.normal(size=(5, 7)), rng.normal(size=(2, 3, 7))
    problem = dataclasses.replace(five_state(), features=features)
    assert_allclose(problem.rmsve(w), np.sqrt((w @ features.T - problem.values) ** 2 @ problem.distribution))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: five_state("X3"), "features must be one of 'X1', 'X1p'"),
        (lambda: random_walk(0), "neighbours=0"),
        (lambda: random_walk(order=2.5), "order=2.5"),
        (lambda: chicken("stops"), "retreat='stops'"),
        (lambda: two_state().rmsve([1, 2]), r"shape \(2,\), but the problem has 1 features"),
        (lambda: two_state().episode_length(), "never terminates"),
        (lambda: dataclasses.replace(two_state(), features=np.eye(3)), r"shape \(2, n\)"),
        (lambda: dataclasses.replace(two_state(), features=[[1], [np.nan]]), "must be finite"),
        (lambda: two_state().features.fill(0), "read-only"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
