import gymnasium
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fta import Tiling
from fta_experiments import Network
from fta_experiments._dense import Dense
from fta_experiments._scalings import observed, scaled
from fta_experiments._studies.auto_bounds.report import claims
from fta_experiments._studies.covariate_shift.regression import Regression, losses

Z = np.random.default_rng(0).normal([1, -20, 0], [1, 5, 0.1], (6, 4, 3)).astype(np.float32)
EXPECTED = {
    "across": (Z[0] - Z[0].mean(axis=1, keepdims=True)) / Z[0].std(axis=1, keepdims=True),
    "unit": (Z[0] - Z.mean(axis=(0, 1))) / Z.std(axis=(0, 1)),
    "layer": Z[0] / np.sqrt(np.mean(Z**2)),
    "learned": Z[0],
}


@pytest.mark.parametrize("scaling", EXPECTED)
def test_a_scaling_after_some_batches(scaling):
    layer = scaled(Dense(jnp.eye(3), jnp.zeros(3)), scaling)
    for z in Z:
        layer = observed(layer, z)
    assert_allclose(layer(Z[0]), EXPECTED[scaling], atol=1e-5)


def test_without_learning_only_fixed_bounds_feel_the_regressions_scale():
    def untrained(scaling, scale):
        shared = Regression(8, Tiling(-4, 4, 8, 1, ramp="continuous"), 1, 20, 2, 10, 50, scaling)
        return losses(shared, [0], [0.5], [0.0], scale)

    assert_allclose(untrained("layer", 64), untrained("layer", 1), rtol=1e-5)
    assert not np.allclose(untrained(None, 64), untrained(None, 1), rtol=1e-3)


def table(scores):
    """Seed 0 chooses, and seeds 1 to 5 report. Each entry has the score of the one, and of the others."""
    return pd.DataFrame(
        {"task": task, "method": method, "rate": rate, "seed": seed, "score": pair[seed > 0]}
        for (task, method, rate), pair in scores.items()
        for seed in range(6)
    )


def test_the_first_seeds_choose_and_the_others_judge():
    runs = table(
        {
            ("loss", "fixed-1", 0.1): (2.0, 2.0),
            ("loss", "fixed-9", 0.1): (8.0, 8.0),
            ("loss", "layer-4", 0.1): (1.0, 2.1),
            ("loss", "layer-4", 0.2): (1.5, 0.1),
            ("loss", "unit-6", 0.1): (3.0, 0.1),
            ("return", "random", 0.1): (-500, -500),
            ("return", "fixed-1", 0.1): (-300, -300),
            ("return", "fixed-9", 0.1): (-100, -100),
            ("return", "layer-4", 0.1): (-100, -160),
            ("return", "unit-6", 0.1): (-100, -100),
        }
    )
    assert [(claim["measured"], claim["holds"]) for claim in claims(runs, 1)] == [
        ("layer-4 -25.0%, unit-6 25.0%", True),
        ("5 [5, 5]% short of fixed-1", True),
        ("15 [15, 15]% short of fixed-9", False),
        ("10 against 25; paired difference [-15, -15]", True),
        ("10 against 50; paired difference [-40, -40]", True),
    ]


def test_a_tiny_run(reproduce):
    sizes = {"steps": 40, "warm_up": 20, "eval_every": 20, "shift_steps": 400, "choosing_seeds": 1, "seeds": 1}
    results = reproduce("auto-bounds", bounds=1, candidates="layer-4", scales=100, **sizes)
    assert (len(results.runs), results.figures, len(results.claims)) == (10, {"regression", "control"}, 4)
    assert np.isfinite(results.runs["score"]).all()
    run = results.runs.query("method == 'layer-4' and task == 'CartPole-v1'").iloc[0]
    network = Network.load(results.folder / run["network"])
    assert network._layers[1].state[0] == 21
    assert network(gymnasium.make("CartPole-v1").reset(seed=0)[0]).shape == (2,)


@pytest.mark.parametrize("candidate", ["layer", "batch-3", "fixed-1", "layer-0", "layer-nan"])
def test_a_bad_candidate_is_refused(refusal, candidate):
    assert f"such as layer-4, but got {candidate!r}" in refusal("auto-bounds", candidates=candidate)
