"""The functions under each framework's tracers and transforms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
import torch
from numpy.testing import assert_allclose, assert_array_equal

import fta

USUAL, FINE = fta.Tiling(-20, 20, 20, 2), fta.Tiling(-20, 20, 400)
Z = np.random.default_rng(0).uniform(-24, 24, (5, 3)).astype(np.float32)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_tensorflow_batch_of_unknown_size(jit_compile):
    weight = np.random.default_rng(0).standard_normal((1200, 2)).astype(np.float32)

    def everything(z, weight):
        features, active = fta.activate(z, USUAL), fta.active_tiles(z, USUAL)
        learned = fta.sgd_update(features, active, 1.0, alpha=0.1), fta.sgd_update(z, z, z[:, 0], alpha=0.1)
        toolkit = fta.out_of_bounds_penalty(z, USUAL), fta.instance_sparsity(features), fta.gradient_interference(z)[0]
        return features, active.values, fta.linear(z, FINE, weight), *learned, *toolkit

    specs = [tf.TensorSpec([None, 3]), tf.TensorSpec([1200, 2])]
    traced = tf.function(everything, input_signature=specs, jit_compile=jit_compile)
    shapes = [out.shape.as_list() for out in traced.get_concrete_function().structured_outputs]
    assert shapes[:5] == [[None, 60], [None, 12], [None, 2], [None, 60], [None, 3]]
    for actual, expected in zip(traced(Z, weight), everything(Z, weight), strict=True):
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_tensorflow_maps_second_derivatives_and_an_empty_batch(jit_compile):
    @tf.function(input_signature=[tf.TensorSpec([None, 3])], jit_compile=jit_compile)
    def traced(z):
        features = tf.vectorized_map(lambda row: fta.activate(row, USUAL), z)
        (gradient,) = tf.gradients(fta.activate(z, USUAL) ** 2 / 2, z)
        return features, tf.gradients(gradient, z)[0]

    features, curvature = traced(Z)
    assert_array_equal(features, fta.activate(Z, USUAL))
    assert_array_equal(curvature, (fta.derivative(Z, USUAL, flatten=False) ** 2).sum(-1))
    plain = tf.function(lambda z: fta.activate(z, USUAL), traced.input_signature, jit_compile=jit_compile)
    assert plain(Z[:0]).shape == (0, 60)


def test_jax_second_derivatives_and_an_export_for_any_batch_size():
    hessian = jax.jit(jax.hessian(lambda z: (fta.activate(z, USUAL) ** 2).sum() / 2))(Z[0])
    assert_array_equal(hessian, np.diag((fta.derivative(Z[0], USUAL, flatten=False) ** 2).sum(-1)))
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 3"), jnp.float32)
    exported = jax.export.export(jax.jit(lambda z: fta.activate(z, USUAL)))(batch)
    assert_array_equal(exported.call(Z), fta.activate(Z, USUAL))


def test_tensorflow_variables_and_float64_numbers():
    w = fta.sgd_update(tf.Variable([0.0], dtype=tf.float64), [1.0], 0.1, alpha=1e9)
    assert w.numpy().tolist() == [0.1]
    assert fta.activate(tf.Variable([0.375]), fta.Tiling(0, 1, 4)).numpy().tolist() == [0.875, 1, 0.875, 0]


def test_a_tiling_first_used_under_jit_holds_no_tracer():
    tiling = fta.Tiling(-20, 20, 20, 1.5)
    with jax.checking_leaks():
        jitted = jax.jit(fta.activate, static_argnums=1)(Z, tiling)
    gradient = jax.grad(lambda z: fta.activate(z, tiling).sum())(jnp.asarray(Z))
    assert_array_equal(jitted, fta.activate(Z, tiling))
    assert_array_equal(gradient, fta.derivative(Z, tiling, flatten=False).sum(-1))


def test_jax_under_strict_promotion():
    with jax.numpy_dtype_promotion("strict"):
        w = fta.td_update(jnp.zeros(60), fta.active_tiles(jnp.asarray(Z[0]), USUAL), 1, 0.9, jnp.ones(60), alpha=1e9)
    assert float(w @ fta.activate(Z[0], USUAL)) == pytest.approx(1)


def test_a_sparse_index_out_of_range_shows_under_jit():
    w = jax.jit(lambda i: fta.sgd_update(jnp.zeros(2), fta.Sparse(i, jnp.ones(2)), 1.0, alpha=0.1))(jnp.array([0, 2]))
    assert np.isnan(w[0])


@pytest.mark.parametrize(("tiling", "rows"), [(USUAL, 1), (FINE, 300)])
def test_torch_func_transforms(tiling, rows):
    z = torch.tensor(Z).repeat(rows, 1)

    def energy(z):
        return (fta.activate(z, tiling) ** 2).sum() / 2

    values, slopes = (function(z.numpy(), tiling, flatten=False) for function in (fta.activate, fta.derivative))
    batched = torch.func.vmap(lambda z: fta.activate(z, tiling))(torch.stack([z, z]))
    assert_array_equal(batched[1], values.reshape(len(z), -1))
    assert_allclose(torch.func.vmap(torch.func.grad(energy))(z), (values * slopes).sum(-1), atol=1e-6)
    assert_array_equal(torch.func.jvp(torch.func.grad(energy), (z,), (z * 0 + 1,))[1], (slopes**2).sum(-1))
    (gradient,) = torch.autograd.grad(energy(z.requires_grad_()), z, create_graph=True)
    assert_array_equal(torch.autograd.grad(gradient.sum(), z)[0], (slopes**2).sum(-1))


def test_torch_dual_tensors():
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.tensor(Z).repeat(50, 1), torch.ones(250, 3))
        tangent = torch.autograd.forward_ad.unpack_dual(fta.activate(dual, USUAL)).tangent
    assert_array_equal(tangent[:5], fta.derivative(Z, USUAL))


def test_updates_under_torch_vmap():
    w, x = torch.zeros(5, 3), torch.tensor(Z)
    mapped = torch.func.vmap(lambda w, x: fta.sgd_update(w, x, 1.0, alpha=1e6))(w, x)
    assert_allclose(mapped, Z / (Z * Z).sum(1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("shape", [(1, 64, 20), (64, 64, 20), (256, 256, 20), (256, 256, 100)])
def test_eager_torch_keeps_at_most_one_output_for_the_backward_pass(shape):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor) or tensor, lambda tensor: tensor):
        out = fta.activate(torch.ones(shape[:2], requires_grad=True), fta.Tiling(-20, 20, shape[2]))
    assert 0 < sum(tensor.untyped_storage().nbytes() for tensor in saved) <= out.nbytes


def test_a_changing_alpha_does_not_compile_again_and_again():
    graphs = []
    torch.compiler.reset()
    update = torch.compile(
        lambda w, x, alpha: fta.sgd_update(w, x, 1.0, alpha=alpha),
        fullgraph=True,
        backend=lambda graph, inputs: graphs.append(graph) or graph.forward,
    )
    for alpha in np.geomspace(0.01, 10, 12).tolist():
        assert float(update(torch.zeros(1), torch.ones(1), alpha)) == pytest.approx(-np.expm1(-alpha), rel=1e-6)
    assert len(graphs) <= 2


def test_a_tiling_made_inside_a_compiled_function():
    def function(z):
        return fta.activate(z, fta.Tiling.from_width(-20, 20, 40 / 49))

    torch.compiler.reset()
    with pytest.raises(Exception, match="Make it once, outside"):
        torch.compile(lambda z: fta.activate(z, fta.Tiling(-20, 20, 49)), fullgraph=True)(torch.tensor(Z))
    assert_array_equal(torch.compile(function, backend="aot_eager")(torch.tensor(Z)), function(Z))
