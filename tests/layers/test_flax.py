import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen, nnx
from numpy.testing import assert_allclose, assert_array_equal

import fta
import fta_flax
from fta._tiles import MovedTiling

USUAL, FINE = fta.Tiling(-20, 20, 20), fta.Tiling(-20, 20, 400)
Z = np.random.default_rng(0).uniform(-24, 24, (7, 4)).astype(np.float32)


@pytest.mark.parametrize("tiling", [USUAL, (fta.Tiling([-1, -2, -3, -4], 20, 5), FINE)], ids=["one", "several"])
def test_fta_has_no_state_under_jit_vmap_and_scan(tiling):
    layer, module = fta_flax.FTA.from_tiling(tiling), fta_flax.linen.FTA.from_tiling(tiling)
    assert layer.tiling == module.tiling == tiling
    assert not jax.tree.leaves(nnx.state(layer))
    assert module.init(jax.random.key(0), Z) == {}
    outputs = [
        nnx.jit(lambda layer, z: layer(z))(layer, Z),
        nnx.vmap(lambda layer, z: layer(z), in_axes=(None, 0))(layer, Z),
        nnx.scan(lambda layer, z: layer(z), in_axes=(None, 0), out_axes=0)(layer, Z),
        jax.jit(module.apply)({}, Z),
        jax.vmap(module.apply, (None, 0))({}, Z),
        jax.lax.scan(lambda _, z: (None, module.apply({}, z)), None, Z)[1],
        jax.jit(pickle.loads(pickle.dumps(layer)).__call__)(Z),
    ]
    for out in outputs:
        assert_array_equal(out, fta.activate(Z, tiling))


def test_equal_layers_share_one_trace():
    traces = []
    run = nnx.jit(lambda layer, z: traces.append(1) or layer(z))
    for _ in range(3):
        run(fta_flax.FTA(-20, 20, 20), Z)
    assert len(traces) == 1


def test_a_scanned_stack_of_nnx_layers():
    stack = nnx.vmap(lambda key: fta_flax.FTALinear(4, 4, USUAL, rngs=nnx.Rngs(key)))(
        jax.random.split(jax.random.key(0), 2)
    )
    out = nnx.scan(lambda z, layer: layer(z), in_axes=(nnx.Carry, 0), out_axes=nnx.Carry)(jnp.asarray(Z), stack)
    expected = Z
    for kernel in np.asarray(stack.kernel[...]):
        expected = fta.activate(expected, USUAL) @ kernel
    assert_allclose(out, expected, atol=1e-6)


def test_a_linen_ensemble():
    ensemble = linen.vmap(
        fta_flax.linen.FTALinear, in_axes=None, axis_size=2, variable_axes={"params": 0}, split_rngs={"params": True}
    )(3, FINE)
    out, variables = jax.jit(ensemble.init_with_output)(jax.random.key(0), Z)
    assert_allclose(out, fta.activate(Z, FINE) @ np.asarray(variables["params"]["kernel"]), atol=1e-6)


def test_weights_start_as_the_dense_layers_do():
    ours, theirs = fta_flax.FTALinear(4, 3, USUAL, rngs=nnx.Rngs(0)), nnx.Linear(80, 3, rngs=nnx.Rngs(0))
    assert_array_equal(ours.kernel[...], theirs.kernel[...])
    ours = fta_flax.linen.FTALinear(3, USUAL).init(jax.random.key(0), Z)
    jax.tree.map(assert_array_equal, ours, linen.Dense(3).init(jax.random.key(0), jnp.zeros(80)))


def test_a_model_first_called_under_jit_trains():
    model = nnx.Sequential(nnx.Linear(4, 8, rngs=nnx.Rngs(0)), fta_flax.FTALinear(8, 1, USUAL, False, rngs=nnx.Rngs(1)))
    optimizer = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)

    @nnx.jit
    def train(model, optimizer):
        loss, gradients = nnx.value_and_grad(lambda model: jnp.mean((model(Z)[:, 0] - jnp.sign(Z[:, 0])) ** 2))(model)
        optimizer.update(model, gradients)
        return loss

    losses = [train(model, optimizer) for _ in range(60)]
    assert losses[-1] < losses[0] / 10


