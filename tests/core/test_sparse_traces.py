"""TD(λ) over a horizon. The suite's `traces` check holds it to the forward view."""

import pickle
import tracemalloc

import numpy as np
import pytest
import swifttd
from numpy.testing import assert_allclose, assert_array_equal

import fta

RANDOM = np.random.default_rng(0)
N, STEPS = 30, 400
INDICES, VALUES = RANDOM.integers(N, size=(STEPS + 1, 5)), RANDOM.integers(-4, 9, (STEPS + 1, 5)) / 8  # With repeats.
REWARDS = RANDOM.standard_normal(STEPS)
STATES = [fta.Sparse(*each) for each in zip(INDICES, VALUES, strict=True)]
TRANSITIONS = list(zip(STATES, REWARDS, STATES[1:], strict=False))


def learn(state, x, reward, x_next, discount=0.9, **options):
    step, trace = fta.td_lambda_step(*state, x, reward, discount, x_next, **{"alpha": 0.3, "lam": 0.8} | options)
    return fta.add_step(state[0], step), trace


def run(w, steps, **options):
    state = w, None
    for transition in TRANSITIONS[:steps]:
        state = learn(state, *transition, **options)
    return state


def run_densely(w, steps, discount=0.9, **options):
    state = w, None
    for x, reward, x_next in TRANSITIONS[:steps]:
        state = fta.td_lambda_update(*state, x, reward, discount, x_next, **{"alpha": 0.3, "lam": 0.8} | options)
    return state[0]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("alpha", [0.05, np.inf])
def test_the_gap_to_the_whole_trace_falls_with_the_horizon(alpha):
    expected = run_densely(np.zeros(N), STEPS, alpha=alpha)
    for horizon in 10, 25, 60:
        gap = np.abs(run(np.zeros(N), STEPS, alpha=alpha, horizon=horizon)[0] - expected).max()
        assert 0 < gap < 0.72**horizon / (1 - 0.72) * np.abs(expected).max()


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("horizon", [1, 2, 5])
def test_an_error_reaches_exactly_the_horizon(horizon):
    state = np.zeros(9), None
    for t in range(8):
        x, x_next = (fta.Sparse(np.array([each]), np.ones(1)) for each in (t, t + 1))
        state = learn(state, x, float(t == 7), x_next, 1.0, alpha=1e9, lam=0.5, horizon=horizon)
    assert state[0][7::-1].tolist() == [0.5**age * (age < horizon) for age in range(8)]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("rates_shape", [(N,), (2, 3, N)])
def test_many_learners_equal_those_with_a_whole_trace(rates_shape):
    options = {"lam": np.array([[0.0], [1.0]]), "discount": np.array([0.0, 0.5, 1.0]), "rho": np.array([1, 2, 0.5])}
    options |= {"alpha": np.array([[0.1], [9]]), "importance": 2, "rates": RANDOM.random(rates_shape)}
    w, trace = run(np.zeros((2, 3, N)), 12, horizon=12, **options)
    assert_allclose(w, run_densely(np.zeros((2, 3, N)), 12, **options), atol=1e-12)
    expected = learn((w.copy(), trace), *TRANSITIONS[12], horizon=12, **options)[0]
    assert_allclose(learn(pickle.loads(pickle.dumps((w, trace))), *TRANSITIONS[12], horizon=12, **options)[0], expected)


def test_the_capped_rule_is_swifttds_sparse_class_without_its_tuning():
    active = [RANDOM.choice(N, 4, replace=False) for _ in range(101)]
    oracle, state = swifttd.SwiftTDBinaryFeatures(N, 0.8, 0.1, 0.9, 1e-9, 1.0, 1.0, 0.0, 1e-10), (np.zeros(N), None)
    oracle.step(active[0].tolist(), 0.0)
    for now, reward, following in zip(active, REWARDS, active[1:], strict=False):
        x, x_next = fta.Sparse(now, np.ones(4)), fta.Sparse(following, np.ones(4))
        assert oracle.step(following.tolist(), reward) == pytest.approx(fta.predict(state[0], x_next), abs=1e-5)
        state = learn(state, x, reward, x_next, alpha=0.1, rule=fta.step_rules.capped, horizon=60)


def in_lax_scan(arrays):
    import jax

    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        return jax.lax.scan(lambda state, now: (step_of_two(state, now), None), first(jax.numpy.zeros((2, N))), arrays)[
            0
        ]


