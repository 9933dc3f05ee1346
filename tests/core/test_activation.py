from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fta
from fta_conformance._reference.activation import Setting
from fta_conformance._reference.floats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from fta_conformance._trials.probes import special_probe
from fta_conformance._trials.trial import same_bits

USUAL = fta.Tiling(-20, 20, 20, 2)
QUARTERS = fta.Tiling(0, 1, 4)


def test_the_papers_ramp_goes_negative(xp):
    out = xp.numpy(fta.activate(xp([0.5, 0.0]), USUAL, flatten=False))
    assert_array_equal(out[:, 7:13], [[0, 0, 0.5, 1, -0.5, 0], [0, -1, 1, 1, -1, 0]])


def test_the_continuous_ramp_falls_to_zero_at_eta(xp):
    out = xp.numpy(fta.activate(xp([0.5, 0.0]), fta.Tiling(-20, 20, 20, ramp="continuous"), flatten=False))
    assert_array_equal(out[:, 7:13], [[0, 0, 0.75, 1, 0.25, 0], [0, 0, 1, 1, 0, 0]])


def test_an_edge_that_is_zero_in_decimal_belongs_to_both_tiles(xp):
    assert np.flatnonzero(xp.numpy(fta.activate(xp([0.0]), fta.Tiling(-0.3, 0.7, 10, 0)))).tolist() == [2, 3]


def test_the_gradient_at_a_tie(autodiff):
    _, [(gradient,)] = autodiff.mode.pull(
        lambda z: (fta.activate(z, USUAL),), [autodiff([0.0])], [[autodiff(np.arange(20) ** 2)]]
    )
    assert autodiff.numpy(gradient).tolist() == [11**2 - 8**2]


@given(
    low=st.fractions(-30, 30, max_denominator=1000).map(lambda x: round(x, 2)),
    span=st.integers(1, 5000).map(lambda n: Fraction(n, 100)),
    tiles=st.integers(1, 60),
    eta=st.integers(0, 300).map(lambda n: Fraction(n, 100)),
    ramp=st.sampled_from(["paper", "continuous"]),
    dtype=st.sampled_from([FLOAT32, FLOAT64]),
    finite=st.booleans(),
)
def test_any_tiling_has_the_references_bits(low, span, tiles, eta, ramp, dtype, finite):
    setting = Setting(low, low + span, tiles, eta * min(1, 2 * span / tiles) if eta > span else eta, ramp)
    setting = Setting(low, low + span, tiles, round(setting.eta, 4), ramp)
    case, tiling = special_probe(setting, dtype), fta.Tiling(*setting.arguments, ramp=ramp)
    case = case.part(slice(6 * finite, None))
    assert same_bits(case.values, fta.activate(case.z, tiling, flatten=False)).all()
    assert same_bits(case.values.reshape(len(case.z), -1), fta.activate(case.z, tiling)).all()
    assert_array_equal(fta.derivative(case.z, tiling, flatten=False), case.slopes)
    assert np.count_nonzero(np.abs(case.values) > 0, axis=-1).max() <= tiling.max_active


@given(st.lists(st.floats(width=32), min_size=1, max_size=20))
def test_any_input_gives_ones_and_ramps_alone(values):
    z = np.float32(values)
    out = fta.activate(z, fta.Tiling(-0.7, 1.3, 20, 0.3, ramp="continuous"), flatten=False)
    assert_array_equal(np.isnan(out).all(axis=-1), np.isnan(z))
    assert not np.any((out < 0) | (out > 1))


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=lambda dtype: dtype.name)
def test_half_precision_is_the_float32_result_rounded(autodiff, dtype):
    tiling, z = fta.Tiling(-20, 20, 400), autodiff(np.linspace(-20, 20, 999), dtype)
    out = fta.activate(z, tiling)
    assert autodiff.dtype(out) == dtype.name
    wide = fta.activate(autodiff.numpy(z), tiling)
    assert_array_equal(autodiff.numpy(out), autodiff.numpy(autodiff(wide, dtype)))


def test_integers_become_the_default_float(xp):
    out = fta.activate(xp.integers([1]), QUARTERS)
    assert xp.dtype(out) == ("float64" if xp.name in ("numpy", "strict") else "float32")
    assert_array_equal(xp.numpy(out), [0, 0, 0.75, 1])


@pytest.mark.parametrize("z", [0.375, [0.375], (0.375,), np.float64(0.375), np.array([0.375], ">f8")])
def test_numbers_and_lists_count_as_numpy(z):
    out = fta.activate(z, QUARTERS)
    assert type(out) is np.ndarray
    assert out.tolist() == [0.875, 1, 0.875, 0]


@pytest.mark.parametrize("rows", [3, 4000])
@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_transposed_sliced_and_read_only_arrays(framework, rows):
    z = np.random.default_rng(0).uniform(-25, 25, (12, rows)).astype(np.float32)
    for view in (lambda x: x.T, lambda x: x[::2, 1:], lambda x: x.T[:, ::3]):
        base = pytest.importorskip("torch").tensor(z) if framework == "torch" else z.copy()
        if framework == "numpy":
            base.flags.writeable = False
        assert_array_equal(fta.activate(view(base), USUAL), fta.activate(view(z).copy(), USUAL))
        assert_array_equal(base, z)


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_the_tile_axis_follows_the_unit_axis(xp, axis):
    z = np.random.default_rng(0).integers(4, size=(2, 3, 5))
    expected = np.moveaxis(np.eye(4)[z], -1, axis % 3 + 1)
    binning, centres = fta.Tiling(0, 4, 4, 0), xp(z + 0.5)
    assert_array_equal(xp.numpy(fta.activate(centres, binning, axis=axis, flatten=False)), expected)
    shape = [size * 4 if i == axis % 3 else size for i, size in enumerate(z.shape)]
    assert_array_equal(xp.numpy(fta.activate(centres, binning, axis=axis)), expected.reshape(shape))


def test_an_empty_batch_works_everywhere(xp):
    z = xp(np.zeros((0, 3)))
    assert tuple(fta.derivative(z, USUAL).shape) == tuple(fta.rbf(z, USUAL, 1.0).shape) == (0, 60)
    assert tuple(fta.active_tiles(z, USUAL).indices.shape) == (0, 12)
    assert tuple(fta.linear(z, fta.Tiling(0, 1, 500), xp(np.ones((1500, 2)))).shape) == (0, 2)
    assert tuple(fta.out_of_bounds_penalty(z, USUAL).shape) == (0,)


def test_bad_calls_are_explained(xp):
    z = xp(np.zeros((32, 60)))
    with pytest.raises(ValueError, match=r"64 units, but z has shape \(32, 60\)"):
        fta.activate(z, fta.Tiling([0] * 64, 1, 4))
    with pytest.raises(ValueError, match=r"axis=2 is out of range for z of shape \(32, 60\)"):
        fta.activate(z, USUAL, axis=2)
    with pytest.raises(TypeError, match=r"tiling=\(0, 1, 4\)"):
        fta.activate(z, (0, 1, 4))


@pytest.mark.parametrize(("z", "message"), [(np.array([1j]), "complex128"), ("0.5", "got str"), (None, "dtype object")])
def test_what_is_no_real_number_is_refused(z, message):
    with pytest.raises(TypeError, match=message):
        fta.activate(z, USUAL)
