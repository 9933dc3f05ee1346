import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta

USUAL = fta.Tiling(-20, 20, 20, 2)


def test_the_penalty_pulls_towards_a_range_that_excludes_zero(autodiff):
    tiling = fta.Tiling(2, 4, 4)
    (penalty,), [(gradient,)] = autodiff.mode.pull(
        lambda z: (fta.out_of_bounds_penalty(z, tiling),), [autodiff([[1, 2, 4, 5]])], [[autodiff([1])]]
    )
    assert autodiff.numpy(penalty).tolist() == [5 - 1]
    assert autodiff.numpy(gradient).tolist() == [[-1, 0, 0, 1]]


def test_several_tilings_are_laid_out_by_unit_then_tiling(xp):
    tilings = fta.Tiling(0, 2, 2, 0), fta.Tiling(0, 3, 3, 0)
    assert xp.numpy(fta.activate(xp([0.5, 2.5]), tilings)).tolist() == [1, 0, 1, 0, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("shape", [(4,), (300, 16), (2, 150, 16)])
@pytest.mark.parametrize("tiles", [8, 600])
def test_linear_is_the_dense_product(xp, shape, tiles):
    random = np.random.default_rng(0)
    tilings = fta.Tiling(-2, 2, tiles), fta.Tiling(-1, 1, 4, ramp="continuous")
    z = random.standard_normal(shape).astype(np.float32)
    weight, bias = random.standard_normal((shape[-1] * (tiles + 4), 2)), random.standard_normal(2)
    out = xp.numpy(fta.linear(xp(z), tilings, xp(weight), xp(bias)))
    assert_allclose(out, fta.activate(z, tilings) @ weight + bias, atol=2e-5)


def test_nan_reaches_its_own_row_of_linear_alone(xp):
    z = np.zeros((300, 16))
    z[1, 2], z[2, 3] = np.nan, np.inf
    out = xp.numpy(fta.linear(xp(z), fta.Tiling(-2, 2, 600), xp(np.ones((9600, 2)))))
    assert np.flatnonzero(~np.isfinite(out).all(axis=1)).tolist() == [1]


def test_linear_names_shapes_that_do_not_fit(xp):
    z = xp(np.zeros((2, 3)))
    with pytest.raises(ValueError, match=r"weight has shape \(2, 60\), but z has shape \(2, 3\)"):
        fta.linear(z, USUAL, xp(np.zeros((2, 60))))
    with pytest.raises(ValueError, match=r"bias has shape \(3,\), but weight has shape \(60, 2\)"):
        fta.linear(z, USUAL, xp(np.zeros((60, 2))), xp(np.zeros(3)))


def test_two_frameworks_in_one_call_are_both_named(autodiff):
    framework = {"torch": "PyTorch", "jax": "JAX", "tensorflow": "TensorFlow"}[autodiff.name]
    with pytest.raises(TypeError, match=f"z comes from {framework}, but weight comes from NumPy"):
        fta.linear(autodiff([0.0]), USUAL, np.zeros((20, 1)))
    with pytest.raises(TypeError, match=f"w comes from NumPy, but x comes from {framework}"):
        fta.sgd_update(np.zeros(1), autodiff([0.0]), 1.0, alpha=0.1)


def test_active_tiles_do_not_grow_with_the_tiles(xp):
    indices, values = fta.active_tiles(xp([[0.25, 7.0]]), fta.Tiling(-5000, 5000, 10_000, 0.5))
    found = {int(i): float(v) for i, v in zip(xp.numpy(indices)[0], xp.numpy(values)[0], strict=True) if v}
    assert found == {4999: 0.75, 5000: 1, 15_006: 1, 15_007: 1}
    assert tuple(indices.shape) == (1, 6)


def test_a_diagnosis_of_bounds_that_are_too_narrow(xp):
    z = np.linspace(-10, 10, 2001)[:, None]
    found = fta.diagnose(xp(z), fta.Tiling(-1, 1, 4, 0.5))
    assert (found.out_of_range, found.tiles_used) == (1800 / 2001, 1)
    assert found.no_gradient == 1700 / 2001
    assert_allclose(found.suggested_bounds, (-9.9, 9.9), rtol=1e-6)


def test_suggested_bounds_make_a_tiling_even_for_constant_inputs():
    found = fta.diagnose(np.full((5, 2), 3.0), USUAL)
    assert fta.diagnose(np.full((5, 2), 3.0), fta.Tiling(*found.suggested_bounds, 20)).out_of_range == 0


def test_the_plot_shows_every_input_and_is_labelled():
    ax = fta.diagnose(np.append(np.linspace(0, 1, 99), 1e9), USUAL).plot()
    assert sum(bar.get_height() for bar in ax.containers[0]) == pytest.approx(1)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("pre-activation z", "share of inputs")


def test_plotting_without_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "fta._tiles.plot", raising=False)
    with pytest.raises(ImportError, match="matplotlib, from the extra 'plot'"):
        fta.diagnose([0.0], USUAL).plot()


def test_rbf_of_infinity_is_zero(xp):
    assert_array_equal(xp.numpy(fta.rbf(xp([np.inf, -np.inf, np.nan]), fta.Tiling(0, 1, 1), 2.0)), [0, 0, np.nan])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fta.rbf([0.0], USUAL, 0), "sigma=0"),
        (lambda: fta.overlap_sparsity([1.0], [1.0, 0.0]), r"\(1,\), but b has shape \(2,\)"),
        (lambda: fta.instance_sparsity(1.0), r"shape \(\)"),
        (lambda: fta.gradient_interference([[1.0, 2.0]]), r"2 or more samples, but got \(1, 2\)"),
        (lambda: fta.diagnose([np.nan], USUAL), "no finite value"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
