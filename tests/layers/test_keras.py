"""These run on Keras's configured backend. The last test runs them all again on the other two."""

import json
import os
import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta
import fta_conformance
from fta_conformance._reference.floats import FLOAT32
from fta_conformance._trials.trial import Trial
from fta_keras import FTA, AutoFTA, FTALinear
from tests.layers.situations import assert_situations_hold

BACKEND, INNER_RUN = keras.backend.backend(), "KERAS_INNER_RUN" in os.environ
USUAL, FINE = fta.Tiling(-20, 20, 20), fta.Tiling(-20, 20, 400)
Z = np.random.default_rng(0).uniform(-24, 24, (64, 4)).astype(np.float32)


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_dtype_policy("float32")


def varied_model():
    layers = FTA([-1, -2, -3, -4], 20, 3, penalty=0.5), FTA.from_tiling((fta.Tiling(0, 1, 2), fta.Tiling(-1, 1, 3, 0)))
    return keras.Sequential([keras.Input((4,)), *layers, FTALinear(3, FINE, activation="tanh")])


def numpy(x):
    return keras.ops.convert_to_numpy(keras.ops.cast(x, "float32"))


def dtype_of(x):
    return keras.backend.standardize_dtype(x.dtype)


@pytest.mark.parametrize("activation", [lambda: FTA(-3, 3, 12), AutoFTA, lambda: FTALinear(3, USUAL)])
@pytest.mark.parametrize(
    "owner",
    [
        lambda activation: keras.layers.Dense(4, activation=activation),
        lambda activation: keras.layers.Conv1D(4, 1, activation=activation),
        keras.layers.Activation,
        lambda activation: FTALinear(4, USUAL, activation=activation),
    ],
    ids=["Dense", "Conv1D", "Activation", "FTALinear"],
)
def test_use_as_another_layers_activation_is_refused(owner, activation):
    with pytest.raises(ValueError, match=r"cannot be the activation of .* Make it a layer of its own"):
        keras.Sequential([keras.Input((64, 4)), owner(activation()), keras.layers.Dense(1)]).predict(Z[None], verbose=0)


def test_a_layer_of_ones_own_may_call_it_its_activation():
    class Block(keras.Layer):
        def __init__(self):
            super().__init__()
            self.activation = FTA(-3, 3, 12)

        def call(self, z):
            return self.activation(z)

    model = keras.Sequential([keras.Input((4,)), Block()])
    assert model.output_shape[1:] == model.predict(Z, verbose=0).shape[1:] == (48,)


def test_outputs_and_static_shapes():
    layer = FTA(-20, 20, 20)
    assert_array_equal(keras.ops.convert_to_numpy(layer(Z)), fta.activate(Z, USUAL))
    assert layer.weights == []
    assert FTA(-1, 1, 5)(keras.Input((None, 7))).shape == (None, None, 35)
    assert FTA(-1, 1, 5, axis=1)(keras.Input((2, 8, 8))).shape == (None, 10, 8, 8)
    with pytest.raises(ValueError, match="2 units"):
        FTA([0, 0], 1, 5)(keras.Input((3,)))


