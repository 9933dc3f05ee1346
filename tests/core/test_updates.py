import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fta
from fta import step_rules

RULES = [
    step_rules.sliding,
    step_rules.plain,
    step_rules.implicit,
    step_rules.capped,
    step_rules.normalized(0.1),
    step_rules.substeps(7),
]
sizes = st.floats(-15, 15).map(lambda power: 10.0**power)


@given(sizes, sizes, st.sampled_from([np.float32, np.float64]))
def test_the_sliding_step_is_within_four_ulps_of_mpmath(a, q, dtype):
    a, q = dtype(a), dtype(q)
    with mpmath.workdps(80):
        exact = -mpmath.expm1(-mpmath.mpf(float(a)) * float(q)) / float(q)
        assert abs(float(step_rules.sliding(a, q)) - exact) <= 4 * float(np.spacing(dtype(exact)))


@given(sizes, st.floats(-40, 40), st.sampled_from([-1, 1]), st.sampled_from([np.float32, np.float64]))
def test_the_logistic_step_is_wrights_omega(a, prediction, y, dtype):
    a, p = float(dtype(a)), float(dtype(prediction))
    with mpmath.workdps(80):
        margin = mpmath.mpf(y * p)
        exact = y * mpmath.log(mpmath.lambertw(mpmath.exp(a + margin + mpmath.exp(margin)))) - p
    step = fta.sgd_step(np.array([p], dtype), np.ones(1, dtype), y, alpha=a, loss="logistic")
    # exp magnifies the rounding of its argument by that argument.
    assert step[0] == pytest.approx(float(exact), rel=(8 + abs(p)) * float(np.finfo(dtype).eps), abs=1e-300)


@pytest.mark.parametrize("k", [1, 2, 3, 10, 1000])
def test_substeps_equal_real_ones(k):
    w, x = np.array([0.3, -0.2]), np.array([1.0, 0.5])
    expected = w
    for _ in range(k):
        expected = expected + 1.2 / k * (2.0 - expected @ x) * x
    assert_allclose(fta.sgd_update(w, x, 2.0, alpha=0.4, importance=3, rule=step_rules.substeps(k)), expected, 1e-12)


def test_many_substeps_tend_to_the_sliding_step():
    assert step_rules.substeps(10**12)(3.0, 0.5) == pytest.approx(-math.expm1(-1.5) / 0.5, rel=1e-11)


def test_a_rule_of_ones_own_gets_a_and_q(xp):
    w = fta.sgd_update(xp([0, 0]), xp([3, 4]), 1.0, alpha=2.0, importance=5.0, rule=lambda a, q: a / (q - 5))
    assert xp.numpy(w).tolist() == [1.5, 2]


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_rules_survive_pickling(rule):
    stored = pickle.dumps(rule, 0)
    assert pickle.loads(stored) == rule
    assert b"_" not in stored.replace(b"step_rules", b"")
    assert eval(repr(rule), vars(step_rules)) == rule


def test_a_pickled_loss_names_its_public_function():
    stored = pickle.dumps(fta.quantile(0.3), 0)
    assert stored.split()[1] == b"quantile"
    assert pickle.loads(stored) == fta.quantile(0.3)


def test_a_sweep_equals_its_learners_one_by_one(xp):
    random = np.random.default_rng(0)
    w, (x, x_next), alpha = random.standard_normal((2, 3, 20)), random.standard_normal((2, 20)), [0.01, 0.1, 10]
    swept = xp.numpy(fta.td_update(xp(w), xp(x), 1.0, 0.9, xp(x_next), alpha=xp(alpha)))
    for i, j in np.ndindex(2, 3):
        size = -math.expm1(-alpha[j] * (x @ x)) / (x @ x)
        assert_allclose(swept[i, j], w[i, j] + size * (1 + 0.9 * w[i, j] @ x_next - w[i, j] @ x) * x, atol=2e-6)


