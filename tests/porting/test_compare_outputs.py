"""Each output is judged by itself, and inputs and outputs pair by name."""

import copy
from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf
import torch
from torch import nn

import fta_torch
from fta_conformance import compare, copy_weights
from tests.porting.architectures import trained

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.standard_normal((2, 192, 6), np.float32)
KERNEL, OTHER = RANDOM.standard_normal((2, 6, 6), np.float32)
IDS = RANDOM.integers(50, size=(192, 2))


def product(x, kernel=KERNEL):
    """It rounds otherwise than `x @ kernel` does."""
    return (x.astype(float) @ kernel).astype("float32")


MASKS = {
    "filled": lambda logits, legal: np.where(legal, logits, np.float32(-1e9)),
    "infinite": lambda logits, legal: np.where(legal, logits, -np.inf),
    "added": lambda logits, legal: logits + (1 - legal) * np.float32(-1e9),
    "mild": lambda logits, legal: logits + (1 - legal) * np.float32(-1e4),
}


@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_a_mask_hides_no_difference(mask, share):
    inputs = X, np.float32(np.random.default_rng(1).random(X.shape) < share)

    def verdict(logits, **options):
        return compare(lambda x, m: mask(x @ KERNEL, m), lambda x, m: mask(logits(x), m), inputs, **options).passed

    assert verdict(product)
    assert not verdict(lambda x: x @ OTHER)
    assert not verdict(lambda x: x @ KERNEL + np.float32(1e-3))
    assert not verdict(lambda x: x @ OTHER, tolerance=0.01)


@pytest.mark.parametrize("join", [tuple, np.hstack])
@pytest.mark.parametrize("rows", [1, 192])
def test_a_large_output_hides_no_difference_in_a_small_one(join, rows):
    def model(policy, log_std=-0.5):
        return lambda x: join([1e6 * (x @ OTHER), policy(x)[:, :1], np.full((len(x), 1), log_std, "float32")])

    original = model(lambda x: x @ KERNEL)
    assert compare(original, model(product), X[:rows]).passed
    assert not compare(original, model(lambda x: product(x) + np.float32(1e-3)), X[:rows]).passed
    assert not compare(original, model(product, -0.501), X[:rows]).passed


@pytest.mark.parametrize("fill", [-1e4, -1e9, -np.inf])
def test_a_mask_that_is_given_as_an_offset_hides_no_difference(fill):
    inputs = X, np.where(Y > 0, 0, np.float32(fill))
    assert compare(lambda x, mask: x @ KERNEL + mask, lambda x, mask: product(x) + mask, inputs).passed
    assert not compare(lambda x, mask: x @ KERNEL + mask, lambda x, mask: 1.001 * product(x) + mask, inputs).passed


def test_large_rows_hide_no_difference_in_the_others():
    x = np.where(np.arange(192)[:, None] % 3, 1e6 * X, X)
    assert compare(lambda x: x @ KERNEL, product, x).passed
    assert len(compare(lambda x: x @ KERNEL, lambda x: product(x) + np.float32(1e-3), x).fault_rows) > 32


def test_a_large_output_hides_no_wrong_gradient_of_a_small_one():
    assert not compare(lambda x: (1e7 * x, x.sin()), lambda x: (1e7 * x, x.sin().detach()), torch.tensor(X)).passed


def deep(activation, scale, *last):
    torch.manual_seed(0)
    hidden = [layer for _ in range(5) for layer in (activation(), nn.Linear(32, 32))]
    model = nn.Sequential(nn.Linear(6, 32), *hidden, *last)
    for each in model.parameters():
        each.data *= scale
    return model


@pytest.mark.parametrize("rows", [1, 192])
@pytest.mark.parametrize(
    "design",
    [(nn.Sigmoid, 1), (nn.ReLU, 1, nn.ReLU()), (nn.ReLU, 4, nn.Tanh()), (nn.ReLU, 4, nn.LogSoftmax(1))],
    ids=["flat", "sparse", "saturated", "certain"],
)
def test_small_outputs_with_large_terms_are_allowed_their_rounding(design, rows):
    assert (result := compare(deep(*design), deep(*design).double(), X[:rows])).passed, result


class Heads(NamedTuple):
    sigma: object
    mu: object


def test_outputs_pair_by_name():
    def a(t):
        return {"mu": t, "sigma": 2 * t}

    result = compare(a, lambda t: {"log_std": t, "mu": 2 * t}, X)
    assert str(result) == "FAILED: a has the outputs 'mu', 'sigma', and b has 'log_std', 'mu'."
    assert compare(a, lambda t: {"sigma": 2 * t, "mu": t}, X).passed
    assert compare(a, lambda t: Heads(2 * t, t), X).passed
    assert "output 'sigma'" in str(compare(a, lambda t: Heads(3 * t, t), X))
    swapped = compare(lambda t: {"sigma": 2 * t, "mu": t}, lambda t: (t, 2 * t), X)
    assert (swapped.passed, "a's output 'sigma' is b's output 1" in str(swapped)) == (False, True)


def test_outputs_without_rows_first_are_understood():
    def model(log_std):
        return lambda x: (x, x[None, :, :2], np.float32(log_std))

    assert compare(model([1, 2]), lambda x: (x, x[:, :2], np.tile([1.0, 2], (len(x), 1))), X[:2]).passed
    assert not compare(model([1, 2]), model([1, 3]), X[:2]).passed


