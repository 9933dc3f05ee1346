"""What the learners that need no settings learn. The least possible errors are known from how the data is made."""

import numpy as np
import pytest

from fta._arrays import kernels_enabled
from fta_streaming import AutoClassifier, AutoRegressor

long = pytest.mark.skipif(not kernels_enabled(), reason="thousands of steps are slow without the compiled loops")


def curved(count, noise=1.0):
    """Targets from about 0 to 100."""
    rng = np.random.default_rng(0)
    x = rng.random((count, 3))
    return x, 50 * x[:, 0] + 50 * x[:, 1] ** 2 + noise * rng.normal(size=count)


def squared_errors(x, y, truth=None):
    return (AutoRegressor().learn_many(x, y) - (y if truth is None else truth)) ** 2


@long
def test_it_learns_a_product_which_no_sum_of_curves_can():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 4))
    y = x[:, 0] * x[:, 1]
    assert squared_errors(x, y)[-500:].mean() < 0.05 * y.var()


@long
def test_it_comes_near_the_noise():
    assert squared_errors(*curved(4000, noise=5))[-1000:].mean() < 1.3 * 5**2


@long
@pytest.mark.parametrize("place", [0, 1, 2, 50, 3000])
@pytest.mark.parametrize("wild", ["target", "input"])
def test_one_outlier_does_no_lasting_harm(wild, place):
    x, y = curved(place + 1100)
    spoiled_x, spoiled_y = x.copy(), y.copy()
    (spoiled_y if wild == "target" else spoiled_x[:, 0])[place] = 1e6
    assert squared_errors(spoiled_x, spoiled_y, y)[-200:].mean() < 2 * squared_errors(x, y)[-200:].mean()


@long
@pytest.mark.parametrize("wild", ["target", "input"])
def test_nor_do_several_among_the_first_values(wild):
    x, y = curved(1100)
    spoiled_x, spoiled_y = x.copy(), y.copy()
    (spoiled_y if wild == "target" else spoiled_x[:, 0])[[3, 9, 10]] = 1e6
    assert squared_errors(spoiled_x, spoiled_y, y)[-200:].mean() < 2 * squared_errors(x, y)[-200:].mean()


@long
@pytest.mark.parametrize("change", ["reversed", "target's level", "inputs' level"])
def test_it_follows_drift(change):
    x, y = curved(4200)
    if change == "reversed":
        y[3000:] = 100 - y[3000:]
    else:
        (y if change == "target's level" else x)[3000:] += 1000
    assert squared_errors(x, y)[-200:].mean() < 0.03 * y[3000:].var()


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (7.0, 100.0)])
def test_the_units_do_not_matter(scale, shift):
    x, y = curved(120)
    changed = AutoRegressor().learn_many(x * scale + shift, y * scale + shift)
    np.testing.assert_allclose((changed[1:] - shift) / scale, AutoRegressor().learn_many(x, y)[1:], rtol=1e-6)


@pytest.mark.filterwarnings("error")
def test_the_largest_numbers_leave_it_finite(on_numpy, saved):
    def run():
        rng, learner = np.random.default_rng(0), AutoRegressor()
        values = rng.choice([-1.7e308, 1.7e308, 0, 5e-324, 1], (120, 3))
        made = learner.learn_many(values[:, :2], values[:, 2], rng.choice([5e-324, 1, 1e308], 120))
        return np.isfinite(made).all() and saved(learner)  # Only finite numbers can be saved.

    assert run()
    assert on_numpy(run)


@long
def test_categories_interact_with_numbers():
    rng = np.random.default_rng(0)
    examples = [{"size": rng.normal(), "shape": rng.choice(["up", "down"]).item()} for _ in range(2000)]
    y = np.array([x["size"] * (1 if x["shape"] == "up" else -1) for x in examples])
    assert squared_errors(examples, y)[-300:].mean() < 0.05


@long
def test_probabilities_are_near_the_true_ones():
    rng, learner = np.random.default_rng(0), AutoClassifier()
    x = rng.normal(size=(6500, 2))
    truth = np.exp(x @ [[2, 0, -2], [0, 2, 0]])
    truth /= truth.sum(axis=1, keepdims=True)
    learner.learn_many(x[:6000], (rng.random((6500, 1)) > truth.cumsum(axis=1)).sum(axis=1)[:6000])
    made = np.array([[learner.predict_proba(row)[label] for label in range(3)] for row in x[6000:]])
    np.testing.assert_allclose(made.sum(axis=1), 1)
    assert np.abs(made - truth[6000:]).mean() < 0.06


@long
def test_a_class_that_comes_late_is_learned():
    rng, learner = np.random.default_rng(0), AutoClassifier()
    assert (learner.predict([0.0]), learner.predict_proba([0.0])) == (None, {})
    names = [frozenset("ab"), ("pair", 2), 2.5]
    numbers = np.r_[rng.integers(2, size=1000), rng.integers(3, size=300)]
    learner.learn_many(numbers[:, None] + rng.normal(0, 0.1, (1300, 1)), [names[each] for each in numbers])
    assert [learner.predict([each]) for each in range(3)] == names
    assert learner.classes[-1] == 2.5


def test_old_keys_are_forgotten_and_those_in_use_are_kept():
    learner, sizes = AutoRegressor(max_inputs=12), []
    for step in range(150):
        learner.learn({"id": f"user {step}", "day": ["work", "rest"][step % 2]}, 10 * (step % 2))
        sizes.append(sum(array.nbytes for array in learner._state))
    assert [learner.predict({"day": day}) for day in ("work", "rest")] == pytest.approx([0, 10], abs=1)
    assert learner.predict({"id": "user 0"}) == learner.predict({}) != learner.predict({"id": "user 149"})
    assert max(sizes[75:]) <= max(sizes[:75])


def test_the_seed_chooses_the_projections():
    first, again, other = (AutoRegressor(seed=seed).learn_many(*curved(15)).tolist() for seed in (1, 1, 2))
    assert first == again != other
