"""The activation on sharded arrays, unknown sizes, data frames and further Array API libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta

USUAL, PER_UNIT = fta.Tiling(-20, 20, 20), fta.Tiling([-9, -8, -7, -6], 9, 5)
Z = np.random.default_rng(0).uniform(-24, 24, (6, 4)).astype(np.float32)
WEIGHT = np.random.default_rng(1).normal(size=(80, 2)).astype(np.float32)


def everything(z, weight):
    fine = fta.linear(z, fta.Tiling(-20, 20, 40), weight.reshape(160, 1))
    toolkit = fta.rbf(z, PER_UNIT, 9.0), fta.out_of_bounds_penalty(z, PER_UNIT), fta.derivative(z, USUAL)
    dense = fta.activate(z, USUAL), fta.activate(z, (USUAL, PER_UNIT)), fta.linear(z, USUAL, weight, [1.0, 2.0])
    return *dense, fine, *fta.active_tiles(z, (USUAL, PER_UNIT)), *toolkit


def test_a_jax_mesh_with_explicit_axes(python):
    source = """
        import jax, numpy as np, fta
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        from tests.core.test_other_arrays import USUAL, WEIGHT, Z, everything

        mesh = jax.make_mesh((2,), ("d",), axis_types=(AxisType.Explicit,))
        z, weight = jax.device_put(Z, NamedSharding(mesh, P("d"))), jax.device_put(WEIGHT, NamedSharding(mesh, P()))
        for actual, expected in zip(jax.jit(everything)(z, weight), everything(Z, WEIGHT), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)
            assert actual.sharding.spec[0] == "d"
        for spec in (P("d"), P(None, "d")):
            z = jax.device_put(Z, NamedSharding(mesh, spec))
            np.testing.assert_array_equal(fta.activate(z, USUAL), fta.activate(Z, USUAL))
            np.testing.assert_array_equal(fta.active_tiles(z, USUAL), fta.active_tiles(Z, USUAL))
        with jax.set_mesh(mesh):
            gradient = jax.jit(jax.grad(lambda z: fta.activate(z, USUAL).sum()))(z)
        np.testing.assert_array_equal(gradient, fta.derivative(Z, USUAL, flatten=False).sum(-1))
        print(gradient.sharding.spec[1])
    """
    assert python(source, XLA_FLAGS="--xla_force_host_platform_device_count=2", FTA_KERNELS="0").strip() == "d"


def test_jax_with_every_strict_setting():
    import jax

    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        found = jax.jit(everything)(Z, WEIGHT)
        with jax.debug_infs(True), jax.debug_nans(True):
            assert_array_equal(fta.activate(jax.numpy.asarray(Z), USUAL), fta.activate(Z, USUAL))
    for actual, expected in zip(found, everything(Z, WEIGHT), strict=True):
        assert_allclose(actual, expected, atol=1e-5)


def test_a_flax_parameter_is_a_jax_array():
    import jax.numpy as jnp
    from flax import nnx

    out = fta.linear(jnp.asarray(Z), USUAL, nnx.Param(jnp.asarray(WEIGHT)), nnx.Param(jnp.ones(2)))
    assert_allclose(out, fta.activate(Z, USUAL) @ WEIGHT + 1, atol=1e-5)


def test_jax_refuses_more_outputs_than_its_indices_can_count():
    import jax

    many = fta.Tiling(0, 1, 2**12, 0)
    assert jax.eval_shape(lambda z: fta.active_tiles(z, many), jax.ShapeDtypeStruct((2**19,), "float32"))
    with pytest.raises(ValueError, match="more outputs than JAX's int32 indices can count"):
        jax.eval_shape(lambda z: fta.active_tiles(z, many), jax.ShapeDtypeStruct((2**19 + 1,), "float32"))


def test_a_graph_does_not_grow_with_the_thresholds_in_a_bucket():
    import jax

    wide = fta.Tiling(0, 1, 5000, 1e6)
    assert len(jax.make_jaxpr(lambda z: fta.active_tiles(z, wide))(Z).eqns) < 400


@pytest.mark.parametrize("jit_compile", [False, True])
def test_tensorflow_checks_unknown_sizes_when_it_runs(jit_compile):
    import tensorflow as tf

    for function, message in {
        lambda z: fta.linear(z, fta.Tiling(-20, 20, 40), tf.constant(WEIGHT.reshape(160, 1))): "weight has shape",
        lambda z: fta.activate(z, PER_UNIT): "bounds for 4 units",
    }.items():
        traced = tf.function(function, input_signature=[tf.TensorSpec([None, None])], jit_compile=jit_compile)
        assert_allclose(traced(Z), function(tf.constant(Z)), atol=1e-5)
        with pytest.raises(tf.errors.InvalidArgumentError, match="shapes_must_fit" if jit_compile else message):
            traced(Z[:, :1])


def test_every_device_of_array_api_strict():
    import array_api_strict as strict

    for device in strict.__array_namespace_info__().devices():
        z, weight = strict.asarray(Z, device=device), strict.asarray(WEIGHT, device=device)
        for function in (
            lambda z, weight: fta.linear(z, USUAL, weight),
            lambda z, weight: fta.active_tiles(z, PER_UNIT).indices,
            lambda z, weight: fta.activate(z > 0, USUAL),
        ):
            out = function(z, weight)
            assert out.device == device
            assert_allclose(np.from_dlpack(out.to_device(strict.Device("CPU_DEVICE"))), function(Z, WEIGHT), atol=1e-5)


def test_a_dask_array_stays_lazy():
    dask = pytest.importorskip("dask.array")
    out = fta.activate(dask.from_array(Z, chunks=(2, 4)), USUAL)
    assert isinstance(out, dask.Array)
    assert_array_equal(out.compute(), fta.activate(Z, USUAL))


def test_data_frames_and_series_count_as_numpy():
    import pandas as pd

    frame = pd.DataFrame({"a": [0.5, None], "b": [True, False], "c": [3, 4]}).astype({"a": "Float64"})
    values = np.array([[0.5, 1, 3], [np.nan, 0, 4]])
    assert_array_equal(fta.activate(frame, USUAL), fta.activate(values, USUAL))
    assert_array_equal(fta.activate(frame.iloc[0], USUAL), fta.activate(values[0], USUAL))
    assert_array_equal(fta.linear(frame, USUAL, WEIGHT[:60]), fta.linear(values, USUAL, WEIGHT[:60]))
    assert fta.diagnose(frame, USUAL).out_of_range == 1 / 6


def test_a_masked_array_is_refused():
    with pytest.raises(TypeError, match="masked array"):
        fta.activate(np.ma.array([1.0, 2.0], mask=[False, True]), USUAL)
