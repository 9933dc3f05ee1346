"""`fta_tf1.FTA` against the recordings of the authors' class."""

import json
import pickle
import warnings
from importlib.resources import files

import jax
import keras
import numpy as np
import pytest
import tensorflow as tf
import torch

import fta_tf1

CASES = json.loads(files("fta_conformance").joinpath("tf1_layer.json").read_bytes())
SEVERAL = {"name": "TCDQN", "n_tiles": 4, "n_tilings": 6, "fta_input_max": [0.5, 1.0, 4.0]}
SINGLE = {"name": "TCDQN", "n_tiles": 4, "fta_input_max": 1.0}


def on_numpy(layer, z, cotangent):
    return {"output": layer.func(z), "penalty": layer.fta_loss}


def on_torch(layer, z, cotangent):
    z = torch.tensor(z, requires_grad=True)
    out = layer.func(z)
    found = {"output": out, "penalty": torch.as_tensor(layer.fta_loss)}
    for name, loss in ("gradient", (out * torch.tensor(cotangent)).sum()), ("penalty_gradient", layer.fta_loss):
        (found[name],) = torch.autograd.grad(loss + 0 * z.sum(), z, retain_graph=True)
    return {name: value.numpy(force=True) for name, value in found.items()}


def on_jax(layer, z, cotangent):
    @jax.jit(compiler_options={"xla_backend_optimization_level": 0})  # It compiles sooner.
    def run(z):
        (out, penalty), pull = jax.vjp(lambda z: (layer.func(z), layer.fta_loss + 0 * z.sum()), z)
        (gradient,), (penalty_gradient,) = pull((cotangent, 0.0)), pull((0 * cotangent, 1.0))
        return {"output": out, "penalty": penalty, "gradient": gradient, "penalty_gradient": penalty_gradient}

    return run(z)


def on_tensorflow(layer, z, cotangent):
    z = tf.constant(z)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(z)
        out = layer.func(z)
        penalty = tf.convert_to_tensor(layer.fta_loss)
    return {
        "output": out,
        "penalty": penalty,
        "gradient": tape.gradient(out, z, tf.constant(cotangent), unconnected_gradients="zero"),
        "penalty_gradient": tape.gradient(penalty, z, unconnected_gradients="zero"),
    }


def in_a_session(layer, z, cotangent):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        placeholder = tf.compat.v1.placeholder(tf.float32, [None, z.shape[1]])
        out = layer.func(placeholder)
        assert out.shape.as_list() == [None, cotangent.shape[1]]
        penalty = tf.convert_to_tensor(layer.fta_loss)
        (gradient,) = tf.gradients(out, placeholder, cotangent, unconnected_gradients="zero")
        (penalty_gradient,) = tf.gradients(penalty, placeholder, unconnected_gradients="zero")
        fetches = {"output": out, "penalty": penalty, "gradient": gradient, "penalty_gradient": penalty_gradient}
        return session.run(fetches, {placeholder: z})


def test_every_recorded_case_is_there():
    assert len(CASES) == 17


@pytest.mark.filterwarnings("ignore:.*has no effect with several tilings")
@pytest.mark.parametrize("run", [on_numpy, on_torch, on_jax, on_tensorflow, in_a_session])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_case(case, run):
    layer = fta_tf1.FTA(case["config"] | {"drawn_bounds": case.get("drawn_bounds")})
    found = run(layer, np.float32(case["input"]), np.float32(case["cotangent"]))
    assert np.asarray(found["output"]).dtype == np.float32
    for name, value in found.items():
        np.testing.assert_allclose(value, case.get(name, 0.0), rtol=1e-6, atol=1e-6, err_msg=name)


def test_attributes_before_any_call():
    layer = fta_tf1.FTA({"name": "TCDQN", "fta_input_max": 20.0, "alpha": 1e-4})
    assert (layer.n_tiles, layer.n_tilings, layer.fta_loss, layer.drawn_bounds) == (20, 1, 0.0, None)
    assert (fta_tf1.FTA(SEVERAL).n_tiles, fta_tf1.FTA(SEVERAL).n_tilings) == (4, 6)


def test_the_upper_bound_is_20_when_the_lower_one_and_eta_are_given():
    tiling = fta_tf1.FTA({"name": "TCDQN", "fta_input_min": -4.0, "fta_eta": 0.5}).tiling
    assert (tiling.low, tiling.high, tiling.eta) == (-4, 20, 0.5)


