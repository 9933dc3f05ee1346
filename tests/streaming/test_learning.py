import itertools
import math
import tracemalloc

import numpy as np
import pytest

import fta
from fta import Tiling, step_rules
from fta_streaming import Regressor, TDPredictor

BINS = Tiling(0, 4, 4, eta=0)


def predictions(learner, examples):
    made = []
    for x, y in examples:
        made.append(learner.predict(x))
        learner.learn(x, y)
    return np.array(made)


def test_one_step_is_the_closed_form():
    # The features of 1.25 are the constant 1 and tiles 0 to 2 at 0.75, 1 and 0.25. Those of 3.5 share 1 and tile 2.
    learner, q = Regressor(Tiling(0, 4, 4), alpha=0.1, standardize=False), 1 + 0.75**2 + 1 + 0.25**2
    learner.learn([1.25], 6.0, importance=3.0)
    reached = 6 * (1 - math.exp(-0.3 * q))
    assert learner.predict([1.25]) == pytest.approx(reached, rel=1e-14)
    assert learner.predict([3.5]) == pytest.approx(reached / q * (1 + 0.25 * 0.5), rel=1e-14)


def test_standardizing_matches_dense_steps_on_whole_history_statistics():
    rng, tiling = np.random.default_rng(0), Tiling(-1.5, 1.5, 6, ramp="continuous")
    xs, ys, hs = rng.normal([3, -200], [0.1, 40], (40, 2)), rng.normal(10, 2, 40), rng.lognormal(size=40)
    learner, w = Regressor(tiling, alpha=0.2), np.zeros(13)
    for n in range(1, 41):
        learner.learn(xs[n - 1], ys[n - 1], importance=hs[n - 1])
        z = (xs[n - 1] - xs[:n].mean(axis=0)) / xs[:n].std(axis=0) if n > 1 else np.zeros(2)
        phi, mean = np.r_[1, fta.activate(z.clip(-1.5, 1.5), tiling)], np.average(ys[:n], weights=hs[:n])
        w += -np.expm1(-0.2 * hs[n - 1] * phi @ phi) / (phi @ phi) * (ys[n - 1] - mean - w @ phi) * phi
        assert learner.predict(xs[n - 1]) == pytest.approx(mean + w @ phi, rel=1e-11)


def test_two_steps_equal_one_with_summed_importance():
    twice, once = Regressor(standardize=False), Regressor(standardize=False)
    twice.learn([0.3, -2], 5, importance=2)
    twice.learn([0.3, -2], 5, importance=7)
    once.learn([0.3, -2], 5, importance=9)
    assert twice.predict([0.4, 1]) == pytest.approx(once.predict([0.4, 1]), rel=1e-14)


@pytest.mark.parametrize("projections", [0, 5])
def test_a_huge_importance_lands_on_the_target(examples, projections):
    learner = Regressor(projections=projections)
    for x, y in examples:
        learner.learn(x, y, importance=1e308)
        assert learner.predict(x) == pytest.approx(y, rel=1e-12)


@pytest.mark.parametrize("projections", [0, 5])
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (-3.0, 0), (7.0, 100.0)])
def test_the_units_do_not_matter(scale, shift, projections):
    rng = np.random.default_rng(0)
    xs, ys = rng.normal(size=(30, 3)), rng.normal(size=30)
    plain = predictions(Regressor(projections=projections), zip(xs, ys, strict=True))
    changed = predictions(Regressor(projections=projections), zip(xs * scale + shift, ys * scale + shift, strict=True))
    np.testing.assert_allclose((changed[1:] - shift) / scale, plain[1:], atol=1e-10)


@pytest.mark.parametrize("projections", [0, 5])
def test_the_order_of_keys_changes_no_bit(examples, projections):
    backwards = [(dict(reversed(x.items())), y) for x, y in examples]
    first, second = (predictions(Regressor(projections=projections), each) for each in (examples, backwards))
    assert first.tobytes() == second.tobytes()


def test_a_sequence_is_a_dict_of_positions():
    rows = np.random.default_rng(0).normal(size=(10, 12))
    as_dicts = Regressor()
    made = predictions(as_dicts, [(dict(enumerate(row)), row[0]) for row in rows])
    as_arrays = Regressor()
    assert predictions(as_arrays, [(row, row[0]) for row in rows]).tolist() == made.tolist()
    assert as_dicts.predict(rows[0]) == as_arrays.predict(dict(enumerate(rows[0])))


def test_each_key_keeps_its_own_tiles():
    learner = Regressor((BINS, Tiling(0, 4, 1, eta=0)), alpha=1, rule=step_rules.plain, standardize=False)
    learner.learn({"a": 0.5}, 1)  # The constant and two tiles of a become 1.
    learner.learn({"b": 0.5}, 11)  # The error is 10.
    asked = [{}, {"a": 0.5}, {"a": 2.5}, {"b": 0.5}, {"b": 2.5, "a": 0.5}, {"new": 0.5, "b": 0.5}]
    assert [learner.predict(x) for x in asked] == [11, 13, 12, 31, 23, 31]


