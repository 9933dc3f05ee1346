"""The Numba loops of the updates against their definitions. The suite's kernel mode holds them to the reference."""

import math
from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta
from fta import step_rules
from fta._linear.reader import Reader

pytest.importorskip("numba")

RANDOM = np.random.default_rng(0)
N = 9
RULES = [step_rules.sliding, step_rules.plain, step_rules.implicit, step_rules.capped]
RULES += [step_rules.normalized(0.5), step_rules.substeps(13)]
ONE_STEP = [f"{method}_{form}" for method in ("td", "residual_gradient") for form in ("update", "step")]


@pytest.fixture
def compare(monkeypatch):
    """A function that makes a call both ways. Unless the loops may decline, the definition must not be reached."""

    def run(function, tolerance=1e-12, declines=False):
        with monkeypatch.context() as patch:
            patch.setenv("FTA_KERNELS", "0")
            expected = function()
            patch.setenv("FTA_KERNELS", "1")
            if not declines:
                patch.delattr(Reader, "features")
            actual = function()
        for found, wanted in zip(actual, expected, strict=True):
            assert type(found) is type(wanted)
            assert_allclose(found, wanted, tolerance, tolerance, strict=True)

    return run


def features(shape, sparse, dtype=float):
    values = (RANDOM.standard_normal((*shape, 6 if sparse else N)) / 2).astype(dtype)
    return fta.Sparse(RANDOM.integers(N, size=values.shape, dtype=np.int32), values) if sparse else values


def everything(w, x, x_next, number=1.0, **options):
    def as_weights(result):
        return fta.add_step(np.zeros_like(w), result)

    transition, options = (x, number, 0.9 * number, x_next), {"alpha": 0.3 * number, "importance": 2} | options
    results = [getattr(fta, name)(w, *transition, **options) for name in ONE_STEP]
    results += [fta.sgd_update(w, x, number, **options), fta.sgd_step(w, x, number, **options)]
    state = w, None
    for _ in range(3):
        state = fta.td_lambda_update(*state, *transition, lam=0.8 * number, rho=1.25, **options)
    return fta.predict(w, x), *map(as_weights, results), state[0], *state[1]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("learners", "own"), [((), ()), ((1,), (1,)), ((4,), ()), ((4,), (4,)), ((2, 3), (2, 1))])
def test_one_learner_or_many(compare, sparse, learners, own):
    w, x, x_next = features(learners, False), features(own, sparse), features((), sparse)
    number = RANDOM.random(learners[-1:])[()]
    for rule, rates in product(RULES, [None, RANDOM.random(N), RANDOM.random(w.shape)]):
        compare(lambda rule=rule, rates=rates: everything(w, x, x_next, number, rule=rule, rates=rates))


@pytest.mark.parametrize("sparse", [False, True])
def test_float32_weights_with_features_of_another_dtype(compare, sparse):
    w, x, x_next = features((), False, np.float32), features((), sparse, np.float32), features((), sparse)
    compare(lambda: everything(w, x, x) + everything(w, x, x_next), 1e-5)


@pytest.mark.parametrize("loss", ["logistic", "hinge", fta.quantile(0.9)])
def test_the_other_losses(compare, loss):
    x = features((), False)
    for rule, y, alpha, scale in product(RULES[:2], [True, 0, -1.0], [0.0, 1e-9, 0.5, 1e9], [0, 1, 1e4]):
        update = partial(fta.sgd_update, x * scale, x, y, alpha=alpha, loss=loss, rule=rule)
        compare(lambda update=update: [update()], 1e-12 * max(scale, 1))


def test_a_learner_that_has_diverged_leaves_the_others_in_the_loops(compare):
    w, x = features((3,), False), features((), False)
    w[1] = math.nan
    compare(lambda: everything(w, x, x) + everything(w, x, x, importance=np.array([1, 0, 1])))


@pytest.mark.parametrize(
    "changes",
    [
        {"rule": lambda a, q: np.tanh(a * q) / q},
        {"alpha": math.inf},
        {"alpha": math.inf, "importance": 0},
        {"x": np.full(N, 1e100)},
        {"x": np.full(N, math.nan)},
        {"x": np.zeros(N), "w": np.full(N, 1e300), "alpha": 1e30},
        {"x": features((), True)},
        {"x": [1] * N},
        {"w": np.arange(N)},
        {"w": features((2,), False).copy("F")},
        {"w": features((), False).astype(">f8")},
        {"rates": 2.0},
    ],
)
def test_what_the_loops_decline_is_still_right(compare, changes):
    given = {"w": features((), False), "x": features((), False), "x_next": features((), False)} | changes
    compare(lambda: everything(**given), declines=True)


def test_a_step_for_many_learners_with_the_same_indices(compare):
    w, (indices, values) = features((70,), False), features((70,), True)
    step = fta.Sparse(np.broadcast_to(indices[0], indices.shape), values)
    compare(lambda: [fta.add_step(w.copy(), each) for each in (step, fta.Sparse(indices[0], values[0]))], 0)
    with pytest.raises(IndexError, match="out of range"):
        fta.add_step(w, fta.Sparse(indices[0] + N, values[0]))


def test_a_step_that_is_a_row_of_the_weights_is_read_before_it_is_added():
    w = np.ones((2, 3))
    assert_array_equal(fta.add_step(w, w[0]), np.full((2, 3), 2))


ONES, SPARSE = np.ones(3), fta.Sparse(np.array([0, 2]), np.ones(2))


@pytest.mark.parametrize("x", [ONES, SPARSE])
@pytest.mark.parametrize("w", [ONES, np.ones((2, 3))])
@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        *[({"discount": each}, ValueError, "discount must be from 0 to 1") for each in (-1, 99.0, math.nan)],
        ({"discount": np.array(1.5)}, ValueError, "discount=1.5"),
        ({"alpha": -1.0, "importance": -1.0}, ValueError, "alpha=-1"),
        ({"alpha": np.array(-1.0)}, ValueError, "alpha=-1"),
        ({"importance": np.array(math.nan)}, ValueError, "importance=nan"),
        ({"rates": -ONES}, ValueError, "rates=-1"),
        ({"reward": None}, TypeError, "reward=None"),
        ({"reward": "1"}, TypeError, "got str"),
        ({"reward": ONES}, ValueError, "one example per learner"),
        ({"x_next": np.ones(4)}, ValueError, "last axes must agree"),
        ({"x_next": np.ones((3, 3))}, ValueError, "one example per learner"),
        ({"x_next": np.ma.ones(3)}, TypeError, "masked array"),
        ({"x_next": fta.Sparse(np.array([0, 3]), np.ones(2))}, IndexError, "out of range"),
        ({"x_next": fta.Sparse(np.array([0, -1]), np.ones(2))}, IndexError, "out of range"),
        ({"x_next": fta.Sparse(np.array([0, 1]), ONES)}, ValueError, "Both must be"),
        ({"x_next": fta.Sparse(np.ones(2), np.ones(2))}, TypeError, "must hold integers"),
        ({"rule": "sliding"}, TypeError, "rule must be a function"),
    ],
)
def test_every_check_is_kept(w, x, changes, error, message):
    given = {"x": x, "reward": 1.0, "discount": 0.9, "x_next": x, "alpha": 0.1} | changes
    for name in ONE_STEP:
        with pytest.raises(error, match=message):
            getattr(fta, name)(w, **given)
    with pytest.raises(error, match=message):
        fta.td_lambda_update(w, None, lam=0.5, **given)
