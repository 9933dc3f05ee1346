import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import fta
import fta_streaming
from fta._arrays import kernels_enabled
from fta_streaming.sklearn import AutoClassifier, AutoRegressor, FTAFeatures


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.uniform(-2, 2, 400), "town": rng.choice(["Leeds", "York"], 400)})
    price = table["size"] ** 2 + 3 * (table["town"] == "York")
    table.loc[::50, "size"], table.loc[1::100, "town"] = np.nan, None
    return table, price


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [AutoRegressor(), AutoClassifier(), FTAFeatures()], ids=str)
@pytest.mark.skipif(not kernels_enabled(), reason="thousands of steps are slow without the compiled loops")
def test_scikit_learns_own_checks_pass(model):
    estimator_checks.check_estimator(model)
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    ["transformer_get_feature_names_out_pandas", "set_output_transform_pandas", "global_output_transform_pandas"],
)
def test_scikit_learns_checks_of_feature_names_pass(check):
    getattr(estimator_checks, f"check_{check}")("FTAFeatures", FTAFeatures(sparse_output=False))


def test_a_table_with_text_and_gaps_is_cross_validated(table):
    assert cross_val_score(AutoRegressor(), *table, cv=2).min() > 0.9


def test_fit_does_not_depend_on_the_order_of_the_rows(table):
    X, y = table
    made = [AutoRegressor().fit(X.iloc[order], y.iloc[order]).predict(X) for order in (np.arange(400), y.argsort())]
    assert made[0].tolist() == made[1].tolist()


def test_partial_fit_is_the_plain_learners_loop(table):
    (X, y), weights = table, np.arange(400) % 3
    model, plain = AutoRegressor(random_state=5), fta_streaming.AutoRegressor(seed=5)
    for part in (slice(100), slice(100, None)):
        model.partial_fit(X[part], y[part], sample_weight=weights[part])
    plain.learn_many(X.to_numpy(object), y, weights)
    assert model.predict(X).tolist() == plain.predict_many(X.to_numpy(object)).tolist()


def test_classes_may_be_announced_or_come_late():
    model = AutoClassifier().partial_fit([[0.0], [1.0]] * 20, ["m", "z"] * 20, classes=["b", "m", "z"])
    assert model.predict_proba([[1.0]])[0].argsort().tolist() == [0, 1, 2]
    assert model.predict_proba([[1.0]])[0, 0] == 0
    model.partial_fit([[0.0], [1.0], [-1.0]] * 50, ["m", "z", "a"] * 50)
    assert model.classes_.tolist() == ["a", "b", "m", "z"]
    assert model.predict([[-1.0], [0.0], [1.0]]).tolist() == ["a", "m", "z"]


def test_features_are_the_activation_of_standard_scores():
    X = np.random.default_rng(0).normal([5, -100], [1, 30], (50, 2))
    tilings = fta.Tiling(-1, 1, 5), fta.Tiling([-1, -1], [1, 1], 3, ramp="continuous")
    expected = fta.activate(((X - X.mean(axis=0)) / X.std(axis=0)).clip(-1, 1), tilings)
    features = FTAFeatures(tilings).partial_fit(X[:20]).partial_fit(X[20:])
    X[7, 1], expected[7, 8:] = np.nan, 0
    made = features.transform(X)
    np.testing.assert_allclose(made.toarray(), expected, atol=1e-12)
    assert made.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize("linear", [Ridge(), SGDRegressor(random_state=0)], ids=str)
def test_sparse_features_let_a_linear_model_fit_a_curve(table, linear):
    X = table[0].dropna()
    model = make_pipeline(make_column_transformer((FTAFeatures(), ["size"])), linear).fit(X, X["size"] ** 2)
    assert model.score(X, X["size"] ** 2) > 0.95
    assert model[0].get_feature_names_out()[31] == "ftafeatures__size_tile31"


@pytest.mark.parametrize("model", [AutoRegressor(), AutoClassifier(), FTAFeatures()], ids=str)
def test_a_masked_array_is_refused(model):
    with pytest.raises(ValueError, match="X is masked"):
        model.fit(np.ma.masked_equal([[1.0], [2.0]], 2), [0, 1])


def test_fit_with_balanced_weights_finds_the_weighted_share():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 8)), np.arange(20_000) % 100 == 0
    model = AutoClassifier().fit(X, y, np.where(y, 99, 1))
    assert model.predict_proba(rng.normal(size=(500, 8)))[:, 1].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.filterwarnings("error")
def test_a_column_that_is_empty_in_the_first_batches_is_used_once_it_has_values():
    x = np.random.default_rng(0).normal(size=(30, 2))
    x[:20, 1] = np.nan
    features = FTAFeatures(sparse_output=False)
    for batch in np.split(x, 3):
        features.partial_fit(batch)
    np.testing.assert_allclose(features.transform(x), FTAFeatures(sparse_output=False).fit_transform(x), atol=1e-12)
