"""The forms in which the learners that need no settings take examples, and what they refuse."""

from decimal import Decimal
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

from fta_streaming import AutoClassifier, AutoRegressor

both = pytest.mark.parametrize("kind", [AutoRegressor, AutoClassifier])


def split(kind, mixed):
    return [each[0] for each in mixed], [each[1 if kind is AutoRegressor else 2] for each in mixed]


def loop(learner, xs, ys, importances=None):
    made = []
    for row, (x, y) in enumerate(zip(xs, ys, strict=True)):
        made.append(learner.predict(x))
        learner.learn(x, y, importance=1 if importances is None else importances[row])
    return made


@both
@pytest.mark.parametrize("form", ["dicts", "table", "numeric table", "array", "lists"])
def test_learn_many_is_the_loop(kind, form, mixed, saved):
    (xs, ys), importances = split(kind, mixed), np.arange(60) % 4 / 2
    table = pd.DataFrame(xs)
    numeric = table.drop(columns="colour")
    whole = {"dicts": xs, "table": table, "numeric table": numeric, "array": numeric.to_numpy()}
    whole = whole.get(form, table.to_numpy(object).tolist())
    rows = [row for _, row in whole.iterrows()] if form.endswith("table") else whole
    one, many = kind(max_inputs=6), kind(max_inputs=6)
    assert many.learn_many(whole, ys, importances).tolist() == loop(one, rows, ys, importances)
    assert saved(many) == saved(one)
    assert many.predict_many(whole).tolist() == [one.predict(row) for row in rows]


@both
def test_every_form_of_an_example_gives_the_same_bits(kind, mixed):
    xs, ys = split(kind, mixed[:30])
    expected = loop(kind(), xs, ys)
    forms = [
        [dict(reversed(x.items())) for x in xs],
        [{key: value for key, value in x.items() if value is not None} for x in xs],
        [{key: nan if value is None else value for key, value in x.items()} for x in xs],
        [{key: Decimal(value) if isinstance(value, float) else value for key, value in x.items()} for x in xs],
        [pd.Series(x).sample(frac=1, random_state=step) for step, x in enumerate(xs)],
    ]
    for form in forms:
        assert loop(kind(), form, ys) == expected
    nullable = pd.DataFrame(xs).convert_dtypes().astype({"colour": "category"})
    assert kind().learn_many(nullable.iloc[:, ::-1], pd.Series(ys)).tolist() == expected


def test_an_array_stands_for_the_first_tables_columns():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["b", "a"])
    named, unnamed = AutoRegressor(), AutoRegressor()
    named.learn_many(table, table["b"])
    unnamed.learn_many(table.to_numpy(), table["b"])
    assert named.predict_many(table.to_numpy()).tolist() == named.predict_many(table[["a", "b"]]).tolist()
    assert unnamed.predict_many(table).tolist() == unnamed.predict_many(table.to_numpy()).tolist()
    with pytest.raises(ValueError, match="x has 3 values, but the learner has 2"):
        named.predict([1, 2, 3])


@both
def test_predicting_and_importance_zero_change_nothing(kind, mixed, saved):
    learner = kind()
    learner.learn_many(*split(kind, mixed[:10]))
    before = saved(learner)
    learner.predict({"new": 1, "colour": "pink"})
    learner.learn({"new": 1}, 99, importance=0)
    learner.learn_many(pd.DataFrame({"new": [1.0]}), [99], 0)
    assert learner.learn_many([], []).shape == (0,)
    assert saved(learner) == before


@both
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": {"a": inf}}, ValueError, r"\['a'\] must be finite"),
        ({"x": {"a": [1, 2]}}, TypeError, r"\['a'\]=\[1, 2\]"),
        ({"x": {"a": 1j}}, TypeError, "must be a number"),
        ({"x": {"a": np.ma.masked}}, ValueError, "is masked"),
        ({"x": {"new": 1, 0.5: 1}}, TypeError, "name must be a string.*0.5"),
        ({"x": [1, 2]}, TypeError, "have names"),
        ({"x": dict.fromkeys(range(9), 1)}, ValueError, "9 inputs, but max_inputs is 8"),
        ({"y": nan}, ValueError, "y.*nan"),
        ({"y": None}, ValueError, "y.*None"),
        ({"y": [1]}, TypeError, r"y.*\[1\]"),
        ({"y": np.ma.masked}, ValueError, "is masked"),
        ({"importance": -1}, ValueError, "must be 0 or more"),
        ({"importance": inf}, ValueError, "must be finite"),
    ],
)
def test_a_bad_example_is_named_and_nothing_is_learned(kind, change, error, message, saved):
    learner, good = kind(max_inputs=8), {"x": {"a": 2, "new": 1}, "y": 5, "importance": 1}
    learner.learn({"a": 1}, 1)
    before, bad = saved(learner), good | change
    with pytest.raises(error, match=message):
        learner.learn(**bad)
    with pytest.raises(error, match=message):
        learner.learn_many(*zip(good.values(), bad.values(), strict=True))
    assert saved(learner) == before


@pytest.mark.parametrize(
    ("table", "y", "error", "message"),
    [
        (np.array([[1.0], [inf]]), [1, 2], ValueError, r"X\[1\]\[0\] must be finite"),
        (np.ma.masked_equal([[1.0], [2.0]], 2), [1, 2], ValueError, "X is masked"),
        (np.ones((2, 1)), np.ma.masked_equal([1.0, 2.0], 2), ValueError, "y is masked"),
        (np.ones((2, 1)), [1], ValueError, "2 rows, but y has 1"),
        (np.ones((2, 1)), np.ones((2, 1)), ValueError, r"one value for each row.*\(2, 1\)"),
        (np.ones(2), [1, 2], ValueError, r"X\[0\] must be one example"),
        ([[1], [1, 2]], [1, 2], ValueError, r"X\[1\] has 2 values"),
        ({"a": [1, 2]}, [1, 2], TypeError, "must be a pandas DataFrame"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], ValueError, "more than one column named 'a'"),
    ],
)
def test_a_bad_table_is_refused_whole(table, y, error, message, saved):
    learner = AutoRegressor()
    with pytest.raises(error, match=message):
        learner.learn_many(table, y)
    assert saved(learner) == saved(AutoRegressor())


def test_too_many_classes_are_refused_at_once():
    learner = AutoClassifier()
    with pytest.raises(ValueError, match=r"y\[1000\].*limit of 1,000 classes"):
        learner.learn_many(np.zeros((1001, 1)), np.linspace(0, 1, 1001))
    assert learner.classes == ()
