import datetime
from math import inf, nan

import numpy as np
import pytest

from fta import Tiling, step_rules
from fta_streaming import Regressor, TDPredictor

X = {"a": 5.0, "new": 1.0}
GOOD = {Regressor: {"x": X, "y": 1.0}, TDPredictor: {"x": X, "reward": 1.0, "discount": 0.5, "x_next": X}}


def trained(kind, **settings):
    learner = kind(**settings)
    for a in range(3):
        learner.learn(**GOOD[kind] | {"x": {"a": a, "b": -a}})
    return learner


@pytest.mark.parametrize("bad", [nan, inf, -inf, np.float32("nan")])
@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in GOOD for name in [*GOOD[kind], "importance"]])
def test_nan_and_inf_are_refused_and_leave_no_trace(saved, kind, name, bad):
    learner, twin = trained(kind, projections=3), trained(kind, projections=3)
    observation = name.startswith("x")
    with pytest.raises(
        ValueError, match=rf"^{name}\['b'\] must be finite" if observation else f"^{name} must be finite"
    ):
        learner.learn(**GOOD[kind] | {name: X | {"b": bad} if observation else bad})
    assert saved(learner) == saved(twin)
    for each in (learner, twin):
        each.learn(**GOOD[kind] | {"x": {"a": 1, "other": 2}})
    assert saved(learner) == saved(twin)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": {"colour": "red"}}, TypeError, r"x\['colour'\]='red'"),
        ({"x": {"a": 1, "b": "1,500"}}, ValueError, r"x\['b'\]='1,500' is unclear"),
        ({"x": {"a": datetime.date(2020, 1, 1)}}, TypeError, "Pass the parts of a time"),
        ({"x": {"a": None}}, TypeError, r"x\['a'\]=None"),
        ({"x": {"a": 1, "b": [1, 2]}}, TypeError, r"x\['b'\]=\[1, 2\]"),
        ({"x": {"a": 1j}}, TypeError, r"x\['a'\]=1j"),
        ({"x": {"new": 1, 0.5: 1}}, TypeError, "name must be a string.*0.5"),
        ({"x": [1, 2]}, TypeError, "have names"),
        ({"x": np.zeros((4, 2))}, ValueError, r"one example.*shape \(4, 2\)"),
        ({"x": 3.0}, ValueError, "one example.*3.0"),
        ({"x": {"a": nan}, "importance": 0}, ValueError, "must be finite"),
        ({"importance": -1}, ValueError, "importance must be 0 or more"),
        ({"importance": "2"}, TypeError, "importance='2'"),
    ],
)
@pytest.mark.parametrize("kind", GOOD)
def test_a_bad_example_is_named(saved, kind, change, error, message):
    learner = trained(kind)
    before = saved(learner)
    with pytest.raises(error, match=message):
        learner.learn(**GOOD[kind] | change)
    assert saved(learner) == before


def test_a_discount_above_one_is_refused():
    with pytest.raises(ValueError, match="discount must be from 0 to 1"):
        TDPredictor().learn([0], 1, 1.5, [0])


def test_predicting_refuses_nan():
    with pytest.raises(ValueError, match=r"x\[1\] must be finite"):
        Regressor().predict(np.array([0, nan]))


def test_a_sequence_keeps_its_length():
    learner = TDPredictor()
    with pytest.raises(ValueError, match="x_next has 3 values, but the learner has 2"):
        learner.learn([1, 2], 0, 1, [1, 2, 3])
    learner.learn([1, 2, 3], 0, 1, [1, 2, 3])
    with pytest.raises(ValueError, match="x has 2 values, but the learner has 3"):
        learner.predict([1, 2])


def test_bounds_for_each_unit_need_that_many_units_in_order():
    tiling = Tiling([0, 0], [1, 2], 4)
    with pytest.raises(TypeError, match="Pass a sequence"):
        Regressor(tiling).learn({"a": 0, "b": 1}, 0)
    with pytest.raises(ValueError, match="3 values, but the learner has 2"):
        Regressor(tiling).learn([0, 1, 2], 0)
    with pytest.raises(ValueError, match="bounds for 2 units"):
        Regressor(tiling, projections=3)


@pytest.mark.parametrize(
    ("settings", "first", "second", "message"),
    [
        ({"rule": step_rules.plain, "alpha": 1e200, "standardize": False}, (0, 1), (0, 1), "lower alpha"),
        ({}, (-1.5e308, 0), (1.5e308, 0), "x is too far"),
        ({"alpha": 0}, (0, -1.5e308), (0, 1.5e308), "too far from the earlier targets"),
        ({"projections": 50, "standardize": False}, (0, 0), (1.5e308, 0), "too large to project"),
    ],
)
def test_overflow_is_refused(saved, settings, first, second, message):
    learner = Regressor(**settings)
    learner.learn({"a": first[0]}, first[1])
    before = saved(learner)
    with pytest.raises(OverflowError, match=message):
        learner.learn({"a": second[0], "new": 1}, second[1])
    assert saved(learner) == before


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("tiling", (-1, 1, 20), TypeError),
        ("tiling", (), TypeError),
        ("alpha", -1, ValueError),
        ("alpha", nan, ValueError),
        ("rule", "plain", TypeError),
        ("projections", 2.5, TypeError),
        ("projections", True, TypeError),
        ("projections", -1, ValueError),
        ("projections", 10**9, ValueError),
        ("standardize", "no", TypeError),
        ("seed", None, TypeError),
    ],
)
def test_a_bad_setting_is_named(name, value, error):
    with pytest.raises(error, match=f"but got {name}="):
        Regressor(**{name: value})
