import copy
import dataclasses
import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fta
from fta import Tiling


def test_a_width_that_divides_the_range_gives_no_extra_tile():
    assert fta.activate([0.0], Tiling(-1, 1, 49)).shape == (49,)
    assert Tiling.from_width(-1, 1, 2 / 49) == Tiling(-1, 1, 49)


@given(st.integers(-50, 50), st.integers(1, 100), st.integers(1, 500))
def test_any_computed_width_gives_back_its_tiles(tenths, span, tiles):
    low, high = tenths / 10, (tenths + span) / 10
    width = (high - low) / tiles
    assert Tiling.from_width(low, high, width, width) == Tiling(low, high, tiles)


def test_a_width_that_does_not_divide_the_range_grows_it_evenly():
    tiling = Tiling.from_width(0, 10, 4)
    assert (tiling.low, tiling.high, tiling.tiles, tiling.width) == (-1, 11, 3, 4)


def test_eta_typed_as_the_width_is_the_default():
    assert Tiling(-1, 1, 12, 2 / 12) == Tiling(-1, 1, 12)
    assert hash(Tiling(-1, 1, 12, 2 / 12)) == hash(Tiling(-1, 1, 12))
    assert Tiling(-1, 1, 12, np.float32(2 / 12)) == Tiling(-1, 1, 12)


@pytest.mark.parametrize("half_widths", range(9))
def test_max_active_is_the_tight_bound(half_widths):
    assert Tiling(-20, 20, 20, half_widths).max_active == half_widths + 2


@given(st.integers(2, 200), st.integers(2, 200), st.sampled_from([(-1, 1), (0, 5), (-0.3, 0.7), (100, 103)]))
def test_a_wanted_sparsity_holds_on_edges_and_centres(tiles, active, bounds):
    active = min(active, tiles)
    tiling = Tiling.from_sparsity(*bounds, tiles, active / tiles)
    for dtype in (np.float32, np.float64):
        z = np.linspace(*bounds, 2 * tiles + 1).astype(dtype)
        z = np.concatenate([z, np.nextafter(z, dtype(np.inf)), np.nextafter(z, dtype(-np.inf))])
        assert np.count_nonzero(fta.activate(z, tiling, flatten=False), axis=-1).max() <= active


def test_the_papers_own_example_of_corollary_1_is_one_tile_over():
    assert np.count_nonzero(fta.activate([2.525], Tiling(0, 5, 100, 0.225))) == 11
    assert Tiling.from_sparsity(0, 5, 100, 0.1).eta == 0.2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((1, 1, 4), ValueError, "low=1.0 and high=1.0"),
        ((2, 1, 4), ValueError, "low=2.0 and high=1.0"),
        ((0, 1, 0), ValueError, "tiles=0"),
        ((0, 1, 2.5), TypeError, "tiles=2.5"),
        ((0, 1, True), TypeError, "tiles=True"),
        ((0, 1, 4, -0.1), ValueError, "eta=-0.1"),
        ((math.nan, 1, 4), ValueError, "low=nan"),
        ((0, math.inf, 4), ValueError, "high=inf"),
        (("0", 1, 4), TypeError, "low='0'"),
        ((None, 1, 4), TypeError, "low=None"),
        (([], 1, 4), ValueError, r"low=\[\]"),
        (([0, 0], [1, 1, 1], 4), ValueError, "low has 2 and high has 3"),
        (([0, 2], 1, 4), ValueError, r"low\[1\]=2.0"),
        (([[0, 0]], 1, 4), TypeError, r"low\[0\]=\[0, 0\]"),
        ((0, 1, 10**9), ValueError, "limit of 100,000, but got tiles=1000000000"),
        (([0] * 11, 1, 100_000), ValueError, "limit of 1,000,000"),
        # Reading any of these items would raise a TypeError, so the count comes first.
        (([None] * 999_999, 1, 20), ValueError, "999999 units with tiles=20 are past the limit"),
        (([None] * 999_999, [None] * 3, 1), ValueError, "low has 999999 and high has 3"),
        ((0, 1, 1, itertools.repeat(None)), ValueError, "limit of 1,000,000"),
        ((1e6, 1e6 + 1, 1000), ValueError, "float32 cannot tell their edges apart. The limit"),
        ((-1e38, 1e38, 4), ValueError, "limit for float32"),
        ((0, 1e-40, 4), ValueError, "limit for float32"),
    ],
)
def test_bad_settings_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        Tiling(*arguments)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tiling(0, 1, 4, ramp="linear"), "ramp='linear'"),
        (lambda: Tiling.from_width(0, 1, 0), "width=0.0"),
        (lambda: Tiling.from_width(0, 1, 1e-9), "limit of 100,000"),
        (lambda: Tiling.from_sparsity(0, 1, 20, 0.05), "sparsity=0.05"),
        (lambda: Tiling.from_sparsity(0, 1, 20, 10), "sparsity=10"),
        (lambda: Tiling([0, 0], 1, 4).out_features(3), "2 units.*in_features=3"),
    ],
)
def test_other_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_most_tiles_work():
    out = fta.activate(np.float32([0.25]), Tiling(-50_000, 50_000, 100_000, 0.5))
    assert np.flatnonzero(out).tolist() == [49_999, 50_000]


@pytest.mark.parametrize("tiling", [Tiling(-1, 1, 49, ramp="continuous"), Tiling([0, -3], [1, Fraction(1, 3)], 7)])
def test_copies_are_equal_and_work(tiling):
    z = np.linspace(-1, 1, 200).reshape(-1, 2)
    for other in (pickle.loads(pickle.dumps(tiling)), copy.copy(tiling), copy.deepcopy(tiling), eval(repr(tiling))):
        assert other == tiling
        np.testing.assert_array_equal(fta.activate(z, other), fta.activate(z, tiling))


def test_a_tiling_is_frozen_and_can_be_replaced():
    tiling = Tiling(0, 1, 4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        tiling.eta = 1
    assert dataclasses.replace(tiling, eta=1) == Tiling(0, 1, 4, 1)
