"""Tables as people hold them give the result of a clean one."""

import csv
import datetime
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import linear_model, optim
from scipy import sparse

from fta_streaming import AutoClassifier, AutoRegressor, Regressor, river, sklearn

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3)) * (RANDOM.random((60, 3)) < 0.6)
Y = X[:, 0] + X[:, 1] ** 2


def late_error(table, y):
    return np.mean((AutoRegressor().learn_many(table, y) - np.asarray(y, float))[-300:] ** 2)


@pytest.mark.parametrize(
    "table",
    [pl.DataFrame(X), sparse.csr_array(X), sparse.coo_matrix(X), list(sparse.csr_matrix(X)), pd.DataFrame(X)],
    ids=["polars", "csr", "coo", "sparse rows", "pandas"],
)
def test_the_container_changes_no_bit(table):
    assert AutoRegressor().learn_many(table, pl.Series(Y)).tolist() == AutoRegressor().learn_many(X, Y).tolist()


def test_polars_with_text_gaps_and_times_is_as_pandas():
    days = [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=7 * i) for i in range(60)]
    data = {"a": [None, *X[1:, 0]], "day": days, "town": ["Leeds", "York", None] * 20, "zip": ["0.5", "7"] * 30}
    tables = pl.DataFrame(data).cast({"zip": pl.Categorical}), pd.DataFrame(data).astype({"zip": "category"})
    for learn in (
        lambda table: AutoRegressor().learn_many(table, Y),
        lambda table: sklearn.AutoRegressor().fit(table, Y).predict(table),
    ):
        assert learn(tables[0]).tolist() == learn(tables[1]).tolist()


def test_a_wide_sparse_table_is_its_stored_entries():
    wide = sparse.hstack([sparse.csr_array((60, 10**6)), X], format="csr")
    dicts = [{10**6 + i: value for i, value in enumerate(row) if value} for row in X]
    assert AutoRegressor().learn_many(wide, Y).tolist() == AutoRegressor().learn_many(dicts, Y).tolist()
    assert sklearn.AutoRegressor().fit(wide, Y).score(wide, Y) > 0.7


def test_a_wide_sparse_table_and_its_dense_form_get_the_same_predictions():
    wide = sparse.hstack([sparse.csr_array((60, 1200)), X], format="csr")
    model = sklearn.AutoRegressor().fit(wide, Y)
    assert model.predict(wide.toarray()).tolist() == model.predict(wide).tolist()
    assert model.learner_.predict(wide.toarray()[7]) == model.predict(wide)[7]


@pytest.mark.parametrize(
    "use",
    [
        lambda table: AutoRegressor().learn_many(table, table["a"]),
        lambda table: sklearn.AutoRegressor().fit(table, table["a"], table["b"]).predict(table),
        lambda table: sklearn.FTAFeatures(sparse_output=False).fit_transform(table),
    ],
)
def test_polars_integers_of_128_bits_are_numbers(use):
    table = pl.DataFrame({"a": range(9), "b": range(1, 10)})
    assert use(table.cast(pl.Int128)).tolist() == use(table).tolist()


@pytest.mark.parametrize("decimals", [0, 2])
def test_numbers_as_text_do_about_as_well_as_numbers(decimals):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.uniform(0, 300, (1200, 3)).round(decimals), columns=list("abc"))
    y = table["a"] / 30 + (table["b"] / 100) ** 2 + rng.normal(size=1200)
    rows = list(csv.DictReader(io.StringIO(table.assign(y=y).to_csv(index=False))))
    with_a_gap = table.astype(str).mask(table == table.iloc[5, 0], "?")
    limit = 1.2 * late_error(table, y)
    assert late_error(rows, [row.pop("y") for row in rows]) < limit
    assert late_error(with_a_gap, y) < limit


def test_regressor_reads_numbers_as_text():
    text, plain = Regressor(), Regressor()
    for x, y in zip(X.tolist(), Y.tolist(), strict=True):
        text.learn(list(map(str, x)), str(y))
        plain.learn(x, y)
    assert text.predict(["1", " 0.5", "-2e0"]) == plain.predict([1, 0.5, -2])


@pytest.mark.parametrize("dtype", ["category", str])
def test_codes_are_categories_and_a_plain_number_finds_its_own(dtype):
    rng, learner = np.random.default_rng(0), AutoRegressor()
    effects, codes = rng.normal(size=50), rng.integers(50, size=2000)
    learner.learn_many(pd.DataFrame({"zip": 1000 + codes}).astype(dtype), effects[codes])
    made = learner.predict_many(pd.DataFrame({"zip": 1000 + np.arange(50)}))
    assert np.mean((made - effects) ** 2) < 0.02
    assert learner.predict({"zip": 1007}) == learner.predict({"zip": "1007"}) == made[7]


