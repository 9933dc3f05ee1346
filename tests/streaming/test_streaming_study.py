import json

import numpy as np
import pandas as pd
import pytest
import vowpalwabbit
from river import evaluate, linear_model, metrics, preprocessing

from fta import step_rules
from fta_experiments._streaming import report, rivals, streams, sweep
from fta_streaming import Regressor


@pytest.fixture(scope="module")
def stream():
    return streams.dataset("chick-weights")[:120]


@pytest.mark.parametrize("projections", [0, 3])
def test_the_sweep_predicts_what_separate_learners_do(stream, projections):
    rules, alphas = [step_rules.sliding, step_rules.plain], [0.01, 0.2]
    for rule, by_alpha in zip(rules, sweep.predictions(stream, projections, rules, alphas), strict=True):
        for alpha, made in zip(alphas, by_alpha, strict=True):
            learner = Regressor(alpha=alpha, rule=rule, projections=projections)
            np.testing.assert_allclose(made, rivals.progressive(learner.predict, learner.learn, stream), rtol=1e-10)


def test_river_at_its_default_is_rivers_own_pipeline_and_evaluation(stream):
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    errors = rivals.river_predictions(stream, [rivals.RIVER_ALPHA])[0] - [y for _, y in stream]
    assert np.mean(errors**2) == pytest.approx(evaluate.progressive_val_score(stream, model, metrics.MSE()).get())


def test_wabbit_at_its_default_is_wabbit_with_no_options(stream):
    model, expected = vowpalwabbit.Workspace(quiet=True), []
    for x, y in stream:
        text = f"| time:{x['time']} chick:{x['chick']} diet:{x['diet']}"
        expected.append(model.predict(text))
        model.learn(f"{y} {text}")
    model.finish()
    np.testing.assert_allclose(rivals.wabbit_predictions(stream, [rivals.WABBIT_ALPHA])[0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "size", "inputs"),
    [("trump-approval", 1001, 6), ("chick-weights", 578, 3), ("water-flow", 1267, 2), ("diabetes", 442, 10)],
)
def test_the_data_has_its_published_size(name, size, inputs):
    assert [len(x) for x, _ in streams.dataset(name)] == [inputs] * size


def test_the_flow_before_is_the_previous_target():
    flow = streams.dataset("water-flow")
    assert [x["before"] for x, _ in flow[1:]] == [y for _, y in flow[:-1]]


def runs(**errors):
    rows = [(name, 10.0**i, error) for name, own in errors.items() for i, error in enumerate(own)]
    return pd.DataFrame(rows, columns=["learner", "alpha", "error"])


def test_a_range_stops_at_the_first_step_size_that_is_10_percent_worse():
    assert report.good_range(runs(sliding=[1.0, 1.11, 1.09, 1.0, 0.999, np.inf])) == (100, 10_000, False)


@pytest.mark.parametrize(
    ("sliding", "plain", "holds"),
    [
        ([2, 1, 1, 1, 1], [2, 1, 1, 2, 2], True),
        ([2, 1, 1, 1, 2], [2, 1, 1, 2, 2], False),
        ([2, 2, 1, 1, 1], [2, 1, 1, 2, 2], None),
        ([1, 1, 1, 1, 1], [1, 2, 2, 2, 2], None),
    ],
)
def test_the_target_is_undecided_if_a_longer_grid_could_change_it(sliding, plain, holds):
    assert report.wider(runs(sliding=sliding, plain=plain)).holds is holds


def test_the_command_scores_each_learner_after_the_warm_up(python, tmp_path):
    settings = "streams=walk,diabetes difficulties=0.5 seeds=1 steps=100 alphas=0.001,50 timed=5 projections=0"
    source = "import sys; from fta_experiments._reproduce import main; sys.exit(main(sys.argv[1:]))"
    python(source, "streaming", "--jobs=1", "--out", tmp_path, *(f"--set={each}" for each in settings.split()))
    table = pd.read_csv(tmp_path / "results.csv").set_index(["stream", "learner", "alpha"]).sort_index()

    learner, data = Regressor(), streams.dataset("diabetes")
    errors = rivals.progressive(learner.predict, learner.learn, data) - [y for _, y in data]
    default = table.loc["diabetes", "sliding", learner.alpha]
    assert default["default"]
    assert default["error"] == pytest.approx(np.mean(errors[44:] ** 2), rel=1e-6)
    assert table["diverged"].loc["diabetes", ["plain", "sliding"], 50].tolist() == [True, False]
    assert table["examples_a_second"].notna().tolist() == table["default"].tolist()

    claims = json.loads((tmp_path / "claims.json").read_text(encoding="utf-8"))
    assert len(claims) == 8
    assert f"sliding {default['error']:.4g} at α=0.03" in claims[6]["measured"]
    assert (tmp_path / "sensitivity.png").read_bytes().startswith(b"\x89PNG")
