"""Streams whose right answer is known from how they are made."""

from statistics import NormalDist

import numpy as np
import pytest

from fta._arrays import kernels_enabled
from fta_conformance._reference.known_answers import PROBLEMS
from fta_streaming import AutoClassifier, AutoRegressor, Regressor, TDPredictor, sklearn

pytestmark = pytest.mark.skipif(not kernels_enabled(), reason="thousands of steps are slow without the compiled loops")


def problems(*losses):
    return pytest.mark.parametrize("name", [name for name, each in PROBLEMS.items() if each.loss in losses])


def stream_of(problem, count):
    y, h = problem.examples(count // problem.batch)
    return np.random.default_rng(1).normal(size=(count, 2)), y.ravel(), h.ravel()


def probabilities_of_1(x, y, h):
    """Before each hundred rows, for those rows."""
    learner, made = AutoClassifier(), []
    for rows in np.split(np.arange(len(y)), len(y) // 100):
        if 1 in learner.classes:
            made.extend(learner.predict_proba_many(x[rows])[:, learner.classes.index(1)])
        learner.learn_many(x[rows], y[rows], h[rows])
    return np.array(made)


@problems("squared", "logistic")
def test_auto_regressor(name):
    made = AutoRegressor().learn_many(*stream_of(PROBLEMS[name], 32_000))
    assert PROBLEMS[name].is_solved_by(made), PROBLEMS[name].learned(made)


@problems("logistic")
def test_auto_classifier(name):
    made = probabilities_of_1(*stream_of(PROBLEMS[name], 32_000))
    assert PROBLEMS[name].is_solved_by(made), PROBLEMS[name].learned(made)


@problems("squared", "td")
def test_the_learners_with_fixed_features(name):
    """Their importances are the thesis's, which count in full only while α times the importance is small."""
    problem, made = PROBLEMS[name], []
    learner = (TDPredictor if problem.loss == "td" else Regressor)(alpha=0.003 if problem.importances else 0.03)
    for _, y, h in zip(*stream_of(problem, 6000), strict=True):
        learner.learn([1.0], y, *([problem.discount, [1.0]] if problem.loss == "td" else []), importance=h)
        made.append(learner.predict([1.0]))
    assert problem.is_solved_by(made), problem.learned(made)


def test_a_weight_of_a_few_hundred():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(90_000, 2)), rng.permuted(np.tile(np.arange(300) < 1, (300, 1)), axis=1).ravel() * 1.0
    assert AutoRegressor().learn_many(x, y, 1 + 298 * y)[45_000:].mean() == pytest.approx(0.5, abs=0.08)
    assert probabilities_of_1(x, y, 1 + 298 * y)[45_000:].mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("unit", [1e-9, 100, 200_000])
def test_the_unit_of_the_importances_does_not_matter(unit):
    rng = np.random.default_rng(0)
    x, h = rng.normal(size=(300, 2)), rng.lognormal(size=300)
    y = x[:, 0] + rng.normal(size=300)
    np.testing.assert_allclose(*(AutoRegressor().learn_many(x, y, each) for each in (h, unit * h)), atol=1e-6)
    np.testing.assert_allclose(*(probabilities_of_1(x, y > 0, each) for each in (h, unit * h)), atol=1e-6)


@pytest.mark.parametrize("place", [0, 1000])
def test_one_stray_importance_does_not_stop_the_learning(place):
    x, h = np.random.default_rng(0).normal(size=(2000, 1)), np.ones(2000)
    y, h[place] = np.where(np.arange(2000) < 1000, x[:, 0], -x[:, 0]), 1e9
    assert np.mean((AutoRegressor().learn_many(x, y, h) - y)[-200:] ** 2) < 0.01


def among_others(rng, count):
    return [{f"other{i}": 1 for i in np.flatnonzero(rng.random(6) < 0.3).tolist()} for _ in range(count)]


def test_a_count_of_two_leaves_a_count_of_one_as_it_was():
    rng, learner = np.random.default_rng(0), AutoClassifier()
    spam = rng.random(2000) < 0.5
    learner.learn_many([x | {"free": 1} if y else x for x, y in zip(among_others(rng, 2000), spam, strict=True)], spam)
    learner.learn_many([{"free": 2}] * 2, [True] * 2)
    assert [learner.predict_proba({"free": count})[True] for count in range(3)] == pytest.approx([0, 1, 1], abs=0.02)


def test_two_cakes_leave_the_price_of_one():
    rng, learner = np.random.default_rng(0), AutoRegressor()
    baskets = [x | {"cake": 1} if rng.random() < 0.3 else x for x in among_others(rng, 2000)]
    learner.learn_many(baskets, [sum(40 if good == "cake" else 2 + int(good[-1]) for good in x) for x in baskets])
    learner.learn_many([{"cake": 2}] * 2, [80] * 2)
    assert [learner.predict({"cake": count}) for count in (1, 2)] == pytest.approx([40, 80], rel=0.05)


@pytest.mark.parametrize(
    ("levels", "run", "cycles"), [([0, 10], 500, 20), ([0, 1], 6000, 3), ([5, -40, 0, 900], 300, 8)]
)
def test_regimes_that_come_back_are_remembered(levels, run, cycles):
    rng, learner = np.random.default_rng(0), AutoRegressor()
    x = np.tile(np.repeat(levels, run), cycles) + rng.normal(0, 0.1, run * cycles * len(levels))
    learner.learn_many(x[:, None], 10 * x)
    assert learner.predict_many(np.c_[levels]) == pytest.approx(10 * np.array(levels), abs=0.2 * np.ptp(levels))


def test_a_curve_outlasts_a_long_standstill():
    x, learner = np.random.default_rng(0).uniform(0, 10, (2000, 1)), AutoRegressor()
    learner.learn_many(x, np.sin(x[:, 0]))
    learner.learn_many(np.zeros((20_000, 1)), np.zeros(20_000))
    learner.learn_many(x[:5], np.sin(x[:5, 0]))  # During the standstill, no head was better than another.
    assert learner.predict_many(np.c_[[3.0, 5, 8]]) == pytest.approx(np.sin([3, 5, 8]), abs=0.15)


def test_rescaling_an_input_leaves_the_predictions():
    """The input's spread triples, in examples whose targets are the learner's own predictions."""
    rng, learner, grid = np.random.default_rng(0), AutoRegressor(), np.linspace(-2, 2, 9)[:, None]
    x = rng.normal(size=(1500, 1))
    learner.learn_many(x, x[:, 0] + np.tanh(x[:, 0]))
    before = learner.predict_many(grid)
    for value in rng.normal(0, 3, 1000):
        learner.learn([value], learner.predict([value]))
    assert learner._arrays()["ranges"]["scale"][0] > 1.5
    assert learner.predict_many(grid) == pytest.approx(before, abs=0.15)


def test_a_row_number_does_little_harm():
    rng = np.random.default_rng(0)
    x = rng.random((4000, 3))
    y = 50 * x[:, 0] + 50 * x[:, 1] ** 2 + 160 * (x[:, 0] - 0.5) * (x[:, 2] - 0.5) + rng.normal(size=4000)
    errors = [np.mean((AutoRegressor().learn_many(each, y) - y)[-1000:] ** 2) for each in (x, np.c_[x, range(4000)])]
    assert errors[1] < 1.5 * errors[0]


@pytest.mark.parametrize("off", [0, np.nan], ids=["a column", "a key"])
def test_a_large_target_that_a_rare_flag_explains_is_learned_and_a_stray_one_is_not(off):
    rng, learner = np.random.default_rng(0), AutoRegressor()
    flag, other = rng.random(60_000) < 1 / 2000, rng.normal(size=60_000)
    y = 1000 * flag + other + rng.normal(size=60_000)
    y[-300] = 1e6
    learner.learn_many(np.c_[np.where(flag, 1, off), other], y)
    assert learner.predict([1, 0]) == pytest.approx(1000, rel=0.05)
    assert learner.predict([off, 1]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("place", [0, 1, 500, [3, 9, 10]], ids=str)
@pytest.mark.parametrize("wild", ["target", "input"])
@pytest.mark.parametrize("kind", [Regressor, TDPredictor])
def test_the_learners_with_fixed_features_recover_from_a_wild_value(kind, wild, place):
    rng = np.random.default_rng(0)
    x = rng.random((1801, 2))
    values = 50 * x[:, 0] + 50 * x[:, 1] ** 2

    def error(x, y):
        learner = kind()
        for now in range(1600):
            learner.learn(x[now], y[now], *([0.5, x[now + 1]] if kind is TDPredictor else []))
        return np.mean(([learner.predict(row) for row in x[-200:]] - values[-200:]) ** 2)

    y = values[:-1] - 0.5 * (kind is TDPredictor) * values[1:] + rng.normal(size=1800)
    spoiled_x, spoiled_y = x.copy(), y.copy()
    (spoiled_y if wild == "target" else spoiled_x[:, 0])[place] = 1e6
    assert error(spoiled_x, spoiled_y) < 2 * error(x, y)


def test_regressor_learns_a_large_target_that_keeps_coming():
    rng, learner = np.random.default_rng(0), Regressor(alpha=0.1)
    for step in range(1, 20_000):
        learner.learn([step % 1000 == 0], 1000 * (step % 1000 == 0) + rng.normal())
    assert learner.predict([1]) > 800


def test_regressor_keeps_an_input_s_scale_though_an_error_code_comes_back():
    rng, learner = np.random.default_rng(0), Regressor()
    for step, x in enumerate(rng.normal(size=3000)):
        learner.learn([1e6 if step % 100 == 99 else x], 3 * x)
    assert [learner.predict([-1]), learner.predict([1])] == pytest.approx([-3, 3], abs=0.5)


def claims(period, count, noise=0.0):
    """Two useless inputs, and targets with a claim at a random row of each period. Each 25 claims are lognormal."""
    rng = np.random.default_rng(period)
    sizes = np.exp([NormalDist(8, 1).inv_cdf((i + 0.5) / 25) for i in range(25)])
    y = rng.normal(0, noise, period * count)
    y[period * np.arange(count) + rng.integers(period, size=count)] += np.ravel(
        [rng.permutation(sizes) for _ in range(count // 25)]
    )
    return rng.normal(size=(len(y), 2)), y


def running_mean(y):
    return np.append(0, y.cumsum()[:-1] / np.arange(1, len(y)))


rare_claims = pytest.mark.parametrize(
    ("period", "count", "noise"), [(100, 100, 0), (100, 100, 3), (2000, 50, 0), (2000, 50, 3)]
)


@rare_claims
def test_rare_skewed_claims_count_in_the_mean(period, count, noise):
    (x, y), learner = claims(period, count, noise), AutoRegressor()
    made = learner.learn_many(x, y)
    assert made.mean() == pytest.approx(running_mean(y).mean(), rel=0.1)
    assert learner.predict_many(x[:2000]).mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("gap", [100, 1000, 5000])
def test_the_second_claim_among_zeros_makes_both_count(gap):
    x, y, learner = np.random.default_rng(0).normal(size=(7000, 3)), np.zeros(7000), AutoRegressor()
    y[[200, 200 + gap]] = 2000, 5000
    learner.learn_many(x, y)
    assert learner.predict_many(x).mean() == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(("period", "count", "noise"), [(100, 100, 0), (100, 100, 3), (2000, 25, 3)])
@pytest.mark.parametrize("kind", [Regressor, TDPredictor])
def test_they_count_for_the_learners_with_fixed_features(kind, period, count, noise):
    """A constant step size follows the recent targets, so it is the whole run's predictions that add up to them."""
    (x, y), learner, total = claims(period, count, noise), kind(), 0.0
    discount, rows = 0.5 * (kind is TDPredictor), x[:, :1].tolist()
    for row, target, following in zip(rows, y.tolist(), rows[1:], strict=False):
        total += learner.predict(row)
        learner.learn(row, target, *([discount, following] if discount else []))
    assert total * (1 - discount) == pytest.approx(y.sum(), rel=0.1)


def test_fit_finds_the_mean_of_claims_and_of_skewed_costs():
    x, y = claims(96, 50)
    for targets in (y, np.random.default_rng(0).lognormal(x[:, 0], 1.5)):
        assert sklearn.AutoRegressor().fit(x, targets).predict(x).mean() == pytest.approx(targets.mean(), rel=0.01)


def test_one_stray_among_claims_does_not_count():
    x, y = claims(100, 100)
    made = AutoRegressor().learn_many(x, np.where(np.arange(len(y)) == 5000, 1e12, y))
    assert made[6000:].mean() == pytest.approx(running_mean(y)[6000:].mean(), rel=0.1)


@pytest.mark.parametrize("rows", [100, 2000])
def test_nor_does_one_stray_that_fit_meets_in_each_pass(rows):
    x = np.random.default_rng(0).normal(size=(rows, 1))
    model = sklearn.AutoRegressor().fit(x, np.append(1e6, x[1:, 0]))
    assert model.predict([[-1], [1]]) == pytest.approx([-1, 1], abs=0.2)


def test_a_group_with_more_claims_gets_its_own_mean():
    (_, y), rng, learner = claims(100, 500), np.random.default_rng(0), AutoRegressor()
    young = rng.random(len(y)) < np.where(y > 0, 0.8, 0.5)
    learner.learn_many(np.where(np.c_[young, ~young], 1, np.nan), y)
    made = learner.predict_many([[1, np.nan], [np.nan, 1]])
    assert made == pytest.approx([y[young].mean(), y[~young].mean()], rel=0.2)


def test_large_shifts_of_the_level_are_not_taken_for_claims():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 2))
    y = x[:, 0] + rng.normal(0, 0.3, len(x)) + 1e4 * (np.arange(len(x)) // 3000)
    assert np.mean((AutoRegressor().learn_many(x, y) - y)[-1000:] ** 2) < 2 * 0.3**2


def test_a_new_interaction_is_learned_quickly_after_a_long_stream():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (201_000, 4))
    y = np.where(np.arange(len(x)) < 200_000, x[:, 0] * x[:, 1], x[:, 2] * x[:, 3]) + rng.normal(0, 0.1, len(x))
    assert np.mean((AutoRegressor().learn_many(x, y) - y)[-500:] ** 2) < 4 * 0.1**2
