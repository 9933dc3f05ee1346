"""These run on Keras's configured backend. The last test runs them all again on the other two."""

import json
import os

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta
import fta_conformance
from fta_keras import FTA, AutoFTA, FTALinear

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


def auto_model():
    model = keras.Sequential([keras.Input((4,)), AutoFTA(10, 0.5, ramp="continuous"), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(Z, Z[:, 0] / 24, batch_size=16, epochs=2, verbose=0)
    return model


def test_outputs_and_static_shapes():
    layer = FTA(-20, 20, 20)
    assert_array_equal(keras.ops.convert_to_numpy(layer(Z)), fta.activate(Z, USUAL))
    assert layer.weights == []
    assert FTA(-1, 1, 5)(keras.Input((None, 7))).shape == (None, None, 35)
    assert FTA(-1, 1, 5, axis=1)(keras.Input((2, 8, 8))).shape == (None, 10, 8, 8)
    with pytest.raises(ValueError, match="2 units"):
        FTA([0, 0], 1, 5)(keras.Input((3,)))


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
def test_fit_lowers_the_loss(policy):
    keras.config.set_dtype_policy(policy)
    model = keras.Sequential(
        [keras.layers.Dense(4), FTA(-20, 20, 4, penalty=1e-4), FTALinear(1, fta.Tiling(-9, 1, 50))]
    )
    model.compile(keras.optimizers.Adam(0.01), "mse")
    losses = model.fit(Z, np.sign(Z[:, :1]), epochs=12, batch_size=16, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert keras.backend.standardize_dtype(model(Z).dtype) == policy.removeprefix("mixed_")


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


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "bfloat16"])
def test_auto_fta_learns_its_scale_in_fit_alone(policy):
    keras.config.set_dtype_policy(policy)
    model = auto_model()
    layer = model.layers[0]
    state = layer.get_weights()[0]
    assert (state.dtype, state[0], layer.trainable_weights) == (np.float32, 8, [])
    assert_allclose(state[1], np.mean(Z**2), rtol=1e-6 if policy == "float32" else 2**-7)
    model.predict(9 * Z, verbose=0), model.evaluate(9 * Z, Z[:, 0], verbose=0)
    layer.trainable = False
    layer(9 * Z, training=True)
    assert_array_equal(layer.get_weights()[0], state)


def test_auto_fta_tiles_the_scaled_input():
    out = keras.ops.convert_to_numpy(AutoFTA(10, 0.5, axis=0)(Z, training=True))
    assert_allclose(out, fta.activate(Z / np.sqrt(np.mean(Z**2)), fta.Tiling(-4, 4, 10, 0.5), axis=0), atol=1e-5)


@pytest.mark.parametrize("make", [varied_model, auto_model])
def test_a_mixed_precision_file_loads_in_a_new_process(make, python, tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    model = make()
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "z.npy", Z)
    source = """
        import fta_keras, keras, numpy as np
        np.save("out.npy", keras.saving.load_model("model.keras").predict(np.load("z.npy"), verbose=0))
    """
    python(source, cwd=tmp_path)
    assert_array_equal(np.load(tmp_path / "out.npy"), model.predict(Z, verbose=0), strict=True)


@pytest.mark.skipif(keras.backend.backend() == "torch", reason="Keras needs torch_xla to write one from PyTorch.")
@pytest.mark.parametrize("make", [varied_model, auto_model])
def test_saved_model_export(make, tmp_path):
    import tensorflow as tf

    model = make()
    expected = model.predict(Z, verbose=0)
    model.export(tmp_path / "saved", verbose=False)
    served = tf.saved_model.load(tmp_path / "saved")
    for batch in (1, 64):
        assert_allclose(served.serve(Z[:batch]), expected[:batch], atol=1e-6)


@pytest.mark.skipif(keras.backend.backend() == "tensorflow", reason="The suite's own run covers it.")
def test_the_network_conforms():
    report = fta_conformance.check(backends=keras.backend.backend(), checks="network")
    assert report.passed, report


@pytest.mark.skipif("KERAS_INNER_RUN" in os.environ, reason="This is already such a run.")
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_on_another_backend(python, backend):
    source = "import sys, pytest; sys.exit(pytest.main([sys.argv[1], '-q', '-p', 'no:cacheprovider']))"
    assert " passed" in python(source, __file__, KERAS_BACKEND=backend, KERAS_INNER_RUN="1")