@pytest.mark.parametrize("repeats", [1, 64])
def test_repeated_sparse_indices_are_merged(xp, repeats):
    x = fta.Sparse(xp.integers([0, 1, 0] * repeats), xp([1, 0, 1] * repeats))
    assert xp.numpy(fta.sgd_update(xp([0, 0]), x, repeats, alpha=1e9)).tolist() == [0.5, 0]


def test_indices_shared_with_the_next_state_are_merged(xp):
    x, x_next = (fta.Sparse(xp.integers(indices), xp([1, 1])) for indices in ([0, 1], [1, 2]))
    w = fta.residual_gradient_update(xp([0, 0, 0]), x, 1.0, 1.0, x_next, alpha=1e9)
    assert xp.numpy(w).tolist() == [0.5, 0, -0.5]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", ["sgd", "td", "residual_gradient"])
def test_a_step_is_the_change_that_its_update_makes(xp, name, sparse):
    w = np.arange(12.0).reshape(2, 6) / 4
    x, x_next = (fta.Sparse(xp.integers([i, 4, i]), xp([1, 2, -3])) if sparse else xp(w[i]) for i in (0, 1))
    arguments = (xp(w), x, 1.0) if name == "sgd" else (xp(w), x, 1.0, 0.5, x_next)
    step, new = (getattr(fta, f"{name}_{kind}")(*arguments, alpha=0.1) for kind in ("step", "update"))
    if sparse:
        assert step.indices.shape[-1] <= 6
        np.add.at(w, (np.arange(2)[:, None], xp.numpy(step.indices)), xp.numpy(step.values))
    else:
        w += xp.numpy(step)
    assert_allclose(xp.numpy(new), w, atol=1e-6)
    assert np.abs(w - np.arange(12.0).reshape(2, 6) / 4).max() > 0.01


def test_fta_features_feed_an_update(xp):
    tiling, z = fta.Tiling(-1, 1, 10), xp([0.33, -0.71])
    sparse = fta.sgd_update(xp(np.ones(20)), fta.active_tiles(z, tiling), 2.0, alpha=0.3)
    dense = fta.sgd_update(xp(np.ones(20)), fta.activate(z, tiling), 2.0, alpha=0.3)
    assert_allclose(xp.numpy(sparse), xp.numpy(dense), rtol=1e-6)


def test_a_time_limit_bootstraps():
    def learned(discount_at_limit):
        v = np.zeros(1)
        for t in range(20_000):
            v = fta.tabular_td_update(v, 0, 1.0, discount_at_limit if t % 5 == 4 else 0.9, 0, alpha=0.01)
        return v[0]

    assert learned(0.9) == pytest.approx(10)
    assert learned(0.0) == pytest.approx(1 / (1 - 0.9 * 4 / 5), rel=0.02)


def test_saving_and_continuing_gives_the_same_bits(xp, tmp_path):
    stream = np.random.default_rng(0).standard_normal((6, 3))

    def learn(w, rows):
        for x in rows:
            w = fta.sgd_update(w, xp(x), 1.0, alpha=0.3)
        return w

    np.save(tmp_path / "w.npy", xp.numpy(learn(xp([0, 0, 0]), stream[:3])))
    continued = learn(xp(np.load(tmp_path / "w.npy")), stream[3:])
    assert_array_equal(xp.numpy(continued), xp.numpy(learn(xp([0, 0, 0]), stream)))


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge", fta.quantile(0.3)], ids=str)
@pytest.mark.parametrize(("importance", "feature"), [(0, 1e20), (0, 1), (1e30, 0), (0, 0)])
def test_no_importance_or_no_features_changes_nothing(xp, loss, importance, feature):
    w = fta.sgd_update(xp([1e20, -2]), xp([feature] * 2), -1.0, alpha=0.5, importance=importance, loss=loss)
    assert_array_equal(xp.numpy(w), np.float32([1e20, -2]))


