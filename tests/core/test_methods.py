"""Each method, forced in turn, has the bits of the exact reference."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fta
from fta._arrays import NUMPY
from fta._tiles import MovedTiling, activation, linear, tiling
from fta._tiles.choice import Method, choose, choose_product
from fta._tiles.tables import Limits
from fta_conformance._reference.activation import setting
from fta_conformance._reference.floats import FLOAT32, FLOAT64
from fta_conformance._trials.probes import probe_at, special_probe
from fta_conformance._trials.trial import same_bits

SETTINGS = [
    setting("-20", "20", 20, "2", "paper"),
    setting("-10", "10", 20, "1", "paper"),  # A ramp goes through the origin, where subnormal inputs would show.
    setting("-40", "40", 20, "4", "continuous"),  # Inputs up to 8 times the least normal number count as 0.
    setting("-0.3", "0.7", 20, "0", "paper"),
    setting("0", "1", 20, "30", "continuous"),  # Every tile is active, and a bucket holds many thresholds.
]


@pytest.fixture(params=[Method.DEFINITION, Method.ROWS, Method.WINDOWS, Method.KERNEL, "untabulated windows"], ids=str)
def method(request, xp, monkeypatch):
    chosen = request.param
    if chosen is Method.KERNEL:
        pytest.importorskip("numba")
        if xp.name not in ("numpy", "torch"):
            pytest.skip("The kernel is for NumPy and PyTorch.")
    if chosen == "untabulated windows":
        monkeypatch.setattr(tiling, "TABLE_LIMITS", Limits(0, 0))
        chosen = Method.WINDOWS
    monkeypatch.setattr(activation, "choose", lambda *arguments: chosen)
    return chosen


def run(xp, function, z, dtype):
    """The outputs, and their slopes where the backend has autodiff."""
    with xp.mode.scope(dtype):
        if xp.name == "jax":
            import jax

            function = jax.jit(function)
        out = function(xp(z, dtype))
        if not hasattr(xp.mode, "pull"):
            return xp.numpy(out), None
        cotangent = np.zeros(out.shape)
        cotangent[..., 9] = 1
        _, [(gradient,)] = xp.mode.pull(lambda z: (function(z),), [xp(z, dtype)], [[xp(cotangent, dtype)]])
        return xp.numpy(out), xp.numpy(gradient)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=lambda dtype: dtype.name)
def test_shared_settings(xp, method, dtype):
    # JAX and TensorFlow are slow to start on each tiling, and the suite runs their own choice on all of them.
    for each in SETTINGS if xp.name in ("numpy", "strict", "torch") else SETTINGS[1 + (dtype is FLOAT32) :][:1]:
        case, made = special_probe(each, dtype), fta.Tiling(*each.arguments, ramp=each.ramp)
        out, gradient = run(xp, lambda z, made=made: fta.activate(z, made, flatten=False), case.z, dtype)
        assert same_bits(case.values, out).all(), each
        if gradient is not None:
            assert_array_equal(gradient, case.slopes[..., 9])
        if xp.name in ("numpy", "strict"):
            assert_array_equal(xp.numpy(fta.derivative(xp(case.z, dtype), made, flatten=False)), case.slopes)


ALIGNED = [
    *SETTINGS[:3],
    setting(-3, 3, 12, 0.5, "continuous"),
    setting(2**-19, 12 * 2**-20, 10, 2**-20, "paper"),
    setting(-(2**-17), 2**-17, 16, 2**-20, "continuous"),
    setting(-(2**43), 2**43, 16, 2**40, "paper"),  # In float32, an edge less 1 rounds to the edge.
    setting(-(2**43), 2**43, 16, 2**40, "continuous"),
    setting(2**20 - 21, 2**20 - 11, 10, 1, "continuous"),
]


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=lambda dtype: dtype.name)
def test_aligned_settings(xp, dtype, monkeypatch):
    monkeypatch.setattr(activation, "choose", lambda *arguments: Method.ARITHMETIC)
    for each in ALIGNED[2:3] if xp.name == "jax" else ALIGNED:
        case, made = special_probe(each, dtype), fta.Tiling(*each.arguments, ramp=each.ramp)
        out, gradient = run(xp, lambda z, made=made: fta.activate(z, made, flatten=False), case.z, dtype)
        assert same_bits(case.values, out).all(), each
        if gradient is not None:
            assert_array_equal(gradient, case.slopes[..., 9])


def test_arithmetic_is_kept_from_tilings_where_it_would_be_wrong():
    thresholds = np.nextafter(fta.Tiling(0, 4, 4)._single.breakpoints.host[:4], np.float32(9))
    unaligned = [
        fta.Tiling(0, 12, 4),
        fta.Tiling(0.5, 4.5, 4),
        fta.Tiling(0, 4, 4, 0.5),
        fta.Tiling(2**23, 2**23 + 4, 4),
        fta.Tiling([0, 4], [4, 8], 4),
        MovedTiling(0, 4, 4, thresholds=thresholds),
    ]
    assert [each for each in unaligned if each._single.aligned or each._double.aligned] == []


def test_per_unit_settings(xp, method):
    units = [each for each in SETTINGS if each.ramp == "paper"]
    z = np.concatenate([special_probe(each, FLOAT32).z.reshape(-1, 1) for each in units])
    cases = [probe_at(z, each, FLOAT32) for each in units]
    low, high, _, eta = zip(*[each.arguments for each in units], strict=True)
    made = fta.Tiling(low, high, 20, eta)
    out, gradient = run(xp, lambda z: fta.activate(z, made, flatten=False), np.tile(z, len(units)), FLOAT32)
    assert same_bits(np.concatenate([case.values for case in cases], axis=1), out).all()
    if gradient is not None:
        assert_array_equal(gradient, np.concatenate([case.slopes[..., 9] for case in cases], axis=1))


@pytest.mark.parametrize("chosen", [Method.DEFINITION, Method.WINDOWS, Method.KERNEL], ids=str)
def test_products(xp, chosen, monkeypatch):
    if chosen is Method.KERNEL and (xp.name not in ("numpy", "torch") or not pytest.importorskip("numba")):
        pytest.skip("The kernel is for NumPy and PyTorch.")
    monkeypatch.setattr(linear, "choose_product", lambda *arguments: chosen)
    random = np.random.default_rng(0)
    z, weight = (random.integers(-96, 96, (2, 5, 3)) / 4).astype(np.float32), random.integers(-9, 9, (60, 2))
    case, cotangent = probe_at(z.reshape(10, 3), SETTINGS[0], FLOAT32), random.integers(-9, 9, (10, 2))
    features = case.values.reshape(10, 60)  # Every sum here is exact.

    def function(z, weight):
        return (fta.linear(z, fta.Tiling(-20, 20, 20), weight),)

    assert_array_equal(xp.numpy(function(xp(z), xp(weight))[0]), (features @ weight).reshape(2, 5, 2))
    if hasattr(xp.mode, "pull"):
        _, [(of_z, of_weight)] = xp.mode.pull(function, [xp(z), xp(weight)], [[xp(cotangent.reshape(2, 5, 2))]])
        assert_array_equal(
            xp.numpy(of_z).reshape(10, 3), (case.slopes * (cotangent @ weight.T).reshape(10, 3, 20)).sum(-1)
        )
        assert_array_equal(xp.numpy(of_weight), features.T @ cotangent)


def test_the_kernel_is_chosen_unless_it_is_turned_off(monkeypatch):
    pytest.importorskip("numba")
    z, tables = np.zeros((8192, 3), np.float32), [fta.Tiling(-1, 1, 20)._single]
    for value, expected in {"1": True, "0": False}.items():
        monkeypatch.setenv("FTA_KERNELS", value)
        assert (choose(NUMPY, z, tables[0]) is Method.KERNEL) == expected
        assert (choose_product(NUMPY, z, tables, np.zeros((60, 4), np.float32)) is Method.KERNEL) == expected


def test_everything_runs_without_numba(python):
    source = """
        import sys
        sys.modules["numba"] = None
        import fta
        from fta_conformance import cases
        print(fta.activate([0.375], fta.Tiling(0, 1, 4)), {case.mode for case in cases(backends="numpy")})
    """
    assert python(source).strip() == "[0.875 1.    0.875 0.   ] {'eager'}"