def test_a_value_beyond_a_bound_counts_as_that_bound():
    learner = Regressor(Tiling([0, -10], [4, 10], 4, eta=0), alpha=1, rule=step_rules.plain, standardize=False)
    learner.learn([1e300, -11], 1)
    assert [learner.predict(x) for x in ([3.5, -9], [3.5, 9], [0.5, 9])] == [3, 2, 1]


def test_projections_learn_an_interaction_that_single_inputs_cannot():
    corners = [([a, b], a * b) for a, b in itertools.product([-1, 1], repeat=2)]

    def error(projections):
        learner = Regressor(projections=projections, standardize=False)
        predictions(learner, corners * 30)
        return np.mean([(learner.predict(x) - y) ** 2 for x, y in corners])

    assert error(0) >= 1  # No sum of one curve for each input does better.
    assert error(16) < 1e-3


def test_the_seed_chooses_the_projections(examples):
    first, again, other = (predictions(Regressor(projections=4, seed=seed), examples).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_predicting_and_importance_zero_change_nothing(examples, saved):
    regressor, td = Regressor(), TDPredictor()
    predictions(regressor, examples)
    td.learn({"price": 1}, 1, 0.5, {})
    before = saved(regressor), saved(td)
    regressor.predict({"new": 1, "price": 0})
    regressor.learn({"new": 1, "price": 0}, 1e9, importance=0)
    td.learn({"new": 1, "price": 0}, 1e9, 0.5, {}, importance=0)
    assert (saved(regressor), saved(td)) == before


def test_alpha_can_be_changed():
    learner = Regressor(BINS, rule=step_rules.plain, standardize=False)
    learner.alpha = fta.decayed_alpha(0.5, 100, 100)
    learner.learn([0.5], 1)
    assert learner.predict([0.5]) == 0.5


def test_td_finds_a_chains_values():
    learner = TDPredictor(BINS, alpha=1, standardize=False)
    for _, state in itertools.product(range(60), range(4)):
        learner.learn([state + 0.5], float(state == 3), 0.9 * (state < 3), [state + 1.5])
    assert [learner.predict([state + 0.5]) for state in range(4)] == pytest.approx([0.729, 0.81, 0.9, 1], abs=1e-6)


def test_one_td_step_is_the_closed_form():
    learner = TDPredictor(BINS, alpha=0.25, standardize=False)
    learner.learn([2.5], 4, 0, [0.5], importance=1e9)  # The constant and tile 2 become 2.
    learner.learn([0.5], 1, 0.5, [2.5], importance=3)  # The value moves from 2 towards 1 + 0.5 * 4, with q = 2.
    assert learner.predict([0.5]) == pytest.approx(3 - math.exp(-1.5), rel=1e-14)


def value_of_endless_reward(episodes, **settings):
    """Reward 1 forever with γ = 0.9 is worth 10, though a time limit cuts it into episodes of 5 steps."""
    learner = TDPredictor(alpha=1, **settings)
    for _, step in itertools.product(range(episodes), range(5)):
        learner.learn({"position": step}, 1, 0.9, {"position": (step + 1) % 5})
    return learner.predict({"position": 4})


def test_a_time_limit_bootstraps():
    assert value_of_endless_reward(120, standardize=False) == pytest.approx(10, abs=1e-9)


def test_the_error_from_moving_statistics_falls_as_they_settle():
    # One example moves a running mean by 1 / n, so twice the examples halve the error.
    assert (10 - value_of_endless_reward(120)) / (10 - value_of_endless_reward(60)) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "rest"), [(Regressor, (1.0,)), (TDPredictor, (1.0, 0.9, {3: 0.1, 400: 0.2}))], ids=["regression", "td"]
)
def test_a_step_makes_no_array_that_grows_with_the_tiles_or_the_keys(kind, rest):
    def peak(tiles, keys):
        learner, x = kind(Tiling(-4, 4, tiles)), {0: 0.5, 3: -1.0}
        learner.learn(dict.fromkeys(range(keys), 1.0), *rest)
        learner.learn(x, *rest)
        learner.predict(x)
        tracemalloc.start()
        learner.predict(x)
        learner.learn(x, *rest)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # One float for each tile of one input would be 16,000 bytes more, and so would one for each key.
    small = peak(8, 500)
    assert peak(2000, 500) < small + 2000
    assert peak(8, 2500) < small + 2000


def test_importing_needs_only_numpy(python):
    source = """
        import sys
        sys.modules["river"] = sys.modules["numba"] = None
        import fta_streaming
        fta_streaming.Regressor().learn([1.0], 2.0)
        fta_streaming.AutoClassifier().learn_many([{"a": 1.0, "b": "c"}] * 2, "x y".split())
        print([name for name in ("torch", "jax", "tensorflow", "sklearn", "pandas") if name in sys.modules])
        try:
            import fta_streaming.river
        except ModuleNotFoundError as error:
            print(error)
    """
    loaded, message = python(source).splitlines()
    assert loaded == "[]"
    assert "pip install '.[river]'" in message
