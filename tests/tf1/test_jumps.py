"""Which side of a jump an input takes, and that this survives being stored."""

import copy
import json
import pickle
import pickletools

import keras
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fta
import fta_tf1
from fta._stored import tiling_from_json, tiling_to_json
from fta._tiles import MovedTiling

ON_A_JUMP = {"name": "TCDQN", "n_tiles": 10, "fta_input_max": 1.0}
AT_ZERO = [0, 0, 0, 0, 1, 1, 0.8, 0, 0, 0]  # The exact tiling also has 0.8 in tile 3.
THRESHOLDS = [[-0.5, 0.5], [0, 1], [1.125, 2], [1.75, 2.5]]


def in_float32(z, low, high, tiles, eta=None):
    """Equation 4, with the roundings of the authors' class. Returns the outputs and the slopes."""
    left = np.float32(np.linspace(low, high, tiles, endpoint=False))
    width = left[1] - left[0]
    below, above = left - z, z - width - left
    distance = np.maximum(below, 0) + np.maximum(above, 0)
    near = distance <= (width if eta is None else np.float32(eta))
    return np.where(near, 1 - distance, 0), near * (1.0 * (below > 0) - (above > 0))


def around_breakpoints(low, high, tiles, eta):
    points = np.float32(np.add.outer([-eta, 0, eta], np.linspace(low, high, tiles + 1)).round(9)).reshape(-1, 1, 1)
    ulps = np.spacing(np.maximum(np.abs(points), np.float32([[1e-20], [(high - low) / tiles / 2], [high]])))
    return (points + ulps * np.arange(-3, 4, dtype=np.float32)).reshape(-1, 1)


def assert_same_sides(layer, z, outputs, slopes):
    np.testing.assert_allclose(layer.func(z), outputs, rtol=0, atol=1e-6 * max(1, np.abs(z).max()))
    inputs, weights = torch.tensor(z, requires_grad=True), np.arange(1, outputs.shape[1] + 1)
    (layer.func(inputs) * torch.from_numpy(weights)).sum().backward()
    np.testing.assert_array_equal(inputs.grad.sum(axis=1), slopes @ weights)


@given(
    low=st.sampled_from([-20, -3, -1, -0.5, 0, 0.1]),
    high=st.sampled_from([0.3, 1, 2.5, 20]),
    tiles=st.integers(2, 24),
    eta=st.sampled_from([None, 0, 0.1, 0.2, 2]),
)
def test_every_input_takes_the_side_of_float32_arithmetic(low, high, tiles, eta):
    layer = fta_tf1.FTA(
        {"name": "TCDQN", "fta_input_min": low, "fta_input_max": high, "n_tiles": tiles, "fta_eta": eta}
    )
    eta = (high - low) / tiles if eta is None else eta
    z = around_breakpoints(low, high, tiles, eta)
    assert_same_sides(layer, z, *in_float32(z, low, high, tiles, eta))


@pytest.mark.parametrize("individual", [False, True])
def test_several_tilings_reach_as_far_as_their_rounded_width(individual):
    bounds = [0.3, 1.0, 0.3]
    layer = fta_tf1.FTA(ON_A_JUMP | {"n_tilings": 3, "drawn_bounds": bounds, "individual_tiling": individual})
    z = np.concatenate([around_breakpoints(-bound, bound, 10, bound / 5) for bound in bounds])
    outputs, slopes = np.concatenate([in_float32(z, -bound, bound, 10) for bound in bounds], axis=-1)
    assert_same_sides(layer, np.tile(z, 3) if individual else z, outputs, slopes)


def test_a_float64_input_takes_the_side_of_its_float32():
    z = around_breakpoints(-1, 1, 10, 0.2)
    z = (z + np.spacing(z).astype(float) * [-0.501, -0.5, -0.499, 0, 0.499, 0.5, 0.501]).reshape(-1, 1)
    np.testing.assert_allclose(fta_tf1.FTA(ON_A_JUMP).func(z), in_float32(np.float32(z), -1, 1, 10, 0.2)[0], atol=1e-6)