def test_fit_lowers_the_loss_under_mixed_float16():
    keras.config.set_dtype_policy("mixed_float16")
    model = keras.Sequential(
        [keras.layers.Dense(4), FTA(-20, 20, 4, penalty=1e-4), FTALinear(1, fta.Tiling(-9, 1, 50))]
    )
    model.compile(keras.optimizers.Adam(0.01), "mse")
    losses = model.fit(Z, np.sign(Z[:, :1]), epochs=12, batch_size=16, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert keras.backend.standardize_dtype(model(Z).dtype) == "float16"


@pytest.mark.parametrize(
    "make", [lambda: FTA(-1, 1, 4, penalty=0.5), lambda: FTALinear(2, fta.Tiling(-1, 1, 4), penalty=0.5)]
)
def test_the_penalty_joins_the_loss(make):
    model = keras.Sequential([make()])
    model.compile(loss=lambda target, output: 0 * keras.ops.sum(output, axis=-1))
    loss = model.evaluate(np.float32([[3, 0.5], [-2, -5]]), np.zeros(2), verbose=0)
    assert loss == 0.5 * (3 + 7) / 2


def test_a_config_is_json_and_rebuilds_the_layer():
    for layer in varied_model().layers:
        rebuilt = type(layer).from_config(json.loads(json.dumps(layer.get_config())))
        assert (rebuilt.tiling, rebuilt.penalty, rebuilt.name) == (layer.tiling, layer.penalty, layer.name)


@pytest.mark.parametrize("policy", ["float32", "bfloat16"])
def test_auto_fta_learns_its_scale_in_fit_alone(policy):
    keras.config.set_dtype_policy(policy)
    model = keras.Sequential([keras.Input((4,)), AutoFTA(10, 0.5, ramp="continuous"), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(Z, Z[:, 0] / 24, batch_size=16, epochs=2, verbose=0)
    layer = model.layers[0]
    state = layer.get_weights()[0]
    assert (state.dtype, state[0], layer.trainable_weights) == (np.float32, 8, [])
    assert_allclose(state[1], np.mean(Z**2), rtol=1e-6 if policy == "float32" else 2**-7)
    model(9 * Z), model(9 * Z, training=False)
    layer.trainable = False
    layer(9 * Z, training=True)
    assert_array_equal(layer.get_weights()[0], state)


def test_auto_fta_tiles_the_scaled_input():
    out = keras.ops.convert_to_numpy(AutoFTA(10, 0.5, axis=0)(Z, training=True))
    assert_allclose(out, fta.activate(Z / np.sqrt(np.mean(Z**2)), fta.Tiling(-4, 4, 10, 0.5), axis=0), atol=1e-5)


@pytest.mark.skipif(INNER_RUN, reason="The run on the first backend covers it.")
def test_a_mixed_precision_model_as_a_file_in_a_new_process_and_as_a_saved_model(python, tmp_path):
    import tensorflow as tf

    keras.config.set_dtype_policy("mixed_float16")
    model = varied_model()
    model.add(AutoFTA(10, 0.5, ramp="continuous"))
    model(Z, training=True)
    expected = keras.ops.convert_to_numpy(model(Z))
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "z.npy", Z)
    source = """
        import fta_keras, keras, numpy as np
        np.save("out.npy", keras.ops.convert_to_numpy(keras.saving.load_model("model.keras")(np.load("z.npy"))))
    """
    python(source, cwd=tmp_path)
    assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)
    model.export(tmp_path / "saved", verbose=False)
    served = tf.saved_model.load(tmp_path / "saved")
    for batch in (1, 64):
        assert_allclose(served.serve(Z[:batch]), expected[:batch], atol=1e-6)


# Dtypes


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "float16"])
def test_half_precision_does_not_round_the_input(policy):
    keras.config.set_dtype_policy(policy)
    tiling, z = fta.Tiling(1000, 1001, 10, 0), np.float32([[1000.35]])
    for layer in (FTA.from_tiling(tiling), FTALinear(10, tiling, kernel_initializer="identity")):
        for out in (layer(z), keras.Sequential([keras.Input((1,)), layer])(z)):
            assert dtype_of(out) == policy.removeprefix("mixed_")
            assert_array_equal(numpy(out), np.eye(10)[[3]])
    auto = AutoFTA()
    auto(z, training=True)
    assert_array_equal(auto.get_weights()[0], [1, z[0, 0] ** 2])


@pytest.mark.parametrize("dtype", ["float16", "float64"][: 1 if BACKEND == "jax" else 2])
def test_integers_become_the_layers_dtype(dtype):
    for layer in (FTA(-1, 1, 4, dtype=dtype), AutoFTA(dtype=dtype), FTALinear(2, USUAL, dtype=dtype)):
        assert dtype_of(layer(np.int32([[0, 1]]))) == dtype


@pytest.mark.skipif(BACKEND == "jax", reason="JAX has no float64 unless it is switched on.")
def test_integers_beyond_float32_find_their_tile_in_float64():
    layer = FTA(0, 2**25, 2, 0, dtype="float64")  # In float32 the input would be on the edge, and in both tiles.
    assert numpy(layer(np.int32([[2**24 + 1]]))).tolist() == [[0, 1]]


