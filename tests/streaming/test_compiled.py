"""The compiled loops take the steps of the NumPy definitions."""

import itertools

import numpy as np
import pytest

from fta import Tiling, step_rules
from fta._arrays import kernels_enabled
from fta_streaming import AutoClassifier, AutoRegressor, Regressor, TDPredictor
from fta_streaming._auto import definition

pytestmark = pytest.mark.skipif(not kernels_enabled(), reason="needs the compiled loops")


def assert_same(compiled, plain):
    for (name, ours), theirs in zip(compiled.items(), plain.values(), strict=True):
        if names := np.asarray(ours).dtype.names:
            assert_same(*({f"{name}.{field}": each[field] for field in names} for each in (ours, theirs)))
        else:
            np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-10, err_msg=name)


@pytest.mark.parametrize(("kind", "target"), [(AutoRegressor, 1), (AutoClassifier, 2)])
def test_the_learners_that_need_no_settings(kind, target, mixed, on_numpy):
    def run():
        learner, made = kind(), []
        for example, importance in zip(mixed, itertools.cycle([1, 0.2, 1, 300, 1]), strict=False):
            made.extend(learner._predict_one(example[0]))
            learner.learn(example[0], example[target], importance=importance)
        assert (learner._loops is definition) != kernels_enabled()
        return learner._arrays() | {"predictions": made}

    assert_same(run(), on_numpy(run))


def test_far_values_rescaling_outliers_and_a_level_shift(on_numpy):
    rng = np.random.default_rng(0)
    x, y = np.c_[rng.normal(size=110), np.ones(110), np.arange(110.0)], rng.normal(size=110)
    x[40:50, 0], x[45, 1], x[60, 1], y[5], y[55], y[70:] = x[40:50, 0] + 100, 0, 2, 1e6, 40, y[70:] + 1e5
    y[[48, 62]] += 30  # These recur, so the excess learns them.

    def run():
        learner = AutoRegressor()
        made = learner.learn_many(x, y)
        assert len(learner._arrays()["ranges"]) > 3
        assert learner._arrays()["ranges"]["excess_slope"].any()
        return learner._arrays() | {"predictions": made}

    assert_same(run(), on_numpy(run))


def test_rates_that_have_saturated(on_numpy):
    def run():
        learner = AutoRegressor()
        learner.learn_many([[0], [1], [2], [3]], [0, 1, 2, 3])
        learner._state.weights["rate"] = 30
        learner.learn_many([[1], [2]] * 5, np.arange(10.0))
        return learner._arrays()

    assert_same(run(), on_numpy(run))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Regressor, {}),
        (Regressor, {"tiling": (Tiling(-1, 1, 7), Tiling(-3, 3, 5, 2.0)), "rule": step_rules.plain}),
        (Regressor, {"tiling": (Tiling([-1, 0], [1, 2], 6), Tiling(-1, 1, 2, 0)), "projections": 2}),
        (TDPredictor, {"standardize": False, "projections": 3}),
        (TDPredictor, {"lam": 0.8, "alpha": 0.3}),
    ],
)
def test_the_learners_with_fixed_features(kind, settings, examples, on_numpy, monkeypatch):
    def run():
        learner, made = kind(**settings), []
        for step, ((x, y), (x_next, _)) in enumerate(itertools.pairwise(examples)):
            made.append(learner.predict(x))
            if kind is Regressor:
                learner.learn(x, y, importance=y / 30)
            else:
                learner.learn(x, y, 0.9 * (step % 9 > 0), x_next, importance=y / 30, rho=step % 5 / 3)
        return learner._arrays() | {"predictions": made}

    plain, by_definition = on_numpy(run), []
    features = type(Regressor()._features)
    take_in = features.take_in
    monkeypatch.setattr(features, "take_in", lambda *given: by_definition.append(1) or take_in(*given))
    assert_same(run(), plain)
    assert len(by_definition) <= 6  # Only an example with one of the five new keys, or at which the first are reviewed.


@pytest.mark.parametrize("lam", [0, 0.5])
def test_an_overflow_with_known_keys_is_refused_and_leaves_no_trace(lam, saved):
    learner = TDPredictor(rule=step_rules.plain, lam=lam)
    learner.learn([1.0], 1, 0.5, [2.0])
    learner.alpha = 1e200
    before = saved(learner)
    with pytest.raises(OverflowError, match="lower alpha"):
        learner.learn([3.0], 1e200, 0.5, [2.0])
    assert saved(learner) == before


def test_a_new_learner_does_not_ask_numba_for_a_loop_that_is_compiled(monkeypatch):
    """Ctrl-C could leave Numba's lock held."""
    from numba.core.compiler_lock import global_compiler_lock

    AutoRegressor().learn({"a": 1.0}, 1.0)
    monkeypatch.setattr(global_compiler_lock, "acquire", lambda: pytest.fail("It took the compiler's lock."))
    AutoRegressor().learn({"a": 1.0}, 1.0)


def test_another_process_finds_the_compiled_step_on_disk(python):
    source = """
        from fta_streaming import AutoRegressor
        from fta_streaming._compiled import auto
        AutoRegressor().learn_many([[1.0], [2.0]], [1, 2])
        print([len(loop.stats.cache_misses) for loop in (auto._step, auto._steps)])
    """
    python(source)
    assert python(source) == "[0, 0]\n"
