"""The studies of the optimizer and of streaming RL: their rivals, their agent and their reports."""

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fta_experiments._studies.optimizer.study import usable_rates
from fta_experiments._studies.streaming_rl import rivals
from fta_experiments._studies.streaming_rl.agent import Agent, Moments, Network


def test_usable_rates_are_the_longest_unbroken_run():
    means = pd.Series([1, 9, 1, 2, np.inf, 1], [0.01, 0.1, 1, 10, 100, 1000])
    assert usable_rates(means, 2) == [1, 10]
    assert usable_rates(means, 0.5) == []


def test_a_huge_rate_ruins_adam_and_not_the_sliding_optimizer(reproduce):
    runs = reproduce("optimizer", rates="0.01,1000", seeds=1, length=0.2).runs
    errors = runs.set_index(["optimizer", "rate"])["error"]
    assert errors["adam", 1000] > 100
    # The noise alone gives 0.25, and the best constant 1.
    assert errors.drop(("adam", 1000)).between(0.22, 0.6).all()


def test_missing_images_are_named_with_the_way_round(refusal, tmp_path):
    assert "--set tasks=diabetes,shift,noisy,heavy" in refusal(
        "optimizer", tasks="rare", fashion_mnist=tmp_path / "none"
    )


@pytest.mark.parametrize(("error", "size"), [(0.5, 0.5 / (2 * 5)), (-4.0, -1 / (2 * 5))])
def test_obgd_bounds_the_step_by_the_traces_length(error, size):
    change, trace = rivals.obgd(2.0).update(jnp.array([1.0, -2.0]), jnp.array([2.0, -2.0]), error=error, decay=0.5)
    assert_allclose(trace, [2, -3])
    assert_allclose(change, size * np.array([2, -3]), 1e-6)


def test_an_intentional_update_removes_its_share_of_the_error():
    optimizer, x = rivals.intentional(0.25, 0.8), jnp.array([3.0, -0.1])
    change, _ = optimizer.update(x, optimizer.init(x), error=2.0, decay=0.0)
    assert change @ x == pytest.approx(0.25 * 2, rel=1e-4)


def test_running_moments_are_numpys():
    xs, moments = np.random.default_rng(0).normal(3, 2, (20, 2)), Moments(0, 0, 0)
    for x in xs:
        moments = moments.including(x)
    assert_allclose([moments.mean, moments.variance], [xs.mean(axis=0), xs.var(axis=0)])


@pytest.mark.parametrize("terminated", [0.0, 1.0])
def test_the_agent_bootstraps_at_a_time_limit_and_then_cuts_its_trace(terminated):
    keep_error = optax.GradientTransformationExtraArgs(lambda w: 0.0, lambda g, _, error, decay: (0 * g, error))
    agent = Agent(Network(1, 2, 2, None), keep_error, 0.5, 0.8, 1e-9)
    weights = np.zeros_like(agent.network.initial(np.random.default_rng(0)))
    weights[-2:] = 2, 6  # The last biases, and so the two actions' values in every state.
    state, chance = jnp.zeros(1), jnp.full(4, 0.5)
    learner = agent.step(agent.start(weights, state, chance), (1.0, terminated, 1.0), state, state, chance)
    assert learner.optimizer_state == pytest.approx(1 + (1 - terminated) * 0.5 * 6 - 6)
    assert (learner.choice.action, learner.choice.decay) == (1, 0)


def test_streaming_q_learns_cartpole(reproduce):
    results = reproduce("streaming-rl", updates="sliding", seeds=2, steps=5000, exploration=0.3)
    assert results.runs["final_return"].mean() > 60  # Random actions return about 22.
    assert results.figures == {"fta"}