def test_the_penalty_is_that_of_the_latest_call():
    layer = fta_tf1.FTA(SINGLE | {"outofbound_reg": 0.5})
    layer.func(np.array([[3.0, -2.0], [0.0, 1.0]]))
    assert layer.fta_loss == 0.5 * (3 + 2) / 2
    layer.func(np.array([[0.0, 0.5]]))
    assert layer.fta_loss == 0


def test_the_penalty_comes_after_relu():
    layer = fta_tf1.FTA(SINGLE | {"outofbound_reg": 1.0, "actfunctypeFTA": "relu"})
    layer.func(np.array([[3.0, -2.0]]))
    assert layer.fta_loss == 3


@pytest.mark.parametrize("run", [on_torch, on_jax, on_tensorflow])
def test_clip_passes_the_gradient_at_a_bound_as_tensorflow_does(run):
    z = np.float32([[-1.0, 1.0, 2.0]])
    with tf.GradientTape() as tape:
        tape.watch(inputs := tf.constant(z))
        clipped = tf.clip_by_value(inputs, -1, 1)
    layer = fta_tf1.FTA(SINGLE | {"actfunctypeFTA": "clip"})
    found = run(layer, z, np.ones((1, 12), np.float32))
    np.testing.assert_array_equal(found["gradient"], tape.gradient(clipped, inputs) * [[1, -1, -1]])


def test_a_seed_gives_the_draw_of_numpys_global_generator():
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(7)  # noqa: NPY002
    expected = tuple(np.random.choice([0.5, 1.0, 4.0], 6))  # noqa: NPY002
    np.random.seed(7)  # noqa: NPY002
    unseeded = fta_tf1.FTA(SEVERAL).drawn_bounds
    np.random.set_state(state)  # noqa: NPY002
    assert unseeded == fta_tf1.FTA(SEVERAL, seed=7).drawn_bounds == expected
    assert fta_tf1.FTA(SEVERAL, seed=8).drawn_bounds != expected


def test_drawn_bounds_or_a_pickle_give_the_same_activation_again():
    layer, z = fta_tf1.FTA(SEVERAL, seed=0), np.linspace(-4, 4, 30).reshape(10, 3)
    for again in fta_tf1.FTA(SEVERAL | {"drawn_bounds": layer.drawn_bounds}), pickle.loads(pickle.dumps(layer)):
        np.testing.assert_array_equal(again.func(z), layer.func(z))


@pytest.mark.parametrize("shape", [(3,), (0, 3), (2, 5, 3)])
def test_any_leading_axes(shape):
    out = fta_tf1.FTA(SINGLE | {"actfunctypeFTA": "tanh"}).func(np.zeros(shape, np.float16))
    assert out.dtype == np.float16
    np.testing.assert_array_equal(out, np.broadcast_to([0.5, 1, 1, 0.5] * 3, (*shape[:-1], 12)))


def test_compiles_as_one_graph_in_torch():
    layer = fta_tf1.FTA(SINGLE | {"actfunctypeFTA": "relu", "outofbound_reg": 0.5})
    step = torch.compile(lambda z: (layer.func(z), layer.fta_loss), fullgraph=True, backend="eager")
    out, penalty = step(torch.tensor([[-1.0, 3.0]]))
    assert (out.tolist(), penalty.item()) == ([[0.5, 1, 1, 0.5, 0, 0, 0, 0]], 1.5)


@pytest.mark.parametrize("name", ["penalty", "squash_clip", "squash_sin", "squash_sigmoid", "rbf"])
def test_a_symbolic_keras_tensor_gives_a_model_that_can_be_saved(name, tmp_path):
    (case,) = (case for case in CASES if case["name"] == name)
    z = np.float32(case["input"])
    inputs = keras.Input(z.shape[1:])
    keras.Model(inputs, fta_tf1.FTA(case["config"]).func(inputs)).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert model.output_shape == (None, len(case["output"][0]))
    np.testing.assert_allclose(model(z), case["output"], rtol=1e-6, atol=1e-6)
    assert float(sum(model.losses)) == pytest.approx(case.get("penalty", 0))