def test_a_time_is_read_as_one_in_any_form():
    times = pd.date_range("2024-01-01", periods=700, freq="5h")
    y, learner = 10.0 * (times.hour >= 12) + 5 * (times.day_of_week >= 5), AutoRegressor()
    assert np.mean((learner.learn_many(pd.DataFrame({"t": times}), y) - y)[-200:] ** 2) < 0.1 * np.var(y)
    forms = (
        times[-1],
        times[-1].to_pydatetime(),
        times[-1].to_datetime64(),
        str(times[-1]),
        times[-1].tz_localize("UTC"),
    )
    assert len({learner.predict({"t": form}) for form in forms}) == 1
    assert learner.predict({"t": pd.NaT}) == learner.predict({"t": np.datetime64("NaT")}) == learner.predict({})


def test_columns_that_count_from_one_are_read_by_label():
    table, model = pd.DataFrame(X).iloc[:, 1:], river.AutoRegressor()
    model.learn_many(table, Y)
    assert (
        model.predict_one(table.iloc[9].to_dict()) == model.predict_one(table.iloc[9]) == model.predict_many(table)[9]
    )


def test_the_order_of_columns_does_not_matter():
    table = pd.DataFrame(X, columns=list("abc"))
    assert AutoRegressor().learn_many(table, Y).tolist() == AutoRegressor().learn_many(table[list("cab")], Y).tolist()


def test_predict_proba_many_has_a_column_for_each_class():
    learner = AutoClassifier()
    learner.learn_many(X, np.digitize(Y, [0, 1]))
    assert [dict(zip(learner.classes, row, strict=True)) for row in learner.predict_proba_many(X)] == [
        learner.predict_proba(x) for x in X
    ]


def test_river_answers_in_the_tables_library_or_without_one(monkeypatch):
    model, labels = river.AutoClassifier(), np.where(Y > 0, "up", "down")
    assert isinstance(model.learn_many(pl.DataFrame(X), pl.Series(labels)), pl.Series)
    assert model.predict_proba_many(pl.DataFrame(X)).columns == list(model.classes)
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert model.learn_many(X, labels).shape == (60,)


@pytest.mark.parametrize("library", [pd, pl])
def test_features_work_in_a_mini_batch_pipeline(library):
    data = {"x": [-2.0, 1.0, 0.0, 2.0, -1.0], "town": list("abaab")}
    table, y = library.DataFrame(data), library.Series([4.0, 1, 0, 4, 1])
    model = river.FTAFeatures() | linear_model.LinearRegression(optim.SGD(0.1))
    for _ in range(100):
        model.learn_many(table, y)
    assert model.predict_many(table).to_list() == pytest.approx(y.to_list(), abs=0.2)
    assert model.predict_one({"x": 2.0, "town": "a"}) == pytest.approx(model.predict_many(table)[3])


def test_fit_sees_every_row():
    flag = np.arange(100_000) % 1000 == 0
    assert sklearn.AutoClassifier().fit(flag[:, None], flag).predict_proba([[0], [1]])[:, 1] == pytest.approx(
        [0, 1], abs=0.02
    )


def read_as(text):
    return river.FTAFeatures._read({"x": text})[0].get("x")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" 2.5 ", 2.5),
        ("$1,234.50", 1234.5),
        ("-£3", -3),
        ("12.5%", 12.5),
        ("1.234,5 €", 1234.5),
        ("0,125", 0.125),
        ("\N{MINUS SIGN}7", -7),
        ("($1,234.50)", -1234.5),
        ("2.5-", -2.5),
        ("1\N{NO-BREAK SPACE}234,567", 1234.567),
        ("1'234.5", 1234.5),
        ("\uff0d\uff12\uff0e\uff15", -2.5),
        *[(date, 1_709_942_400) for date in ("9 Mar 2024", "09-MAR-2024", "March 9, 2024")],
        *[(other, None) for other in ("(none)", "B-", "--", "Route 9, 2024", "12 34")],
        ("TRUE", 1),
        ("$1,234", 1234),
        ("1,234,567", 1_234_567),
        ("1.234.567", 1_234_567),
        ("1.250", 1.25),
        ("2024/3/9 06:00", 1_709_964_000),
        (" 2024-03-09 06:00:00 UTC", 1_709_964_000),
        ("2024-03-09T07:00+01:00", 1_709_964_000),
        ("2024-03-09 6:00:00.5", 1_709_964_000.5),
        ("18:30", 18.5),
        ("9:30", 9.5),
        *[(other, None) for other in ("1,2,3", "$", "1.2.3", "10.0.0.1", "Market 5", "2023-24", "May", "555-12-1234")],
    ],
)
def test_text_is_the_number_or_the_time_that_it_spells(text, number):
    assert read_as(text) == number


