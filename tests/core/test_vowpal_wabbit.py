"""Vowpal Wabbit's importance-invariant updates are an outside oracle for all four losses."""

import numpy as np
import pytest
import vowpalwabbit

import fta

ALPHA = 0.2


@pytest.mark.parametrize(
    ("loss", "options", "tolerance"),
    [
        ("squared", f"--loss_function squared -l {ALPHA / 2}", 2e-6),  # Its squared loss has no half.
        ("hinge", f"--loss_function hinge -l {ALPHA}", 2e-6),
        (fta.quantile(0.3), f"--loss_function quantile --quantile_tau 0.3 -l {ALPHA}", 2e-6),
        ("logistic", f"--loss_function logistic -l {ALPHA}", 5e-4),  # It approximates Wright's omega, to 1e-4 a step.
    ],
    ids=["squared", "hinge", "quantile", "logistic"],
)
def test_a_stream_gives_its_weights(loss, options, tolerance):
    shared = "--quiet --sgd --invariant --noconstant --power_t 0 --min_prediction -1e9 --max_prediction 1e9"
    oracle, random, w = vowpalwabbit.Workspace(f"{shared} {options}"), np.random.default_rng(0), np.zeros(5)
    for _ in range(200):
        x, importance = random.standard_normal(5).round(3), random.choice([0.1, 1, 10, 300])
        y = float(random.choice([-1, 1]) if loss in ("hinge", "logistic") else round(random.standard_normal(), 3))
        oracle.learn(f"{y} {importance} | " + " ".join(f"{i}:{value}" for i, value in enumerate(x)))
        w = fta.sgd_update(w, x, y, alpha=ALPHA, importance=importance, loss=loss)
        theirs = [oracle.get_weight(i) for i in range(5)]
        np.testing.assert_allclose(w, theirs, rtol=0, atol=tolerance * max(1, np.abs(w).max()))
    oracle.finish()


def test_its_adaptive_update_is_a_sliding_step_with_adagrads_rates():
    options = f"--quiet --adaptive --invariant --noconstant --min_prediction -1e9 --max_prediction 1e9 -l {ALPHA / 2}"
    oracle, random, (w, squares) = vowpalwabbit.Workspace(options), np.random.default_rng(0), np.zeros((2, 5))
    for _ in range(200):
        x, importance = (random.standard_normal(5) * [0.1, 1, 1, 3, 10]).round(3), random.choice([0.1, 1, 10, 300])
        y = round(random.standard_normal(), 3)
        oracle.learn(f"{y} {importance} | " + " ".join(f"{i}:{value}" for i, value in enumerate(x)))
        squares += importance * (2 * (y - fta.predict(w, x)) * x) ** 2
        w = fta.sgd_update(w, x, y, alpha=ALPHA, importance=importance, rates=squares**-0.5)
        # It takes the processor's quick inverse square root, which has 11 bits.
        np.testing.assert_allclose(w, [oracle.get_weight(i) for i in range(5)], rtol=0, atol=2**-10 * np.abs(w).max())
    oracle.finish()
