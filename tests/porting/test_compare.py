"""`compare` sets jumps apart, and never a fault."""

import copy
import re

import jax
import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
import torch
from flax import nnx
from torch import nn

import fta
import fta_flax
import fta_keras
import fta_torch
from fta._tiles import MovedTiling
from fta_conformance import compare, copy_weights

TILING = fta.Tiling(-2, 2, 8)
RANDOM = np.random.default_rng(0)
KERNEL, BIAS, HEAD = (RANDOM.normal(0, 0.5, shape).astype("float32") for shape in ((6, 6), 6, (48, 3)))
ZEROS = {"kernel_init": nnx.initializers.zeros}
ORDINARY = RANDOM.standard_normal((192, 6), np.float32)


def on_a_jump(rows):
    """Move each row so that unit 2 gets 0.5, to rounding. Two ramps end there."""
    z = rows.astype(float) @ KERNEL[:, 2] + BIAS[2]
    return (rows + np.outer(0.5 - z, KERNEL[:, 2]) / (KERNEL[:, 2] @ KERNEL[:, 2].astype(float))).astype("float32")


X = np.concatenate([on_a_jump(ORDINARY[:64]), ORDINARY[64:]])


def network(tiling=TILING, kernel=KERNEL, head=HEAD, *, exact=False, watched=True, layout=(0, 1, 2)):
    """In NumPy. With `exact`, the first layer is rounded once, and so rounds differently from any framework's."""

    def run(x):
        z = (x.astype(float) @ kernel + BIAS).astype("float32") if exact else (x[..., None] * kernel).sum(1) + BIAS
        features = fta.activate(z, tiling, flatten=False) if watched else printed_formula(z, tiling)
        return features.transpose(layout).reshape(len(x), -1) @ head

    return run


def printed_formula(z, tiling):
    left = np.float32(tiling.low + tiling.width * np.arange(tiling.tiles))
    d = np.maximum(left - z[..., None], 0) + np.maximum(z[..., None] - np.float32(tiling.width) - left, 0)
    return np.where(d <= tiling.eta, 1 - (d if tiling.ramp == "paper" else d / tiling.eta), 0)


def far_apart(a, b):
    rows = np.flatnonzero(np.abs(np.asarray(a) - np.asarray(b)).max(axis=1) > 1e-3).tolist()
    assert rows, "No row landed on opposite sides of the jump."
    return rows


@pytest.fixture(scope="module")
def in_torch():
    model = nn.Sequential(nn.Linear(6, 6), fta_torch.FTA.from_tiling(TILING), nn.Linear(48, 3, bias=False))
    model.load_state_dict(
        {"0.weight": torch.tensor(KERNEL.T), "0.bias": torch.tensor(BIAS), "2.weight": torch.tensor(HEAD.T)}
    )
    return model


@pytest.fixture(scope="module")
def in_keras(in_torch):
    layers = [keras.layers.Dense(6), fta_keras.FTA.from_tiling(TILING), keras.layers.Dense(3, use_bias=False)]
    model = keras.Sequential([keras.Input((6,)), *layers])
    copy_weights(in_torch, model)
    return model


@pytest.fixture(scope="module")
def exported(in_torch, in_keras, tmp_path_factory):
    """The ONNX model takes 5 rows at a time, and the LiteRT model any number."""
    folder = tmp_path_factory.mktemp("exported")
    torch.onnx.export(
        copy.deepcopy(in_torch).eval(), (torch.zeros(5, 6),), folder / "model.onnx", external_data=False, verbose=False
    )
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(in_keras).convert())
    return folder


SIGHT = pytest.mark.parametrize("watched", [(True, True), (True, False), (False, True), (False, False)], ids=str)


@SIGHT
def test_rows_on_opposite_sides_of_a_jump_are_set_apart(watched):
    a, b = network(watched=watched[0]), network(exact=True, watched=watched[1])
    result = compare(a, b, X)
    assert (result.passed, result.jump_rows, result.fault_rows) == (True, far_apart(a(X), b(X)), [])
    assert result.largest == np.delete(np.abs(a(X) - b(X)), result.jump_rows, axis=0).max()
    assert ("unit 2 of FTA call 1" in str(result) and "breakpoint at 0.5" in str(result)) == any(watched)


FAULTS = {
    "eta": ({"tiling": fta.Tiling(-2, 2, 8, 0.55)}, "FTA call 1 has another tiling: eta is 0.5 in a and 0.55 in b."),
    "bound": ({"tiling": fta.Tiling(-2, 2.001, 8, 0.5)}, "FTA call 1 has another tiling: high is 2.0 in a and 2.001"),
    "ramp": ({"tiling": fta.Tiling(-2, 2, 8, ramp="continuous")}, "ramp is paper in a and continuous in b"),
    "layout": ({"layout": (0, 2, 1)}, "Look after FTA call 1, at the layout"),
    "transposed": ({"kernel": KERNEL.T}, "FTA call 1 is the first whose inputs differ"),
}