def test_inputs_pair_by_name():
    inputs = {"state": X, "action": Y}
    assert compare(lambda action, state: state - action, lambda both: both["state"] - both["action"], inputs).passed
    assert compare(lambda state, action: state - action, lambda action, state: state - action, (X, Y)).passed
    assert not compare(lambda state, action: state - action, lambda action, state: action - state, inputs).passed
    assert compare(lambda x, state: x - state[1], lambda x, pair: x - pair[-1], (X, (X, Y))).passed


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.value, self.mu = nn.Linear(6, 2), nn.Linear(6, 2)

    def forward(self, state, goal):
        return {"value": self.value(state - 2 * goal), "mu": self.mu(state)}


def test_an_onnx_export_keeps_the_order_of_a_dict():
    model = trained(Agent()).eval()
    exported = torch.onnx.export(model, (torch.tensor(X), torch.tensor(Y)), verbose=False)
    for inputs in ((X, Y), {"goal": Y, "state": X}):
        assert (result := compare(model, exported, inputs)).passed, result
    with pytest.raises(ValueError, match=r"b has the inputs \['state', 'goal'\], but got \['x', 'goal'\]"):
        compare(lambda x, goal: x, exported, {"x": X, "goal": Y})
    assert not compare(lambda *x: dict(reversed(model(*x).items())), exported, (torch.tensor(X), Y)).passed


@pytest.mark.parametrize("as_dict", [False, True])
def test_a_litert_export_is_read_through_its_signature(as_dict):
    state, goal, extra = (keras.Input((6,), name=name) for name in ("state", "goal", "extra"))
    heads = {name: keras.layers.Dense(2, name=name)(state - at * goal + extra**at) for at, name in enumerate("zbma")}
    model = keras.Model([state, goal, extra], heads if as_dict else list(heads.values()))
    exported = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    for inputs in ((X, Y, X * Y), {"extra": X * Y, "state": X, "goal": Y}):
        assert (result := compare(exported, model, inputs)).passed, result
    assert "given to b as state, goal, extra" in str(compare(lambda s, g, e: model([s, g, e]), exported, (X, Y, X * Y)))
    model.get_layer("m").bias.assign([0, 1e-3])
    assert "output 'm'" in str(compare(model, exported, (X, Y, X * Y)))


def test_a_tolerance_serves_a_quantized_export():
    model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(3)])
    copy_weights(trained(nn.Sequential(nn.Linear(6, 16), nn.Linear(16, 3))), model)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: [[X]]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    exported = converter.convert()
    assert not compare(model, exported, X).passed
    assert (result := compare(model, exported, X, tolerance=0.1)).passed, result
    model.layers[1].bias.assign([0, 0, 0])
    assert not compare(model, exported, X, tolerance=0.1).passed


@pytest.mark.parametrize("activation", [nn.ReLU(), fta_torch.FTA(-3, 3, 6)], ids=["ReLU", "FTA"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.01), (torch.bfloat16, 0.06)])
def test_a_tolerance_serves_half_precision(dtype, tolerance, activation):
    width = activation(torch.zeros(1, 8)).shape[1]
    model = trained(nn.Sequential(nn.Linear(6, 8), activation, nn.Linear(width, 3)))
    half = copy.deepcopy(model).to(dtype)
    assert not compare(model, half, X).passed
    assert (result := compare(model, half, X, tolerance=tolerance)).passed, result
    half[0].bias.requires_grad_(False)
    assert "bias is frozen in b" in str(compare(model, half, X, tolerance=tolerance))
    half[2].bias.data[0] += 0.3
    assert "Linear '2'" in str(result := compare(model, half, X, tolerance=tolerance))
    assert len(result.fault_rows) > 150


@pytest.mark.parametrize("tolerance", [-1, 1, np.nan, "0.1"])
def test_a_tolerance_that_means_nothing_is_refused(tolerance):
    with pytest.raises(ValueError, match="tolerance is a share"):
        compare(np.sin, np.sin, X, tolerance=tolerance)


class Detach(nn.Module):
    def forward(self, x):
        return x.detach()


def test_behind_integer_inputs_the_weights_gradients_are_compared():
    model = trained(nn.Sequential(nn.Embedding(60, 4), nn.Flatten(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2)))
    layers = keras.layers.Embedding(60, 4), keras.layers.Flatten(), keras.layers.Dense(8, "relu", name="middle")
    other = keras.Sequential([keras.Input((2,), dtype="int32"), *layers, keras.layers.Dense(2)])
    copy_weights(model, other)
    assert "gradients agree in 3 layers" in str(compare(model, other, IDS))
    detached = compare(nn.Sequential(model[:2], Detach(), model[2:]), other, IDS)
    assert (detached.passed, "Embedding '0.0'" in str(detached), "no gradient in a" in str(detached)) == (
        False,
        True,
        True,
    )
    layers[2].trainable = False
    assert "Linear '2' (b's Dense 'middle'): its bias is frozen in b" in str(compare(model, other, IDS))
    layers[2].trainable, model[0].weight.data[55] = True, 9
    assert "would not on others.\nThe first layer that differs is a's Embedding '0'" in str(compare(model, other, IDS))


def test_layers_that_are_cut_up_differently_pass_and_are_listed():
    whole = trained(nn.Sequential(nn.Linear(6, 6), nn.Linear(6, 4)))
    parts = Agent()
    parts.body = copy.deepcopy(whole[0])
    parts.forward = lambda x: torch.cat([parts.value(z := parts.body(x)), parts.mu(z)], 1)
    for part, rows in ((parts.value, slice(2)), (parts.mu, slice(2, 4))):
        part.load_state_dict({name: each[rows] for name, each in whole[1].state_dict().items()})
    assert (result := compare(whole, parts, X)).passed
    assert "a's Linear '1'." in str(result)
    assert "b's Linear 'value', Linear 'mu'." in str(result)
