import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

from fta import Tiling
from fta_streaming import Regressor
from fta_streaming.river import FTARegressor


@pytest.mark.parametrize("settings", [{}, {"tiling": (Tiling(-3, 3, 4), Tiling(-3, 3, 9)), "projections": 4}])
def test_rivers_own_checks_pass_with_none_skipped(settings):
    model = FTARegressor(**settings)
    assert not model._unit_test_skips()
    checks.check_estimator(model)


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
