"""What the manual says of importances, on one state whose true value is 0.5."""

import math

import numpy as np
import pytest

import fta

LEARNERS, X = 2000, np.ones(1)


def td_step(w, reward, alpha, rho):
    return fta.td_step(w, X, reward, 0.0, X, alpha=alpha, importance=rho)


def td_lambda_step(w, reward, alpha, rho):
    return fta.td_lambda_update(w, None, X, reward, 0.0, X, alpha=alpha, lam=0.9, rho=rho)[0] - w


def sgd_step(w, y, alpha, weight):
    return fta.sgd_step(w, X, y, alpha=alpha, importance=weight)


def settled(step, share, alpha, tau=math.inf, steps=200):
    """The mean of many learners. A target of 1 has this share of the examples, and half of all the importance."""
    random, w = np.random.default_rng(0), np.zeros((LEARNERS, 1))
    for t in range(steps):
        rare = random.random(LEARNERS) < share
        importance = np.where(rare, 0.5 / share, 0.5 / (1 - share))
        w = w + step(w, 1.0 * rare, fta.decayed_alpha(alpha, t, tau), importance)
    return w.mean()


@pytest.mark.parametrize("step", [td_step, td_lambda_step])
@pytest.mark.parametrize(("alpha", "value"), [(0.1, 0.45), (0.3, 0.36)])
def test_a_fixed_alpha_counts_a_large_ratio_as_less(step, alpha, value):
    assert settled(step, 0.1, alpha) == pytest.approx(value, abs=0.015)


def test_a_fixed_alpha_counts_a_class_weight_as_less():
    assert settled(sgd_step, 0.01, 0.1 * 1.98) == pytest.approx(0.095, abs=0.015)  # Weights of 99 and 1, at α = 0.1.


@pytest.mark.parametrize(("alpha_h_q", "within"), [(0.1, True), (0.11, False)])
def test_an_importance_counts_to_within_five_percent_up_to_the_bound(alpha_h_q, within):
    alpha, h, x = alpha_h_q / (20 * 25), 20, np.array([3.0, 4.0])
    counted = fta.sgd_step(np.zeros(2), x, 1.0, alpha=alpha, importance=h)[0] / (alpha * x[0])
    assert (counted > 0.95 * h) == within


@pytest.mark.parametrize("step", [td_step, td_lambda_step, sgd_step])
def test_a_decaying_alpha_reaches_the_true_value(step):
    assert settled(step, 0.1, 0.3, tau=10, steps=1500) == pytest.approx(0.5, abs=0.005)


def test_multiplying_the_step_afterwards_reaches_it_too_but_can_pass_the_target():
    def multiplied(w, reward, alpha, rho):
        return np.asarray(rho)[..., None] * td_step(w, reward, alpha, 1.0)

    assert settled(multiplied, 0.1, 0.1) == pytest.approx(0.5, abs=0.015)
    assert multiplied(np.zeros(1), 1.0, 0.3, 5.0) > 1 > td_step(np.zeros(1), 1.0, 0.3, 5.0)


def test_rho_also_weighs_what_earlier_states_learn_and_importance_does_not():
    def learned(**weight):
        first, second = np.eye(2)
        w, trace = fta.td_lambda_update(np.zeros(2), None, first, 0.0, 1.0, second, alpha=1e6, lam=1.0)
        return fta.td_lambda_update(w, trace, second, 8.0, 0.0, first, alpha=1.0, lam=1.0, **weight)[0]

    own_step = -8 * math.expm1(-0.5)
    assert learned(rho=0.5) == pytest.approx([4, own_step])
    assert learned(importance=0.5) == pytest.approx([8, own_step])
