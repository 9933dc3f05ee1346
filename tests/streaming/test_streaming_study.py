import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import vowpalwabbit
from river import evaluate, linear_model, metrics, preprocessing

from fta_experiments._reproduce import main
from fta_experiments._studies.streaming import comparison, comparison_report, contenders, streams, validation
from fta_experiments._studies.streaming_step_sizes import report as step_report
from fta_experiments._studies.streaming_step_sizes import rivals as linear_rivals
from fta_streaming import AutoClassifier, Regressor


@pytest.fixture(scope="module")
def stream():
    return streams.dataset("chick-weights")[:120]


def test_river_at_its_default_is_rivers_own_pipeline_and_evaluation(stream):
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    errors = linear_rivals.river_predictions(stream, [linear_rivals.RIVER_ALPHA])[0] - [y for _, y in stream]
    assert np.mean(errors**2) == pytest.approx(evaluate.progressive_val_score(stream, model, metrics.MSE()).get())


def test_wabbit_at_its_default_is_wabbit_with_no_options(stream):
    model, expected = vowpalwabbit.Workspace(quiet=True), []
    for x, y in stream:
        text = f"| time:{x['time']} chick:{x['chick']} diet:{x['diet']}"
        expected.append(model.predict(text))
        model.learn(f"{y} {text}")
    model.finish()
    np.testing.assert_allclose(
        linear_rivals.wabbit_predictions(stream, [linear_rivals.WABBIT_ALPHA])[0], expected, rtol=1e-5
    )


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
    assert step_report.good_range(runs(sliding=[1.0, 1.11, 1.09, 1.0, 0.999, np.inf])) == (100, 10_000, False)


@pytest.mark.parametrize(
    ("sliding", "plain", "holds"),
    [
        ([2, 1, 1, 1, 1], [2, 1, 1, 2, 2], True),
        ([2, 1, 1, 1, 2], [2, 1, 1, 2, 2], False),
        ([2, 2, 1, 1, 1], [2, 1, 1, 2, 2], None),
        ([1, 1, 1, 1, 1], [1, 2, 2, 2, 2], None),
    ],
)
def test_the_claim_is_undecided_if_a_longer_grid_could_change_it(sliding, plain, holds):
    assert step_report.wider(runs(sliding=sliding, plain=plain)).holds is holds


def reproduce(folder, settings, study="streaming-step-sizes"):
    return main([study, "--jobs=1", "--out", str(folder), *(f"--set={each}" for each in settings.split())])


def test_the_command_scores_each_learner_after_the_warm_up(tmp_path):
    settings = "streams=walk,diabetes difficulties=0.5 seeds=1 steps=100 alphas=0.001,50 timed=5 projections=0"
    assert reproduce(tmp_path, settings) == 0
    table = pd.read_csv(tmp_path / "results.csv").set_index(["stream", "learner", "alpha"]).sort_index()

    learner, data = Regressor(), streams.dataset("diabetes")
    errors = validation.progressive(learner.predict, learner.learn, data) - [y for _, y in data]
    default = table.loc["diabetes", "sliding", learner.alpha]
    assert default["default"]
    assert default["error"] == pytest.approx(np.mean(errors[44:] ** 2), rel=1e-6)
    assert table["diverged"].loc["diabetes", ["plain", "sliding"], 50].tolist() == [True, False]
    assert table["examples_a_second"].notna().tolist() == table["default"].tolist()

    claims = json.loads((tmp_path / "claims.json").read_text(encoding="utf-8"))
    assert len(claims) == 8
    assert f"sliding {default['error']:.4g} at α=0.03" in claims[6]["measured"]
    assert (tmp_path / "sensitivity.png").read_bytes().startswith(b"\x89PNG")


def test_no_stream_is_in_two_groups():
    assert len(streams.SOURCES) == len(streams.TUNING) + len(streams.REPORTED) + len(streams.AWKWARD)


