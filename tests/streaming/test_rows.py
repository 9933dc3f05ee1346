"""Pandas rows and masked arrays, for the learners with fixed features."""

import numpy as np
import pandas as pd
import pytest

from fta import Tiling
from fta_streaming import Regressor, TDPredictor

both = pytest.mark.parametrize("kind", [Regressor, TDPredictor])
TABLE = pd.DataFrame({"size": [1.0, 5.0, 9.0] * 20, "age": [30.0, 70.0] * 30})


def trained(kind, rows, **settings):
    learner = kind(alpha=1, **settings)
    for row in rows:
        learner.learn(row, 10 * next(iter(row)), *([0, row] if kind is TDPredictor else []))
    return learner


@both
@pytest.mark.parametrize("labels", [["size", "age"], [2020, 2019], [1, 0]])
def test_a_row_is_read_by_label_and_a_sequence_in_the_first_rows_order(kind, labels, tmp_path):
    learner = trained(kind, [row for _, row in TABLE.set_axis(labels, axis=1).iterrows()])
    learner.save(tmp_path / "model")
    row = pd.Series([9.0, 70.0], labels)
    for each in (learner, kind.load(tmp_path / "model")):
        made = {each.predict(x) for x in (row, row.iloc[::-1], row.to_dict(), [9, 70])}
        assert len(made) == 1
        assert made.pop() == pytest.approx(90, abs=1)


@both
def test_rows_give_the_results_of_their_values_alone(kind):
    by_label = trained(kind, [row for _, row in TABLE[:9].iterrows()], projections=3)
    by_position = trained(kind, TABLE[:9].to_numpy(), projections=3)
    # The second is also a learner that release 0.1.0 trained on rows, and saved without their labels.
    assert by_label.predict(TABLE.iloc[2]) == by_position.predict(TABLE.iloc[2]) == by_position.predict([9, 30])


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(12), pd.date_range("2020-01-01", periods=12)], ids=["counted", "dates"]
)
def test_a_window_of_a_series_is_read_by_position(index):
    series = pd.Series(np.arange(12.0) % 5, index)
    windows = [series.iloc[start : start + 3] for start in range(9)]
    assert trained(Regressor, windows).predict(windows[2]) == trained(Regressor, map(list, windows)).predict([2, 3, 4])


def test_bounds_for_each_unit_follow_the_first_rows_labels():
    tiling = Tiling([0, 0], [10, 100], 5, eta=0)
    learner = trained(Regressor, [row for _, row in TABLE.iterrows()], tiling=tiling, standardize=False)
    assert learner.predict(pd.Series({"age": 70, "size": 9})) == pytest.approx(90, abs=1)
    with pytest.raises(ValueError, match=r"labels \['age', 'height'\].*bounds for \['size', 'age'\]"):
        learner.predict(pd.Series({"age": 70, "height": 9}))


@both
@pytest.mark.parametrize("x", [np.ma.masked_equal([1.0, 2.0], 2), [1.0, np.ma.masked], {0: 1.0, 1: np.ma.masked}])
def test_a_masked_value_is_refused(kind, x, saved):
    learner, rest = trained(kind, [np.ma.array([1.0, 2.0])]), [0, [1, 2]] if kind is TDPredictor else []
    before = saved(learner)
    with pytest.raises(ValueError, match=r"^x.* is masked"):
        learner.learn(x, 1, *rest)
    with pytest.raises(ValueError, match=r"^(y|reward) is masked"):
        learner.learn([1, 2], np.ma.masked, *rest)
    assert saved(learner) == before
