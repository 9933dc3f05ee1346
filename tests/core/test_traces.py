"""TD(λ) and self-tuning rates against other people's algorithms. The suite's `traces` check has the forward view."""

import math
import pickle

import numpy as np
import pytest
import swifttd
from numpy.testing import assert_allclose, assert_array_equal

import fta
from fta import step_rules

RANDOM = np.random.default_rng(0)
STATES, REWARDS = RANDOM.standard_normal((61, 4)), RANDOM.standard_normal(60)
TRANSITIONS = list(zip(STATES, REWARDS, STATES[1:], strict=False))


@pytest.mark.parametrize(("alpha", "eta"), [(0.01, 1.0), (0.3, 1.0), (0.3, 0.1)])
def test_the_capped_rule_is_swifttd_without_its_tuning(alpha, eta):
    oracle = swifttd.SwiftTDNonSparse(4, 0.8, alpha, 0.9, 1e-5, eta, 1.0, 0.0, 1e-10)
    oracle.step(STATES[0].tolist(), 0.0)
    w, trace = np.zeros(4), None
    for x, reward, x_next in TRANSITIONS:
        oracle.step(x_next.tolist(), reward)
        rule = step_rules.capped if eta == 1 else lambda a, q: min(a, eta / q)
        # It also holds every rate to eta, from its second step on.
        w, trace = fta.td_lambda_update(w, trace, x, reward, 0.9, x_next, alpha=min(alpha, eta), lam=0.8, rule=rule)
        assert_allclose(w, [oracle.predict(unit) for unit in np.eye(4).tolist()], atol=2e-6)


def test_the_plain_rule_is_true_online_emphatic_td():
    """The expected weights follow the equations of true online emphatic TD(λ) in Sutton 2015."""
    w, trace, emphasis = np.zeros(4), None, 1.0
    expected, before, dutch, follow_on = np.zeros(4), np.zeros(4), np.zeros(4), 0.0
    for (x, reward, x_next), rho in zip(TRANSITIONS, [0.5, 1.5, 0.0, 1.0, 2.0] * 12, strict=True):
        importance = 0.7 + 0.3 * emphasis
        w, trace = fta.td_lambda_update(
            w, trace, x, reward, 0.9, x_next, alpha=0.02, lam=0.7, rho=rho, importance=importance, rule=step_rules.plain
        )
        emphasis = fta.follow_on(emphasis, rho, 0.9)

        follow_on += 1
        weighted = rho * 0.02 * (0.7 + 0.3 * follow_on)
        dutch = rho * 0.9 * 0.7 * dutch + weighted * (1 - rho * 0.9 * 0.7 * (x @ dutch)) * x
        error = reward + 0.9 * expected @ x_next - expected @ x
        before, expected = expected, expected + error * dutch + (dutch - weighted * x) * ((expected - before) @ x)
        follow_on *= rho * 0.9
        assert_allclose(w, expected, atol=1e-12)


def test_lambda_zero_is_one_step_td_to_the_bit():
    w, trace = np.full(4, 1e3), None
    for x, reward, x_next in TRANSITIONS:
        expected = fta.td_update(w, x, reward, 0.9, x_next, alpha=0.3, importance=3.0)
        w, trace = fta.td_lambda_update(w, trace, x, reward, 0.9, x_next, alpha=0.3, lam=0, rho=2.0, importance=1.5)
        assert_array_equal(w, expected)


def test_a_sweep_equals_its_learners_one_by_one():
    def learn(w, **settings):
        trace, discount = None, settings.pop("discount")
        for x, reward, x_next in TRANSITIONS[:10]:
            w, trace = fta.td_lambda_update(w, trace, x, reward, discount, x_next, alpha=0.2, **settings)
        return w

    lam, discount, rho = np.array([[0.0], [0.9]]), np.array([0.0, 0.5, 1.0]), np.array([1.0, 2.0, 0.5])
    swept = learn(np.zeros((2, 3, 4)), lam=lam, discount=discount, rho=rho)
    for i, j in np.ndindex(2, 3):
        assert_allclose(swept[i, j], learn(np.zeros(4), lam=lam[i, 0], discount=discount[j], rho=rho[j]), atol=1e-13)


