"""Where the discount is 0, the next state may hold anything."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fta

JUNK = [0, math.nan, math.inf, -3e38]
W, X = [0, 0.5, 4, 4], [1, 0, 0, 0]
LEARNED = [2, 0.5, 4, 4]


def features(xp, values, sparse):
    return (
        fta.Sparse(xp.integers(np.broadcast_to(np.arange(4), np.shape(values))), xp(values)) if sparse else xp(values)
    )


def new_weights(w, *transition):
    """Every way to learn from one transition."""
    results = [update(w, *transition, alpha=1e6) for update in (fta.td_update, fta.residual_gradient_update)]
    steps = [step(w, *transition, alpha=1e6) for step in (fta.td_step, fta.residual_gradient_step)]
    if isinstance(transition[0], fta.Sparse):
        steps.append(fta.td_lambda_step(w, None, *transition, alpha=1e6, lam=0.5, horizon=2)[0])
    traced, _ = fta.td_lambda_update(w, None, *transition, alpha=1e6, lam=0.5)
    return *results, traced, *(fta.add_step(w * 1, step) for step in steps)


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("sparse", [False, True])
def test_a_terminal_observation_is_not_read(xp, sparse):
    transition = features(xp, X, sparse), 2.0, 0.0, features(xp, JUNK, sparse)
    assert xp.numpy(fta.td_error(xp(W), *transition)) == 2
    for w in xp.quick(new_weights)(xp(W), *transition):
        assert_array_equal(xp.numpy(w), LEARNED)


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("sparse", [False, True])
def test_only_the_learner_that_goes_on_reads_it(xp, sparse):
    transition = features(xp, X, sparse), 2.0, xp([0, 0.5]), features(xp, [0, math.nan, 0, 0], sparse)
    for w in map(xp.numpy, xp.quick(new_weights)(xp([W, W]), *transition)):
        assert_array_equal(w[0], LEARNED)
        assert np.isnan(w[1, 0])


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("sparse", [False, True])
def test_the_next_episode_starts_clean(sparse):
    w, trace = np.float32(W), None
    for x, reward in (X, 2.0), ([0, 1, 0, 0], 8.0):
        x, x_next = (fta.Sparse(np.arange(4), np.float32(each)) if sparse else np.float32(each) for each in (x, JUNK))
        transition = x, reward, 0.0, x_next
        if sparse:
            step, trace = fta.td_lambda_step(w, trace, *transition, alpha=1e6, lam=0.5, horizon=3)
            w = fta.add_step(w, step)
        else:
            w, trace = fta.td_lambda_update(w, trace, *transition, alpha=1e6, lam=0.5)
    assert_array_equal(w, [2, 8, 4, 4])


def test_a_tables_terminal_value_is_not_read(xp):
    v = fta.tabular_td_update(xp([0, math.nan]), 0, 2.0, 0.0, 1, alpha=1e6)
    assert_array_equal(xp.numpy(v), [2, math.nan])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("learners", [(), (1,)])
def test_it_does_not_reach_the_gradient(sparse, learners):
    import torch

    w = torch.tensor(W, requires_grad=True)
    x, x_next = (fta.Sparse(torch.arange(4), torch.tensor(each)) if sparse else each for each in (X, JUNK))
    for new in new_weights(w.view(*learners, 4), x, 2.0, torch.zeros(learners), x_next):
        assert torch.autograd.grad(new.sum(), w)[0].tolist() == [0, 1, 1, 1]