def test_int8_gives_what_it_does_for_a_dense_layer(tmp_path):
    ours = keras.Sequential([keras.Input((4,)), FTALinear(3, USUAL, bias_initializer="ones")])
    theirs = keras.Sequential([keras.Input((80,)), keras.layers.Dense(3)])
    theirs.set_weights(ours.get_weights())
    ours.quantize("int8"), theirs.quantize("int8")
    from_policy = FTALinear(3, USUAL, dtype="int8_from_float32")
    from_policy.build((None, 4))
    from_policy.set_weights(ours.get_weights())
    ours.save(tmp_path / "int8.keras")
    expected = numpy(theirs(FTA.from_tiling(USUAL, dtype="int8_from_float32")(Z)))
    assert dtype_of(ours.layers[0].kernel) == "int8"
    for model in (ours, from_policy, keras.saving.load_model(tmp_path / "int8.keras")):
        assert_array_equal(numpy(model(Z)), expected)


# Masks

PADDED = np.float32([[[3, 0.5], [-7, -7], [-2, -5]]])


@pytest.mark.parametrize(("axis", "mask"), [(2, [1, 0, 1]), (-2, [1, 1, 0, 0, 1, 1])])
def test_a_mask_follows_its_steps(axis, mask):
    for layer in (FTA(-1, 1, 2, axis=axis), AutoFTA(2, axis=axis)):
        inputs = keras.Input((3, 2))
        features = layer(keras.layers.Masking(-7)(inputs))
        with warnings.catch_warnings(action="error", category=UserWarning):
            model = keras.Model(inputs, [features, keras.layers.GlobalAveragePooling1D()(features)])
            features, pooled = map(numpy, model(PADDED))
        assert_allclose(pooled, features[:, np.bool_(mask)].mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("axis", [1, 2])
def test_padding_adds_neither_penalty_nor_scale(axis):
    padded, mask = np.where(PADDED == -7, np.nan, PADDED), np.array([[True, False, True]])
    layer, auto = FTA(-1, 1, 2, penalty=1, axis=axis), AutoFTA(axis=axis)
    layer(padded, mask=mask), auto(padded, mask=mask, training=True)
    assert numpy(layer.losses[0]) == (3 + 2 + 5) / 2
    assert auto.get_weights()[0].tolist() == [1, (9 + 0.25 + 4 + 25) / 4]
    layer(padded, mask=mask & False)
    assert numpy(layer.losses[0]) == 0


# Rematerialization


@pytest.mark.skipif(BACKEND == "jax", reason="There no layer can change its state inside keras.remat.")
@pytest.mark.parametrize("mode", ["eager", "graph"][: 2 if BACKEND == "tensorflow" else 1])
def test_remat_around_auto_fta_changes_neither_gradient_nor_state(mode):
    def run(wrap):
        layer = AutoFTA(ramp="continuous")
        layer(Z / 9, training=True)
        call = wrap(lambda z: layer(z, training=True) ** 2)
        trial = Trial(fta_conformance._modes.load(BACKEND, mode, "cpu"), None, "fta", True, False)
        weights = np.linspace(0, 1, 64 * 80).reshape(64, 80)
        _, gradients = trial.pull(lambda z: (call(z) + call(3 * z) + 2 * call(z),), [Z], [[weights]], FLOAT32)
        return gradients[0][0], layer.get_weights()[0]

    for actual, expected in zip(run(keras.remat), run(lambda call: call), strict=True):
        assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.skipif(BACKEND != "tensorflow", reason="The situations check covers the others.")
def test_a_remat_scope_in_a_graph():
    with keras.RematScope():
        layers = FTA(-20, 20, 2), FTALinear(2, USUAL), AutoFTA(2)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2), *layers])
    model.compile("sgd", "mse", jit_compile=False)
    model.train_on_batch(Z, Z)
    assert layers[2].get_weights()[0][0] == 1


@pytest.mark.skipif(not INNER_RUN, reason="The suite's own run covers it.")
def test_the_network_and_the_situations_conform(monkeypatch):
    monkeypatch.setitem(sys.modules, "flax", None)  # The suite's own run covers Flax too.
    report = fta_conformance.check(backends=BACKEND, checks="network")
    assert report.passed, report
    assert_situations_hold("keras", slow=False)
    if BACKEND == "jax":
        assert_situations_hold("keras", slow=True, named="SavedModel")


@pytest.mark.skipif(INNER_RUN, reason="This is already such a run.")
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_on_another_backend(python, backend):
    source = "import sys, pytest; sys.exit(pytest.main([*sys.argv[1:], '-q', '-p', 'no:cacheprovider']))"
    files = __file__, Path(__file__).parents[1] / "optimizers" / "test_keras_optimizer.py"
    assert " passed" in python(source, *files, KERAS_BACKEND=backend, KERAS_INNER_RUN="1", FTA_KERNELS="0")
