"""A diagnosis's verdict, and what it makes of every batch that `watch` can hand it."""

import json
import math
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import fta
from fta import Tiling

Z = np.random.default_rng(0).normal(size=(256, 16))
USUAL = Tiling(-3, 3, 12)
MISFITS = [
    (Z, Tiling(-20, 20, 20), "too wide"),
    (Z / 100, USUAL, "too wide"),
    (Z + 50, Tiling(-1000, 1000, 20), "too wide"),
    (Z * 30, USUAL, "too narrow"),
    (Z, Tiling(-0.1, 0.1, 20), "too narrow"),
    (Z + 5, USUAL, "off centre"),
    (Z - 500, USUAL, "off centre"),
    (Z, Tiling(1, 7, 12), "off centre"),
]


def watched(z, tiling, **options):
    with warnings.catch_warnings(action="error"), fta.watch() as calls:
        fta.activate(z, tiling, **options)
    (call,) = calls
    return call


@pytest.mark.parametrize(("z", "tiling", "verdict"), MISFITS)
def test_a_misfit_is_named_and_the_suggested_bounds_cure_it(z, tiling, verdict):
    found = fta.diagnose(z, tiling)
    assert found.verdict == verdict
    assert found.advice.split(". ")[1].split()[0] == {"too wide": "Narrow", "too narrow": "Widen"}.get(verdict, "Move")
    assert str(found).replace("\n", " ").endswith(f"Verdict: {verdict}. {found.advice}")
    assert fta.diagnose(z, Tiling(*found.suggested_bounds, tiling.tiles)).verdict == "fine"


@pytest.mark.parametrize("tiles", [1, 2, 3, 12, 1000])
def test_bounds_that_fit_are_fine_with_any_number_of_tiles(tiles):
    assert fta.diagnose(Z, Tiling(-3, 3, tiles)).verdict == "fine"


def test_the_metrics_of_evenly_spread_inputs():
    metrics = fta.diagnose(np.linspace(-1, 3, 4001)[:, None], Tiling(0, 10, 20, eta=0)).metrics
    expected = {"out_of_range": 0.25, "below_range": 0.25, "above_range": 0, "tiles_spanned": 5.8, "tiles_used": 0.35}
    expected |= {"no_gradient": 1, "suggested_low": -0.98, "suggested_high": 2.98}
    assert metrics == pytest.approx(expected, abs=1e-3)
    assert {type(value) for value in metrics.values()} == {float}
    assert json.loads(json.dumps(metrics)) == metrics


def test_each_unit_is_judged_by_its_own_bounds():
    scale = np.geomspace(1e-3, 1e3, 16)
    z, own = (Z + 10) * scale, Tiling(7 * scale, 13 * scale, 12)
    assert watched(z.T, own, axis=0).verdict == "fine"
    assert watched(z, own).metrics["tiles_spanned"] == pytest.approx(watched(Z, USUAL).metrics["tiles_spanned"])
    wide = watched(z, Tiling(-100 * scale, 100 * scale, 12))
    assert wide.verdict == "too wide"
    assert "each unit's bounds" in wide.advice


@pytest.mark.parametrize(
    ("tilings", "verdict"),
    [
        ((Tiling(-100, 100, 20), USUAL), "fine"),
        ((Tiling(-0.1, 0.1, 20), USUAL), "fine"),
        ((Tiling(-3, 0, 6), Tiling(0, 3, 6)), "fine"),
        ((Tiling(-100, 100, 20), Tiling(50, 51, 100)), "too wide"),
        ((Tiling(-0.1, 0.1, 20), Tiling(-0.2, 0.2, 5)), "too narrow"),
        ((Tiling(-9, -5, 8), Tiling(5, 9, 8)), "off centre"),
    ],
)
def test_several_tilings_are_judged_together(tilings, verdict):
    found = watched(Z, tilings)
    assert found.verdict == verdict
    assert found.tiles_used == pytest.approx(fta.activate(Z, tilings).any(axis=0).mean())
    assert found.out_of_range == np.mean(np.all([(each.low > Z) | (each.high < Z) for each in tilings], axis=0))
    assert found == fta.diagnose(Z, tilings)


@pytest.mark.parametrize(
    "z", [Z[:1], Z[0], Z.reshape(1, -1) / 100, Z[:20, :1], np.tile(Z[0], (64, 1)), np.zeros((64, 16)), 100.0]
)
def test_too_few_samples_give_no_verdict(z):
    found = watched(z, USUAL)
    assert found.verdict == "unknown"
    assert "at least 8 different samples" in found.advice


def test_one_long_row_can_show_that_inputs_leave_the_range():
    assert watched(100 * Z.ravel()[:64], USUAL).verdict == "too narrow"


@pytest.mark.parametrize("shape", [(0, 16), (4, 0), (2, 0, 16)])
def test_an_empty_batch(shape):
    found = watched(np.zeros(shape), USUAL)
    assert str(found).startswith("Verdict: unknown. There is too little")
    assert all(math.isnan(value) for value in found.metrics.values())
    with pytest.raises(ValueError, match="nothing to plot"):
        found.plot()


@pytest.mark.parametrize("count", [1, Z.size])
def test_nan_is_never_fine(count):
    z = Z.copy()
    z.flat[:count] = np.nan
    found = watched(z, Tiling(-5, 5, 20))
    assert (found.verdict, found.out_of_range) == ("unknown", count / Z.size)
    assert "NaN" in found.advice


def test_infinite_inputs_are_out_of_range():
    assert watched(np.inf * Z, USUAL).verdict == "too narrow"


@given(
    st.sampled_from([np.float16, np.float32, np.float64]).flatmap(
        lambda dtype: arrays(dtype, array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=9).map(lambda s: (*s, 2)))
    ),
    st.sampled_from([USUAL, Tiling(0, 1e-20, 3, 0), (USUAL, Tiling([-1, 0], [1, 1e30], 5, ramp="continuous"))]),
)
def test_no_input_raises_or_warns(z, tiling):
    with np.errstate(all="raise"):
        found = watched(z, tiling)
        assert found.verdict in ("fine", "too wide", "too narrow", "off centre", "unknown")
        assert not any(math.isinf(value) for value in found.metrics.values())


@pytest.mark.parametrize(("z", "tiling", "verdict"), [*MISFITS, (Z, Tiling([-3] * 16, [3] * 16, 12), "fine")])
def test_a_diagnosis_as_version_0_1_made_or_stored_it_has_a_verdict(z, tiling, verdict):
    new = fta.diagnose(z, tiling)
    made = fta.Diagnosis(new.out_of_range, new.tiles_used, new.no_gradient, new.suggested_bounds, z.ravel(), tiling)
    del vars(made)["_measured"]
    stored = pickle.loads(pickle.dumps(made))
    assert (stored.verdict, stored.metrics, stored) == (verdict, new.metrics, new)