def test_the_core_and_the_tiling_attribute_stay_exact():
    layer = fta_tf1.FTA(ON_A_JUMP)
    np.testing.assert_allclose(layer.func(np.float32([0])), AT_ZERO, atol=1e-6)
    assert layer.tiling == fta.Tiling(-1, 1, 10)
    assert fta.activate(np.float32([0]), layer.tiling)[3] == pytest.approx(0.8)


def test_the_penalty_begins_at_the_bound_itself():
    layer = fta_tf1.FTA(ON_A_JUMP | {"outofbound_reg": 1.0})
    layer.func(np.float32([[1, np.nextafter(np.float32(1), 2), -1]]))
    assert layer.fta_loss == np.nextafter(np.float32(1), 2)


def test_a_keras_config_keeps_the_jumps():
    inputs = keras.Input((1,))
    model = keras.models.model_from_json(keras.Model(inputs, fta_tf1.FTA(ON_A_JUMP).func(inputs)).to_json())
    np.testing.assert_allclose(model(np.zeros((1, 1)))[0], AT_ZERO, atol=1e-6)


@pytest.mark.parametrize("to", ["numpy", "torch", "keras", "flax"])
def test_a_pickled_network_keeps_the_jumps(recording, to):
    run = recording("fta_pre_relu")
    run.check(pickle.loads(pickle.dumps(run.load(to))), to)


def test_pickles_name_only_the_modules_of_public_classes(recording):
    public = {each.__module__ for each in (fta.Tiling, fta_tf1.FTA, fta_tf1.NumpyNetwork)}
    layer, network = fta_tf1.FTA(ON_A_JUMP | {"actfunctypeFTA": "clip"}), recording("ddpg_fta").load("numpy")
    for each in layer, layer.func, network:
        texts = {text for _, text, _ in pickletools.genops(pickle.dumps(each)) if isinstance(text, str)}
        assert {text for text in texts if text.startswith(("fta.", "fta_tf1"))} <= public
    np.testing.assert_allclose(pickle.loads(pickle.dumps(layer.func))(np.float32([0])), AT_ZERO, atol=1e-6)


class TestMovedTiling:
    def test_has_the_same_lines_between_other_thresholds(self):
        tiling = MovedTiling(0, 2, 2, 0.5, thresholds=THRESHOLDS)
        z = np.float32([[1.0625], [1.125], [1.625], [1.75], [2.5]])
        assert fta.activate(z, tiling).tolist() == [[1, 1], [0.875, 1], [0.375, 1], [0, 1], [0, 0]]

    def test_differs_from_other_tilings_and_equals_its_stored_copies(self):
        tiling = MovedTiling(0, 2, 2, 0.5, thresholds=THRESHOLDS)
        others = fta.Tiling(0, 2, 2, 0.5), MovedTiling(0, 2, 2, 0.5, thresholds=np.add(THRESHOLDS, 0.125))
        as_json = tiling_from_json(json.loads(json.dumps(tiling_to_json(tiling))))
        assert len({tiling, *others}) == 3
        assert {as_json, pickle.loads(pickle.dumps(tiling)), copy.copy(tiling)} == {tiling}
        assert repr(tiling).startswith("MovedTiling(low=0.0, high=2.0")

    @pytest.mark.parametrize(
        ("thresholds", "message"),
        [
            (np.transpose(THRESHOLDS), r"has shape \(2, 4\)"),
            ([THRESHOLDS] * 2, "for 2 units, but the bounds for 1"),
            (THRESHOLDS[::-1], "rise"),
            (np.flip(THRESHOLDS, 1), "rise"),
            (np.add(THRESHOLDS, np.nan), "finite"),
        ],
    )
    def test_refuses_thresholds_that_do_not_fit(self, thresholds, message):
        with pytest.raises(ValueError, match=message):
            MovedTiling(0, 2, 2, 0.5, thresholds=thresholds)