def test_bfloat16_compute_does_not_round_the_input():
    layer = fta_flax.FTALinear(4, 3, FINE, dtype=jnp.bfloat16, rngs=nnx.Rngs(0))
    out = jax.jit(layer.__call__)(Z)
    assert (out.dtype, layer.kernel[...].dtype) == (jnp.bfloat16, jnp.float32)
    assert_allclose(np.float32(out), fta.activate(Z, FINE) @ np.asarray(layer.kernel[...]), atol=3e-3)


@pytest.mark.parametrize("layer", [fta_flax.FTA, fta_flax.linen.FTA])
def test_bad_settings_fail_when_the_layer_is_made(layer):
    with pytest.raises(TypeError, match="tiles=True"):
        layer(0, 1, True)


SCALED = fta.activate(Z / np.sqrt(5 * np.mean(Z**2)), fta.Tiling(-4, 4, 20))


def test_nnx_auto_fta_learns_its_scale_in_training_and_keeps_it_in_its_state():
    layer, loaded = fta_flax.AutoFTA(), fta_flax.AutoFTA()
    for z in (Z, 3 * Z):
        nnx.jit(nnx.grad(lambda layer, z: layer(z).sum()))(layer, z)
    nnx.update(loaded, nnx.state(layer, nnx.BatchStat))
    assert_allclose(loaded(Z, use_running_average=True), SCALED, atol=1e-5)
    assert_allclose(nnx.view(loaded, use_running_average=True)(Z), SCALED, atol=1e-5)
    loaded.eval()
    assert_allclose(loaded(Z), SCALED, atol=1e-5)
    assert loaded.state[0] == 2
    assert not jax.tree.leaves(nnx.state(layer, nnx.Param))


def test_linen_auto_fta_learns_its_scale_in_training_and_not_in_init():
    module = fta_flax.linen.AutoFTA()
    variables = module.init(jax.random.key(0), 100 * Z, False)
    for z in (Z, 3 * Z):
        _, variables = jax.jit(lambda variables, z: module.apply(variables, z, False, mutable=True))(variables, z)
    assert list(variables) == ["batch_stats"]
    assert_allclose(module.apply(variables, Z, use_running_average=True), SCALED, atol=1e-5)


@pytest.mark.parametrize("layer", [fta_flax.AutoFTA, fta_flax.linen.AutoFTA])
def test_auto_fta_refuses_bad_settings_when_it_is_made(layer):
    with pytest.raises(ValueError, match="tiles=0"):
        layer(0)


def test_a_state_that_was_cast_to_bfloat16_goes_on_counting():
    layer, module, half = fta_flax.AutoFTA(), fta_flax.linen.AutoFTA(), jnp.array([256, 1], jnp.bfloat16)
    layer.state.set_value(half)
    layer(np.ones_like(Z))
    _, changed = module.apply({"batch_stats": {"state": half}}, np.ones_like(Z), False, mutable=True)
    assert layer.state[...].tolist() == changed["batch_stats"]["state"].tolist() == [257, 1]


def test_masked_places_do_not_count_whatever_they_hold():
    layer = fta_flax.AutoFTA()
    layer([[3.0, 3.0], [np.nan, np.inf]], mask=[[True], [False]])
    layer([[5.0, 5.0], [5.0, 5.0]], mask=[[False], [False]])
    assert layer.state[...].tolist() == [1, 9]


def test_linen_keeps_given_thresholds():
    moved = MovedTiling(0, 2, 2, 1, thresholds=np.float32([[-1, 0], [0, 1], [1, 2], [2, 3]]) + 0.25)
    assert fta_flax.linen.FTA.from_tiling(moved).clone().tiling is moved