def test_zero_times_infinity_is_zero(xp):
    for alpha, importance in [(math.inf, 0), (0, math.inf), (xp(math.inf), 0.0), (math.inf, xp(0))]:
        w = fta.sgd_update(xp([1, -2]), xp([1, 1]), 5.0, alpha=alpha, importance=importance)
        assert xp.numpy(w).tolist() == [1, -2]
    w, _ = fta.td_lambda_update(xp([1, -2]), None, xp([1, 1]), 5.0, 1.0, xp([1, 1]), alpha=math.inf, lam=1, rho=0)
    assert xp.numpy(w).tolist() == [1, -2]
    assert xp.numpy(fta.follow_on(xp([math.inf, math.inf]), xp([1, 0]), xp([0, 1]), 0.5)).tolist() == [0.5, 0.5]
    assert fta.follow_on(math.inf, 1, 0) == fta.follow_on(2, math.inf, 0) == 1


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_the_negative_class_is_minus_one_or_zero_or_false(xp, loss):
    def learned(y):
        return xp.numpy(fta.sgd_update(xp([[0, 0], [0, 0]]), xp([1, 1]), y, alpha=0.1, loss=loss))

    expected = learned(xp([-1, 1]))
    assert expected[0, 0] == -expected[1, 0] < -0.04
    for y in (xp([0, 1]), xp.integers([0, 1]), xp.integers([False, True]), [0, 1]):
        assert_array_equal(learned(y), expected)
    for y in (0, False, np.False_):
        assert_array_equal(learned(y), expected[[0, 0]])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", ["sgd", "td", "residual_gradient"])
@pytest.mark.parametrize("rates", [0.5, [0.0, 4.0, 0.25], [[1.0], [9.0]], [[0.0, 4.0, 0.25], [1.0, 2.0, 3.0]]], ids=str)
def test_rates_are_a_change_of_the_features_units(name, sparse, rates):
    w, x, x_next = np.array([[1.0, 2.0, 3.0], [0.5, 0.0, -1.0]]), np.array([1.0, -2.0, 3.0]), np.array([0.5, 0.0, 1.0])
    direction = x - 0.5 * x_next if name == "residual_gradient" else x
    error = 2 - w @ (x if name == "sgd" else x - 0.5 * x_next)
    root = np.broadcast_to(np.sqrt(rates), w.shape)
    expected = w + root * fta.sgd_step(0 * w, root * direction, error, alpha=0.1)
    if sparse:
        x, x_next = fta.Sparse([2, 0, 1, 2], [1.0, 1.0, -2.0, 2.0]), fta.Sparse([0, 2], [0.5, 1.0])
    arguments = (w, x, 2.0) if name == "sgd" else (w, x, 2.0, 0.5, x_next)
    assert_allclose(getattr(fta, f"{name}_update")(*arguments, alpha=0.1, rates=rates), expected)
    assert_allclose(fta.add_step(w.copy(), getattr(fta, f"{name}_step")(*arguments, alpha=0.1, rates=rates)), expected)


@pytest.mark.parametrize(("feature", "rate"), [(1e20, 1), (1e10, 1e30), (1e30, 1e30), (1e30, 1e-30)])
def test_rates_reach_the_target_where_q_overflows(xp, feature, rate):
    w = fta.sgd_update(xp([0, 0]), xp([feature, feature]), 4.0, alpha=1.0, rates=xp([rate, 3 * rate]))
    assert_allclose(xp.numpy(w) * feature, [1, 3], rtol=1e-5)


def test_the_schedule_and_the_trace(xp):
    assert xp.numpy(fta.decayed_alpha(0.5, xp.integers([0, 100, 300]), 100)).tolist() == [0.5, 0.25, 0.125]
    assert xp.numpy(fta.follow_on(xp([3, 3]), 2.0, xp([0.5, 0]), 0.25)).tolist() == [3.25, 0.25]


def test_half_precision_weights_keep_their_dtype():
    w = fta.sgd_update(np.zeros(2, np.float16), [300.0, 400.0], 1.0, alpha=1.0)
    assert_array_equal(w, np.float16([300 / 250_000, 400 / 250_000]), strict=True)