def test_a_trace_keeps_the_weights_dtype_and_can_be_saved():
    w, trace = fta.td_lambda_update(np.zeros(4, np.float16), None, STATES[0], 1.0, 0.9, STATES[1], alpha=0.1, lam=0.5)
    assert {each.dtype for each in (w, *trace, *fta.Trace.start(w))} == {np.dtype(np.float16)}
    assert_array_equal(pickle.loads(pickle.dumps(trace)).eligibility, trace.eligibility)


def step_with_tuning(state, x, reward, x_next):
    w, trace, tuned = state
    tuned = fta.tune_rates(tuned, x, fta.td_error(w, x, reward, 0.9, x_next), trace=trace, lam=0.8)
    return *fta.td_lambda_update(w, trace, x, reward, 0.9, x_next, alpha=1.0, lam=0.8, rates=tuned.rates), tuned


def first_state(w):
    return w, fta.Trace.start(w), fta.TunedRates.start(w, 0.05)


def in_lax_scan(arrays):
    import jax

    first = first_state(jax.numpy.zeros(4))
    return jax.lax.scan(lambda state, now: (step_with_tuning(state, *now), None), first, arrays)[0]


def in_tf_function(arrays):
    import tensorflow as tf

    @tf.function(jit_compile=True, autograph=False)
    def run(arrays):
        return tf.foldl(lambda state, now: step_with_tuning(state, *now), arrays, first_state(tf.zeros(4)))

    return run(arrays)


def in_torch_compile(arrays):
    import torch

    state, step = first_state(torch.zeros(4)), torch.compile(step_with_tuning, fullgraph=True, backend="aot_eager")
    for now in zip(*map(torch.tensor, arrays), strict=True):
        state = step(state, *now)
    return state


@pytest.mark.parametrize("loop", [in_lax_scan, in_tf_function, in_torch_compile])
def test_traces_and_tuned_rates_are_the_state_of_a_compiled_loop(loop):
    expected = first_state(np.zeros(4))
    for transition in TRANSITIONS:
        expected = step_with_tuning(expected, *transition)
    w, _, tuned = loop([np.float32(each) for each in (STATES[:-1], REWARDS, STATES[1:])])
    assert_allclose(w, expected[0], atol=1e-5)
    assert_allclose(tuned.rates, expected[2].rates, rtol=1e-4)


def test_tuning_with_the_plain_rule_is_autostep():
    """The expected weights follow the algorithm of Mahmood et al. 2012, at rates too low for its cap."""
    w, tuned = np.zeros(4), fta.TunedRates.start(np.zeros(4), 0.005)
    expected, rates, memory, peak = np.zeros(4), np.full(4, 0.005), np.zeros(4), np.zeros(4)
    for x in STATES:
        y = x[0] - 2 * x[1]
        tuned = fta.tune_rates(tuned, x, y - fta.predict(w, x), meta_rate=0.01, rule=step_rules.plain)
        w = fta.sgd_update(w, x, y, alpha=1.0, rates=tuned.rates, rule=step_rules.plain)

        error = y - expected @ x
        for i in range(4):
            evidence = error * x[i] * memory[i]
            peak[i] = max(abs(evidence), peak[i] + rates[i] * x[i] ** 2 * (abs(evidence) - peak[i]) / 100)
            rates[i] *= math.exp(0.01 * evidence / peak[i]) if peak[i] else 1
        assert rates @ x**2 < 1
        expected, memory = expected + rates * error * x, memory * (1 - rates * x**2) + rates * error * x
    assert_allclose(w, expected)
    assert_allclose(tuned.rates, rates)