@SIGHT
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_even_where_every_row_is_on_a_jump(fault, watched):
    change, named = FAULTS[fault]
    result = compare(network(watched=watched[0]), network(exact=True, watched=watched[1], **change), on_a_jump(X))
    assert not result.passed
    assert not result
    assert (named if all(watched) else "can be watched") in str(result)


@SIGHT
@pytest.mark.parametrize("tile", [3, 6])
def test_a_wrong_weight_for_the_tile_that_jumps_is_not_excused(tile, watched):
    head = HEAD.copy()
    head[2 * 8 + tile] *= 0.5
    a, b = network(watched=watched[0]), network(head=head, exact=True, watched=watched[1])
    result = compare(a, b, X[:64])
    assert not result.passed
    assert set(far_apart(b(X[:64]), network(exact=True, watched=watched[1])(X[:64]))) <= set(result.fault_rows)


@SIGHT
def test_hard_binning_with_an_edge_moved_by_more_than_rounding_fails(watched):
    a = network(fta.Tiling(-2, 2, 8, 0), watched=watched[0])
    b = network(fta.Tiling(-1.9997, 2.0003, 8, 0), watched=watched[1])
    result = compare(a, b, X)
    assert (result.passed, result.jump_rows) == (False, [])


def test_another_tiling_fails_though_no_row_shows_it():
    result = compare(network(), network(fta.Tiling(-2, 2, 8, 0.50001)), ORDINARY)
    assert (result.passed, result.fault_rows) == (False, [])
    assert "eta is 0.5 in a and 0.50001 in b" in str(result)
    narrow, wide = (fta.Tiling(-bound, bound, 8, ramp="continuous") for bound in (1, 2))
    assert not compare(lambda z: fta.activate(z, narrow), lambda z: fta.activate(2 * z, wide), ORDINARY).passed


def test_a_function_that_hides_a_training_auto_fta_is_refused():
    layer = fta_torch.AutoFTA(4)
    with pytest.raises(ValueError, match="a gives other outputs each time"):
        compare(lambda z: layer(z), layer, torch.tensor(ORDINARY))


def test_a_small_smooth_difference_is_never_called_a_jump():
    results = [compare(network(), lambda x, by=by: network()(x) + by, ORDINARY) for by in np.geomspace(1e-6, 1e-3, 13)]
    assert (results[0].passed, results[-1].passed) == (True, False)
    assert [result.jump_rows for result in results] == [[]] * 13


def test_a_grid_of_breakpoints_differs_only_by_jumps():
    tiling, z = fta.Tiling(-1, 1, 20), np.float32(np.arange(-12, 12) / 10).reshape(-1, 8)
    result = compare(lambda z: fta.activate(z, tiling, flatten=False), lambda z: printed_formula(z, tiling), z)
    assert (result.passed, result.jump_rows) == (True, [0, 1, 2])


def test_moved_thresholds_are_the_same_tiling_only_within_rounding():
    edges = np.float32(np.arange(8) / 2 - 2 + np.array([[-0.5], [0], [0.5], [1]]))
    near, far = (MovedTiling(-2, 2, 8, thresholds=edges + by) for by in (2.5e-7, 1e-3))
    result = compare(network(), network(near), X)
    assert (result.passed, result.jump_rows) == (True, far_apart(network()(X), network(near)(X)))
    assert "thresholds" in str(compare(network(), network(far), X))


def test_the_first_call_that_differs_is_named():
    def deep(second):
        return lambda x: fta.activate(network()(x) * second, (TILING, fta.Tiling([-1, -2, -3], 3, 4)))

    assert "FTA call 2 is the first whose inputs differ. Look between calls 1 and 2" in str(
        compare(deep(1), deep(2), X)
    )


def test_a_jump_behind_integer_inputs_is_excused_only_while_other_rows_agree():
    table = np.concatenate([np.float32([[0.5]]), ORDINARY[1:, :1]])
    other = np.where(table == 0.5, np.nextafter(table, 9), table)
    a, b = (lambda i, z=z: fta.activate(z[i], TILING) for z in (table, other))
    assert compare(a, b, np.arange(192)).jump_rows == [0]
    assert not compare(a, b, np.zeros(192, int)).passed


def test_float64_is_held_to_its_own_rounding():
    z = RANDOM.standard_normal((50, 4))
    assert not compare(lambda z: fta.activate(z, TILING), lambda z: fta.activate(z + 1e-10, TILING), z).passed


def test_nan_on_one_side_fails_and_on_both_is_left_alone():
    x = np.concatenate([ORDINARY, np.full((1, 6), np.nan, "float32")])
    assert compare(network(), network(exact=True), x).passed
    assert compare(network(), lambda x: np.nan_to_num(network()(x)), x).fault_rows == [192]


def test_one_huge_row_hides_no_fault_in_the_others():
    assert not compare(lambda x: x, lambda x: x + 1e-3, np.concatenate([ORDINARY, ORDINARY[:1] * 1e9])).passed


