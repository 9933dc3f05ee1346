import numpy as np
import pytest

from fta import Tiling
from fta_streaming import TDPredictor

BINS = Tiling(0, 4, 4, eta=0)


def test_it_equals_the_forward_view():
    rng, lam, alpha = np.random.default_rng(0), 0.7, 0.4
    states, rewards, rhos = rng.integers(4, size=13), rng.normal(size=12), rng.choice([0, 0.5, 2], 12)
    discounts, x = rng.choice([0, 0.9, 0.9], 12), np.c_[np.ones(4), np.eye(4)][states]
    learner, w, following = TDPredictor(BINS, alpha=alpha, lam=lam, standardize=False), np.zeros(5), []
    for now in range(12):
        learner.learn([states[now] + 0.5], rewards[now], discounts[now], [states[now + 1] + 0.5], rho=rhos[now])
        # Start again, and take a sliding step on each state so far towards its λ-return. x · x is 2.
        following.append(w @ x[now + 1])
        returns = [rewards[now] + discounts[now] * following[now]]
        for k in reversed(range(now)):
            returns.insert(
                0, rewards[k] + discounts[k] * (following[k] + lam * rhos[k + 1] * (returns[0] - following[k]))
            )
        w = np.zeros(5)
        for k, target in enumerate(returns):
            w += -np.expm1(-2 * alpha * rhos[k]) / 2 * (target - w @ x[k]) * x[k]
        assert [learner.predict([state + 0.5]) for state in range(4)] == pytest.approx(w[0] + w[1:], abs=1e-12)


def test_a_cut_trace_passes_no_error_back():
    cut, traced, one_step = (TDPredictor(BINS, lam=lam, standardize=False) for lam in (0.9, 0.9, 0))
    for learner in (cut, traced, one_step):
        learner.learn([0.5], 1, 0.9, [1.5])
        if learner is cut:
            learner.cut_trace()
        learner.learn([2.5], 5, 0.9, [3.5])
    assert cut.predict([0.5]) == pytest.approx(one_step.predict([0.5]), rel=1e-14)
    assert traced.predict([0.5]) > 1.1 * one_step.predict([0.5])


@pytest.mark.parametrize("lam", [0, 0.6])
def test_a_file_keeps_the_trace(lam, examples, saved, tmp_path):
    def run(learner, steps):
        for step in steps:
            learner.learn(*examples[step], 0.9, examples[step + 1][0])
        return learner

    unbroken = run(TDPredictor(lam=lam), range(30))
    unbroken.save(tmp_path / "model.npz")
    loaded = TDPredictor.load(tmp_path / "model.npz")
    assert saved(run(loaded, range(30, 59))) == saved(run(unbroken, range(30, 59)))
    assert loaded.lam == lam


def test_a_bad_lam_or_rho_is_named():
    with pytest.raises(ValueError, match="lam must be from 0 to 1"):
        TDPredictor(lam=1.5)
    with pytest.raises(ValueError, match="rho must be 0 or more"):
        TDPredictor().learn([0], 1, 0.5, [0], rho=-1)