@pytest.mark.parametrize("name", ["auto", "linear", "tree", "mondrian", "wabbit"])
def test_one_pass_gives_the_predictions_of_three_separate_runs(name, stream):
    def run(learns_before):
        (predict, learn, examples), made = contenders.CONTENDERS[name](contenders.Task(stream, 0)), []
        for row, (x, _) in enumerate(examples):
            if (learned := learns_before(row)) is not None:
                learn(*examples[learned])
            made.append(predict(x))
        return made

    found, _ = validation.three_ways(*contenders.CONTENDERS[name](contenders.Task(stream, 0)), warm_up=10)
    assert found["prompt"] == run(lambda row: row - 1 if row else None)[10:]
    assert found["late"] == run(lambda row: row - 49 if row > 48 else None)[58:]
    assert found["frozen"] == run(lambda row: row - 1 if 0 < row <= 96 else None)[96:]


def test_the_error_and_the_log_loss_are_weighted():
    task = contenders.Task([({}, 0), ({}, 1), ({}, 1)], 2, np.array([5.0, 3, 1]))
    scores = comparison.scores([{0: 0.2, 1: 0.8}, {0: 1.0}], task)
    assert scores == pytest.approx((0.25, -(3 * np.log(0.8) + np.log(0.001)) / 4))


@pytest.mark.parametrize("name", streams.SOURCES)
def test_a_stream_is_the_same_every_time(name):
    first = streams.dataset(name, 30)
    assert len(first) == 30
    assert first == streams.dataset(name, 30)
    assert not any(value != value for x, _ in first for value in x.values())


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_every_contender_learns_an_easy_stream_with_a_category(classes):
    rng, targets = np.random.default_rng(0), [i % (classes or 2) for i in range(300)]
    easy = [({"kind": "abc"[y], "signal": y + rng.normal(0, 0.1)}, y) for y in targets]
    for name in contenders.contenders(classes):
        length = 60 if name in ("forest", "scaled forest", "neighbours") else 300  # Those three are slow.
        made = validation.progressive(*contenders.CONTENDERS[name](contenders.Task(easy[:length], classes)))
        assert [max(each, key=each.get) if classes else round(each) for each in made[-6:]] == targets[-6:], name


def test_errors_are_compared_with_the_best_rival_on_each_stream():
    names = ["auto", "linear", "tree", "scaled tree", "forest", "mondrian", "neighbours", "wabbit"]
    errors = {"won": [1, 9, 8, 4, 9, 9, 9, 9], "lost": [6, 9, 9, 9, 9, 3, 9, np.inf]}
    rows = [(stream, *pair) for stream, own in errors.items() for pair in zip(names, own, strict=True)]
    table = pd.DataFrame(rows, columns=["stream", "learner", "error"])
    average, worst = comparison_report.claims(table.assign(group="g", classes=0, examples=9, examples_a_second=1))
    assert average["holds"]
    assert "AutoClassifier 0.71; River's linear model 2.60; adaptive tree 1.73" in average["measured"]
    assert (worst["holds"], worst["measured"]) == (False, "it loses on lost 2.00 (Mondrian forest), of 2 streams")


def test_the_command_compares_learners(tmp_path):
    assert reproduce(tmp_path, "streams=sample steps=30", "streaming") == 0
    table = pd.read_csv(tmp_path / "results.csv").set_index(["stream", "learner"]).sort_index()
    learner, data = AutoClassifier(), streams.dataset("party", 30)
    wrong = validation.progressive(learner.predict, learner.learn, data) != [y for _, y in data]
    assert table.loc[[("party", "auto")], "error"].item() == pytest.approx(wrong[3:].mean())
    assert "no labels after 80%" in (tmp_path / "claims.json").read_text(encoding="utf-8")
    assert {each.name for each in tmp_path.glob("*.png")} == {"error-and-speed-sample.png"}


def test_a_folder_of_the_first_release_continues(tmp_path, capsys):
    released = Path(__file__).parent / "data" / "results-0.1.0"
    folder = shutil.copytree(released, tmp_path / "folder")
    settings = "difficulties=0.5 seeds=1 steps=100 alphas=0.001,0.5 timed=5 projections=3"
    (folder / "jobs" / "00000.npz").unlink()
    assert reproduce(folder, "", "streaming") == 2
    assert "experiment was streaming-step-sizes" in capsys.readouterr().err
    assert reproduce(folder, f"{settings} streams=diabetes,walk") == 0
    today, before = (pd.read_csv(each / "results.csv").drop(columns="examples_a_second") for each in (folder, released))
    pd.testing.assert_frame_equal(today, before, rtol=1e-5)