def test_rows_are_numbered_across_batches():
    x = np.tile(ORDINARY, (30, 1))
    x[5000] = 9
    assert compare(lambda x: x, lambda x: np.minimum(x, 8), x).fault_rows == [5000]


def test_outputs_of_another_shape_fail():
    result = compare(lambda z: fta.activate(z, TILING), lambda z: fta.activate(z, fta.Tiling(-2, 2, 9)), X)
    assert not result.passed
    assert re.search(r"\(48,\) in a, and \(54,\) in b.\n.*tiles is 8 in a and 9 in b", str(result))


def test_three_frameworks_agree_with_gradients(in_torch, in_keras):
    rngs = nnx.Rngs(0)
    head = fta_flax.FTALinear(6, 3, TILING, False, rngs=rngs, **ZEROS)
    in_flax = nnx.Sequential(nnx.Linear(6, 6, rngs=rngs, **ZEROS), head)
    copy_weights(in_keras, in_flax)
    functions = [lambda x: in_torch(x), lambda x: in_keras(x), jax.jit(lambda x: in_flax(x))]
    for other in (in_keras, in_flax, copy.deepcopy(in_torch).double(), *functions):
        result = compare(in_torch, other, X.astype(float))
        assert result.passed, result
        assert "Input gradients differ by at most" in str(result)


def test_a_wrong_gradient_fails_though_the_outputs_agree(in_torch):
    result = compare(in_torch, lambda x: in_torch[2](in_torch[1](in_torch[0](x)).detach()), torch.tensor(ORDINARY))
    assert (result.passed, result.largest) == (False, 0)
    assert "only the gradients differ" in str(result)


def test_a_layer_norms_other_epsilon_is_found():
    a, b = (nn.Sequential(nn.LayerNorm(6, eps), fta_torch.FTA(-3, 3, 12)) for eps in (1e-5, 1e-3))
    assert "FTA call 1 is the first whose inputs differ" in str(compare(a, b, ORDINARY))


@pytest.mark.parametrize("name", ["model.onnx", "model.tflite"])
def test_an_exported_model_has_its_jumps_set_apart_and_its_faults_found(exported, name):
    result = compare(network(exact=True), exported / name, X)
    assert result.passed, result
    assert set() < set(result.jump_rows) <= set(range(64))
    for change, _ in FAULTS.values():
        assert not compare(str(exported / name), network(**change), on_a_jump(X)).passed


def test_two_exported_models_can_be_given_as_their_runtimes_objects(exported):
    session = onnxruntime.InferenceSession(exported / "model.onnx")
    result = compare(session, tf.lite.Interpreter(str(exported / "model.tflite")), X)
    assert result.passed, result
    assert "Gradients were not compared: there are none from a or b" in str(result)
    assert compare((exported / "model.onnx").read_bytes(), (exported / "model.tflite").read_bytes(), ORDINARY).passed


def test_models_in_training_mode_are_evaluated_and_left_as_they_were():
    torch.manual_seed(0)
    a = nn.Sequential(nn.Linear(6, 6), nn.Dropout(), fta_torch.AutoFTA(8))
    b = nnx.Sequential(nnx.Linear(6, 6, rngs=nnx.Rngs(0), **ZEROS), fta_flax.AutoFTA(8))
    a(torch.tensor(X))
    copy_weights(a, b)
    before = a[2].running_state.tolist()
    with torch.no_grad():
        assert "Input gradients differ" in str(result := compare(a, b, ORDINARY))
    assert result.passed, result
    assert a[2].running_state.tolist() == b.layers[1].state[...].tolist() == before
    assert (a[1].training, a[0].weight.grad, b.layers[1].use_running_average) == (True, None, False)


def test_several_inputs_and_outputs():
    def model(scale):
        return lambda x, action: {"value": torch.tanh(x) * action, "action": scale * action}

    inputs = ORDINARY, ORDINARY[:, :1]
    assert (compare(model(1), model(1), inputs).passed, compare(model(1), model(2), inputs).passed) == (True, False)


@pytest.mark.parametrize(
    ("b", "inputs", "error", "message"),
    [
        (np.sin, np.zeros((0, 3)), ValueError, "inputs must hold rows of numbers"),
        (np.sin, [["a"]], ValueError, "inputs must hold rows of numbers"),
        (np.sin, (X, X[:3]), ValueError, r"equal numbers of rows, but got \[192, 3\]"),
        (3, X, TypeError, "b must be a model"),
        ("model.pt", X, ValueError, "must end in .onnx or .tflite"),
        ("absent.onnx", X, FileNotFoundError, "no file absent.onnx"),
        (np.sum, X, ValueError, "b must give a row of numbers for each"),
        (lambda x: x @ HEAD, X, ValueError, "b fails on the inputs.*\n  numpy: ValueError: matmul"),
        (lambda x: x + np.random.default_rng().random(), X, ValueError, "b gives other outputs each time"),
        (np.sin, X * np.nan, ValueError, "nothing to compare"),
    ],
)
def test_bad_input_is_refused(b, inputs, error, message):
    with pytest.raises(error, match=message):
        compare(np.sin, b, inputs)