def test_a_minibatch_for_one_learner_is_refused(xp):
    with pytest.raises(ValueError, match=r"x has shape \(4, 3\), but w has shape \(3,\). An update takes one example"):
        fta.sgd_update(xp(np.zeros(3)), xp(np.zeros((4, 3))), 1.0, alpha=0.1)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"alpha": -0.1}, ValueError, "alpha=-0.1"),
        ({"alpha": math.nan}, ValueError, "alpha=nan"),
        ({"alpha": None}, TypeError, "alpha=None"),
        ({"importance": -1}, ValueError, "importance=-1"),
        ({"alpha": np.ones(5)}, ValueError, r"alpha has shape \(5,\), but w has shape \(2,\)"),
        ({"x": np.ones(3)}, ValueError, r"x has shape \(3,\), but w has shape \(2,\)"),
        ({"x": fta.Sparse([0, 1], [1.0])}, ValueError, r"indices has shape \(2,\), but x.values has shape \(1,\)"),
        ({"x": fta.Sparse([0.5], [1.0])}, TypeError, "x.indices must hold integers"),
        ({"x": fta.Sparse([2], [1.0])}, IndexError, "x.indices=2 is out of range"),
        ({"x": fta.Sparse(np.array([-1]), np.ones(1))}, IndexError, "x.indices=-1"),
        (
            {"x": fta.Sparse(np.array([True, False]), np.ones(2))},
            TypeError,
            "must hold integers, but it has dtype bool",
        ),
        ({"rates": np.ones(3)}, ValueError, r"rates has shape \(3,\), but w has shape \(2,\)"),
        ({"rates": [1.0, -1.0]}, ValueError, "rates=-1"),
        ({"w": np.zeros((2, 2)), "y": [1, 2], "loss": "hinge"}, ValueError, "y=2"),
        ({"w": 0.0}, ValueError, r"w must have shape \(..., n\)"),
        ({"rule": "sliding"}, TypeError, "rule='sliding'"),
        ({"loss": "huber"}, ValueError, "loss='huber'"),
        ({"loss": "hinge", "rule": step_rules.capped}, ValueError, "rule=capped"),
        ({"loss": "logistic", "y": 2}, ValueError, "y=2"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    with pytest.raises(error, match=message):
        fta.sgd_update(**{"w": np.zeros(2), "x": np.ones(2), "y": 1.0, "alpha": 0.1} | changes)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fta.quantile(1.5), ValueError, "tau=1.5"),
        (lambda: step_rules.substeps(0), ValueError, "k=0"),
        (lambda: step_rules.normalized(-1), ValueError, "eps=-1"),
        (lambda: fta.decayed_alpha(0.1, 1, 0), ValueError, "tau=0"),
        (lambda: fta.tabular_td_update([0.0], 1, 0.0, 0.9, 0, alpha=0.1), IndexError, "state=1"),
        (lambda: fta.tabular_td_update([0.0], 0, 0.0, 0.9, 0, alpha=0.1, kappa=[1, 2]), ValueError, r"shape \(2,\)"),
    ],
)
def test_other_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("bad", [-1, 99, math.nan, np.array([0.5, 1.01])])
def test_a_discount_outside_0_to_1_is_refused_wherever_one_is_taken(bad):
    w, x = np.zeros((2, 3)), [1.0, 0.0, 0.0]
    for call in [
        lambda: fta.td_error(w, x, 1.0, bad, x),
        lambda: fta.td_update(w, x, 1.0, bad, x, alpha=0.1),
        lambda: fta.tabular_td_update(w, 0, 1.0, bad, 1, alpha=0.1),
        lambda: fta.follow_on(1.0, 1.0, bad),
    ]:
        with pytest.raises(ValueError, match=r"discount\w* must be from 0 to 1"):
            call()


def test_a_bad_number_is_refused_beside_any_frameworks_arrays(xp):
    with pytest.raises(ValueError, match="discount=-1"):
        fta.td_update(xp([0.0]), xp([1.0]), 1.0, -1, xp([1.0]), alpha=0.1)
    with pytest.raises(ValueError, match="rho_previous=-1"):
        fta.follow_on(xp(1.0), -1, 0.9)