def in_tf_function(arrays):
    import tensorflow as tf

    return tf.function(lambda arrays: tf.foldl(step_of_two, arrays, first(tf.zeros((2, N)))), jit_compile=True)(arrays)


def first(w):
    return w, fta.SparseTrace.start(w, active=5, horizon=7)


def step_of_two(state, now):
    return learn(state, fta.Sparse(*now[:2]), now[2], fta.Sparse(*now[3:]), [0.5, 0.9], horizon=7)


@pytest.mark.parametrize("loop", [in_lax_scan, in_tf_function])
def test_the_trace_is_the_state_of_a_compiled_loop(loop):
    indices, values = np.int32(INDICES[:31]), np.float32(VALUES[:31])
    w, _ = loop((indices[:-1], values[:-1], np.float32(REWARDS[:30]), indices[1:], values[1:]))
    assert_allclose(w, run(np.zeros((2, N)), 30, discount=[0.5, 0.9], horizon=7)[0], atol=1e-5)


@pytest.mark.usefixtures("both_paths")
def test_a_step_is_pure_and_allocates_nothing_of_the_weights_size():
    w, trace = run(np.zeros(10**6), 3, horizon=20)
    before = pickle.dumps((w[:N], trace))
    tracemalloc.start()
    for given in None, trace:
        step, _ = fta.td_lambda_step(w, given, STATES[3], 1.0, 0.9, STATES[4], alpha=0.1, lam=0.9, horizon=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < w.nbytes / 50
    assert pickle.dumps((w[:N], trace)) == before
    assert step.indices.shape == step.values.shape == (100,)


@pytest.mark.parametrize(("feature", "alpha", "expected"), [(0.0, np.inf, 0.0), (1e200, 1.0, 8e-200)])
def test_extreme_features(feature, alpha, expected):
    x = fta.Sparse(np.array([0]), np.array([feature]))
    assert_allclose(learn((np.zeros(1), None), x, 8.0, x, 0.0, alpha=alpha, horizon=3)[0], [expected])


def test_scipy_rows_and_half_precision():
    from scipy import sparse

    rows = sparse.csr_array(np.eye(3))
    state = learn((np.zeros(3, np.float16), None), rows[[0]], 0.0, rows[[1]], 1.0, alpha=1e6, lam=0.5, horizon=4)
    w, trace = learn(state, rows[[1]], 8.0, rows[[2]], 1.0, alpha=1e6, lam=0.5, horizon=4)
    assert_array_equal(w, np.float16([4, 8, 0]), strict=True)
    assert {each.dtype for each in trace[1:]} == {w.dtype}


def start(shape=(N,), active=5, horizon=4):
    return fta.SparseTrace.start(np.zeros(shape), active=active, horizon=horizon)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": np.ones(N)}, TypeError, "x must be an fta.Sparse, but got ndarray. For dense features, use"),
        ({"x_next": [1.0] * N}, TypeError, "x_next must be an fta.Sparse"),
        ({"x": fta.Sparse(INDICES[0, :0], VALUES[0, :0])}, ValueError, "1 or more, but has 0"),
        ({"x": fta.Sparse(INDICES[0] + N, VALUES[0])}, IndexError, "x.indices=.* is out of range"),
        *[({"horizon": each}, ValueError, f"horizon={each}") for each in (0, -1, 2.5, True, None, 10**9)],
        ({"trace": start(horizon=5)}, ValueError, r"trace.indices has shape \(5, 5\), .* horizon=4"),
        ({"trace": start(active=4, horizon=5)}, ValueError, "x with 5 entries"),
        ({"trace": start((2, N))}, ValueError, r"does not fit w of shape \(30,\)"),
        ({"trace": start()._replace(indices=np.full((4, 5), N))}, IndexError, "trace.indices=30 is out of range"),
        ({"trace": start()._replace(shares=np.zeros(3))}, ValueError, "trace.shares has shape"),
        ({"trace": fta.Trace.start(np.zeros(N))}, TypeError, "fta.SparseTrace of the last call, but got Trace"),
        ({"lam": 1.5}, ValueError, "lam=1.5"),
        ({"discount": 99}, ValueError, "discount=99"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    good = {"w": np.zeros(N), "trace": None, "x": STATES[0], "reward": 1, "discount": 1, "x_next": STATES[1]}
    with pytest.raises(error, match=message):
        fta.td_lambda_step(**good | {"alpha": 0.1, "lam": 0.5, "horizon": 4} | changes)