def test_the_memory_is_the_slope_of_a_weight_in_the_logarithm_of_its_rate():
    """That is exact for one weight, plain steps, no tuning and, since the target is then no estimate, no discount."""

    def learn(rate):
        w, tuned = np.zeros(1), fta.TunedRates.start([0.0], rate)
        for x, y, _ in TRANSITIONS:
            tuned = fta.tune_rates(tuned, x[:1], y - w @ x[:1], meta_rate=0, importance=2, rule=step_rules.plain)
            w = fta.sgd_update(w, x[:1], y, alpha=1.0, importance=2, rates=tuned.rates, rule=step_rules.plain)
        return w, tuned.memory

    assert_allclose(learn(0.03)[1], (learn(0.03 * math.exp(1e-6))[0] - learn(0.03 * math.exp(-1e-6))[0]) / 2e-6, 1e-6)


def test_the_memory_takes_in_what_the_trace_moves():
    first, second = fta.Sparse([0], [1.0]), fta.Sparse([1], [1.0])
    state = step_with_tuning(first_state(np.zeros(2)), first, 0.0, second)
    w, _, tuned = step_with_tuning(state, second, 1.0, first)
    assert_allclose(w, -math.expm1(-0.05) * np.array([0.9 * 0.8, 1]))
    assert_allclose(tuned.memory, w)


def test_rates_rise_for_weights_that_drift_and_fall_for_the_others():
    random, truth = np.random.default_rng(1), np.zeros(6)
    w, tuned = np.zeros(6), fta.TunedRates.start(np.zeros(6), 0.01)
    for x in random.standard_normal((3000, 6)):
        truth[:2] += 0.2 * random.standard_normal(2)
        y = truth @ x + 0.3 * random.standard_normal()
        tuned = fta.tune_rates(tuned, x, y - fta.predict(w, x))
        w = fta.sgd_update(w, x, y, alpha=1.0, rates=tuned.rates)
    assert tuned.rates[:2].min() > 0.1 > 0.01 > tuned.rates[2:].max()


def test_rates_stay_finite_on_a_target_that_runs_away_and_after_an_outlier():
    w = np.zeros(2, np.float32)
    tuned = fta.TunedRates.start(w, [0.1, 0.0])
    for t in range(600):
        x = np.float32([1e25 if t == 300 else 1, 1])
        tuned = fta.tune_rates(tuned, x, t - fta.predict(w, x), meta_rate=0.5)
        w = fta.sgd_update(w, x, t, alpha=1.0, rates=tuned.rates)
    assert 1 < tuned.rates[0] < 30
    assert_allclose(w, [599, 0], atol=0.1)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"lam": 1.5}, ValueError, "lam must be from 0 to 1, but got lam=1.5"),
        ({"lam": math.nan}, ValueError, "lam=nan"),
        ({"lam": np.array([0.5, -0.1])}, ValueError, "lam=-0.1"),
        ({"lam": [0.5, 2]}, ValueError, "lam=2"),
        ({"lam": None}, TypeError, "lam=None"),
        ({"lam": np.ones(3)}, ValueError, r"lam has shape \(3,\), but w has shape \(2, 4\)"),
        ({"rho": -1}, ValueError, "rho=-1"),
        ({"x_next": np.ones(3)}, ValueError, r"x_next has shape \(3,\)"),
        ({"trace": np.zeros((2, 4))}, TypeError, "trace must be None or the fta.Trace of the last call"),
        ({"trace": fta.Trace.start(np.zeros(4))}, ValueError, r"trace.eligibility has shape \(4,\)"),
        ({"trace": fta.Trace(np.zeros((2, 4)), 0.0)}, ValueError, r"trace.prediction has shape \(\)"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    good = {"w": np.zeros((2, 4)), "trace": None, "x": STATES[0], "reward": 1, "discount": 1, "x_next": STATES[1]}
    with pytest.raises(error, match=message):
        fta.td_lambda_update(**good | {"alpha": 0.1, "lam": 0.5} | changes)


def test_bad_arguments_of_tuning_are_named():
    with pytest.raises(TypeError, match=r"TunedRates.start\(w, rates\)"):
        fta.tune_rates(None, [1.0], 1.0)
    with pytest.raises(ValueError, match="rates=-1"):
        fta.TunedRates.start([0.0], -1)
    with pytest.raises(ValueError, match="meta_rate=-1"):
        fta.tune_rates(fta.TunedRates.start([0.0], 1), [1.0], 1.0, meta_rate=-1)
