import math
import pickle

import pandas as pd
import pytest
from river import checks, datasets, evaluate, linear_model, metrics, preprocessing

import fta_streaming
from fta import Tiling
from fta._arrays import kernels_enabled
from fta_streaming import Regressor
from fta_streaming.river import AutoClassifier, AutoRegressor, FTAFeatures, FTARegressor


@pytest.mark.parametrize(
    "model",
    [
        FTARegressor((Tiling(-3, 3, 4), Tiling(-3, 3, 9)), projections=4),
        AutoRegressor(),
        AutoClassifier(),
        FTAFeatures(),
    ],
    ids=str,
)
@pytest.mark.skipif(not kernels_enabled(), reason="thousands of steps are slow without the compiled loops")
def test_rivers_own_checks_pass_with_none_skipped(model):
    assert not model._unit_test_skips()
    checks.check_estimator(model)


def test_the_memory_that_river_measures_is_the_learners_own():
    model = AutoRegressor()
    model.learn_one({"x": 1.0}, 2.0)
    assert 0.5 < model._raw_memory_usage / pickle.loads(pickle.dumps(model))._raw_memory_usage < 3


def test_rivers_evaluation_sees_the_plain_learner():
    learner, errors = Regressor(alpha=0.1), []
    for x, y in datasets.ChickWeights().take(50):
        errors.append(abs(learner.predict(x) - y))
        learner.learn(x, y)
    score = evaluate.progressive_val_score(datasets.ChickWeights().take(50), FTARegressor(alpha=0.1), metrics.MAE())
    assert score.get() == pytest.approx(sum(errors) / 50, rel=1e-12)


def test_a_pipeline_passes_on_categories_and_importance():
    model = preprocessing.OneHotEncoder() | FTARegressor()
    model.learn_one({"colour": "red"}, 1.0)
    model.learn_one({"colour": "blue"}, 5.0)
    model.learn_one({"colour": "red"}, 2.0, w=1e9)
    assert model.predict_one({"colour": "red"}) == pytest.approx(2, rel=1e-12)


def test_clone_mutate_and_load_keep_the_settings(tmp_path):
    model = FTARegressor(Tiling(0, 1, 3), projections=2, seed=5)
    model.mutate({"alpha": 0.5})
    model.learn_one({"a": 1}, 4.0)
    model.save(tmp_path / "model.npz")
    loaded, expected = (
        FTARegressor.load(tmp_path / "model.npz"),
        FTARegressor(Tiling(0, 1, 3), alpha=0.5, projections=2, seed=5),
    )
    assert repr(loaded) == repr(model.clone()) == repr(expected) != repr(FTARegressor())
    assert (loaded.predict_one({"a": 1}), model.clone().predict_one({"a": 1})) == (4, 0)


def test_a_pipeline_learns_tables_with_weights_and_keeps_their_index():
    table = pd.DataFrame({"a": [1.0, 2.0, 3.0, 4.0]}, index=list("wxyz"))
    labels, weights = pd.Series(["low", "low", "high", "never"], table.index), pd.Series([1, 2, 1, 0], table.index)
    model, scaler, plain = (
        preprocessing.StandardScaler() | AutoClassifier(),
        preprocessing.StandardScaler(),
        fta_streaming.AutoClassifier(),
    )
    model.learn_many(table, labels, w=weights)
    scaler.learn_many(table)
    plain.learn_many(scaler.transform_many(table), labels, weights)
    probabilities = model.predict_proba_many(table)
    assert list(probabilities) == ["low", "high"]
    assert probabilities.loc["z"].to_dict() == plain.predict_proba(scaler.transform_many(table).loc["z"])


def test_files_and_pickles_pass_between_river_and_the_plain_learner(tmp_path):
    model = AutoRegressor(seed=3)
    for x, y in datasets.ChickWeights().take(30):
        model.learn_one(x, y)
    model.save(tmp_path / "model")
    assert fta_streaming.AutoRegressor.load(tmp_path / "model").predict(x) == model.predict_one(x)
    assert pickle.loads(pickle.dumps(model)).predict_one(x) == model.predict_one(x)


def test_features_are_the_tiles_of_standard_scores():
    features = FTAFeatures((Tiling(-2, 2, 4, eta=0), Tiling(-2, 2, 1, eta=0)))
    for value in (10, 30, None, math.nan):
        features.learn_one({"a": value, "b": value})
    # The mean is 20 and the deviation 10.
    made = features.transform_one({"a": 25, "b": -1e9, "c": None, "d": "red"})
    assert made == {"a_tile2": 1, "a_tile4": 1, "b_tile0": 1, "b_tile4": 1, "d=red": 1}


def test_features_let_a_linear_model_fit_a_curve():
    curve = [({"x": x}, x * x) for x in [-2.0, 1.0, 0.0, 2.0, -1.0] * 100]
    model = FTAFeatures() | linear_model.LinearRegression()
    evaluate.progressive_val_score(curve, model, metrics.MSE())
    assert [model.predict_one(x) for x, _ in curve[:5]] == pytest.approx([4, 1, 0, 4, 1], abs=0.1)


def test_features_refuse_bounds_for_each_unit():
    with pytest.raises(ValueError, match="a dict has no order"):
        FTAFeatures(Tiling([0, 0], [1, 2], 4))


@pytest.mark.parametrize("kind", [AutoRegressor, AutoClassifier, FTARegressor])
def test_a_clone_with_attributes_has_learned_the_same_and_goes_its_own_way(kind):
    model = kind()
    for step in range(40):
        model.learn_one({"a": step % 2}, step % 2)
    clone, before = model.clone(include_attributes=True), model.predict_one({"a": 1})
    assert clone.predict_one({"a": 1}) == before != model.clone().predict_one({"a": 1})
    for _ in range(200):
        clone.learn_one({"a": 1}, 0)
    assert model.predict_one({"a": 1}) == before != clone.predict_one({"a": 1})