def test_prices_and_truths_as_text_change_no_bit():
    plain = [{"price": float(price), "open": price % 3 == 0} for price in range(970, 1030)]
    text = [{"price": f"${row['price']:,.0f}", "open": str(row["open"])} for row in plain]
    assert AutoRegressor().learn_many(text, Y).tolist() == AutoRegressor().learn_many(plain, Y).tolist()


UNCLEAR_NUMBERS = ["1,250", "-12,500", "1.250 €", "€1,259", "(1,250)", "5,125%", "$1,25"]
UNCLEAR_TIMES = ["03/09/2024", "9.3.2024 18:30", "3-9-2024 6:30:00 PM", "04.10.23", "04/10/23", "04-Oct-23", "6:30 PM"]
UNCLEAR_TIMES += [
    "04 Oct 2023 00:00",
    "Wed, 04 Oct 2023 10:00:00 GMT",
    "4. Okt. 2023",
    "04OCT2023",
    "October 4th, 2023",
]
UNCLEAR_TIMES += ["Oct-23", "2023-10", "10/2023", "2023.10.04", "2023年10月4日", "2024-13-01", "25:61", "4/10/23 9:05"]


@pytest.mark.parametrize("text", UNCLEAR_NUMBERS + UNCLEAR_TIMES)
def test_unclear_text_is_refused_with_the_call_that_settles_it(text, saved):
    learner, cure = AutoRegressor(), "read_csv" if text in UNCLEAR_NUMBERS else "to_datetime"
    with pytest.raises(ValueError, match=rf"X\[2\]\['a'\]=.*pandas\.{cure}"):
        learner.learn_many([{"a": "0,93"}, {"a": "1,27"}, {"a": text}], [1, 2, 3])
    assert saved(learner) == saved(AutoRegressor())
    with pytest.raises(ValueError, match=cure):
        river.FTAFeatures().transform_one({"a": text})


@pytest.mark.parametrize(
    "mean_of",
    [
        lambda text: AutoRegressor().learn_many([{}, {}], [text, text])[1],
        lambda text: sklearn.AutoRegressor().fit([[0.0]], [text]).predict([[0.0]])[0],
        lambda text: (learner := Regressor()).learn({"a": text}, text) or learner.predict({"a": text}),
    ],
    ids=["AutoRegressor", "scikit-learn", "Regressor"],
)
def test_a_target_is_read_as_an_input_is(mean_of):
    assert [mean_of(text) for text in ("2,5", "($1,234)")] == [2.5, -1234]
    with pytest.raises(ValueError, match=r"='1,250' is unclear.*read_csv"):
        mean_of("1,250")


@pytest.mark.parametrize("text", ["03/09/2024", "1,250"])
def test_unclear_text_can_be_declared_a_category(text):
    table = pd.DataFrame({"day": [text, "other"] * 100}, dtype="category")
    assert AutoRegressor().learn_many(table, [0, 9] * 100)[-2:] == pytest.approx([0, 9], abs=0.5)


def test_scikit_learn_reads_an_array_of_times_as_times():
    times = np.datetime64("2024-01-01", "ns") + np.arange(480).astype("timedelta64[h]")[:, None]
    y = np.arange(480) % 24 // 12
    assert sklearn.AutoRegressor().fit(times, y).score(times.astype("datetime64[s]"), y) > 0.9


@pytest.mark.parametrize("kind", [AutoRegressor, Regressor])
@pytest.mark.parametrize("header", ["a,b", '"a","b"'])
def test_a_byte_order_mark_is_no_part_of_the_first_column_s_name(kind, header):
    marked, clean = kind(), kind()
    lines = ["\N{BYTE ORDER MARK}" + header, *(f"{a},{b}" for a, b, _ in X + 0.5)]
    for row, (a, b, _), y in zip(csv.DictReader(lines), X + 0.5, Y, strict=True):
        marked.learn({key: float(cell) for key, cell in row.items()}, y)
        clean.learn({"a": a, "b": b}, y)
    assert marked.predict({"a": 2, "b": 1}) == clean.predict({"a": 2, "b": 1})


@pytest.mark.parametrize("kind", [AutoRegressor, Regressor])
def test_a_learner_that_was_saved_with_a_byte_order_mark_in_a_name_still_knows_that_name(kind):
    learner, older, name = kind(), kind(), "\N{BYTE ORDER MARK}a"
    for a, y in zip(X[:, 0], Y, strict=True):
        learner.learn({"a": a}, y)
    pickled = learner.__getstate__()
    pickled["learned"][0]["keys"] = [name]
    older.__setstate__(pickled)
    assert older.predict({name: 2}) == learner.predict({"a": 2})