def test_after_a_keras_dense_layer_in_a_session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [None, 2])
        features = fta_tf1.FTA(SINGLE).func(keras.layers.Dense(1, kernel_initializer="ones")(x))
        total = keras.layers.Dense(1, kernel_initializer="ones")(features)
        session.run(tf.compat.v1.global_variables_initializer())
        assert session.run(total, {x: [[0.25, 0.5]]}) == 0.75 + 1


@pytest.mark.parametrize(
    ("params", "key"),
    [
        (SINGLE | {"individual_tiling": True}, "individual_tiling"),
        (SINGLE | {"self_strength": True}, "self_strength"),
        (SINGLE | {"actfunctypeFTAstrength": "tanh"}, "actfunctypeFTAstrength"),
        (SINGLE | {"drawn_bounds": [1.0]}, "drawn_bounds"),
        (SINGLE | {"outofbound_reg": 0.1, "actfunctypeFTA": "tanh"}, "outofbound_reg.*tanh"),
        (SINGLE | {"outofbound_reg": 0.1, "actfunctypeFTA": "sigmoid"}, "outofbound_reg.*sigmoid"),
        (SINGLE | {"outofbound_reg": 0.1, "actfunctypeFTA": "clip"}, "outofbound_reg.*clip"),
        (SINGLE | {"outofbound_reg": 0.1, "name": "RBFTCDQN"}, "outofbound_reg.*RBF"),
        (SEVERAL | {"outofbound_reg": 0.1}, "outofbound_reg.*several"),
        (SEVERAL | {"fta_eta": 0.1}, "fta_eta"),
        (SEVERAL | {"extra_strength": True}, "extra_strength.*several"),
        (SINGLE | {"extra_strength": True, "name": "RBFTCDQN"}, "extra_strength.*RBF"),
        (SEVERAL | {"fta_input_min": 0.0}, "fta_input_min"),
        (SINGLE | {"fta_etta": 0.1}, "'fta_etta'.*Did you mean 'fta_eta'"),
    ],
)
def test_an_ignored_setting_warns_once(params, key):
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(2):
            layer = fta_tf1.FTA(params)
            layer.func(np.full((1, 2), 9.0))
    assert len(caught) == 1
    with pytest.warns(UserWarning, match=key):
        fta_tf1.FTA(params)
    assert layer.fta_loss == 0


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (SINGLE | {"extra_strength": True}, "extra_strength is not supported"),
        ({"n_tiles": 4, "fta_input_max": 1.0}, "need a name"),
        ({"name": "TCDQN"}, "need fta_input_max"),
        (SINGLE | {"name": 3}, "name=3"),
        (SINGLE | {"n_tiles": 0}, "n_tiles=0"),
        (SINGLE | {"n_tiles": 2.5}, "n_tiles=2.5"),
        (SINGLE | {"n_tiles": True}, "n_tiles=True"),
        (SINGLE | {"n_tiles": "20"}, "n_tiles='20'"),
        (SINGLE | {"n_tiles": 10**9}, "n_tiles=1000000000.*limit"),
        (SINGLE | {"fta_input_min": 2.0}, "fta_input_min=2.0"),
        (SINGLE | {"fta_input_max": float("nan")}, "fta_input_max=nan"),
        (SINGLE | {"fta_input_max": [1.0, 2.0]}, "fta_input_max must be a number"),
        (SINGLE | {"fta_eta": -1}, "fta_eta=-1"),
        (SINGLE | {"fta_eta": 0, "name": "RBF"}, "fta_eta must be above 0"),
        (SINGLE | {"outofbound_reg": -1}, "outofbound_reg=-1"),
        (SINGLE | {"actfunctypeFTA": "gelu"}, "linear, tanh.*'gelu'"),
        (SINGLE | {"individual_tiling": "false"}, "individual_tiling='false'"),
        (SEVERAL | {"fta_input_max": 1.0}, "list of bounds"),
        (SEVERAL | {"fta_input_max": [1.0, -1.0]}, "fta_input_max must be above 0"),
        (SEVERAL | {"drawn_bounds": [1.0]}, "n_tilings=6, but has 1"),
        (SEVERAL | {"name": "RBF"}, "RBF.*single range"),
        (SEVERAL | {"actfunctypeFTA": "clip"}, "clip.*single range"),
        ([SINGLE], "params must be a dict"),
    ],
)
def test_a_bad_setting_is_named(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fta_tf1.FTA(params)
