"""`copy_weights` accounts for every array of both models, and neither function leaves a trace in one."""

import copy
import sys
import warnings

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import torch
from flax import linen, nnx
from keras import layers
from numpy.testing import assert_allclose
from torch import nn

from fta_conformance import compare, copy_weights
from tests.porting.architectures import trained
from tests.porting.models import NNX, SEQUENCES, ZEROS, Torch, X, assert_same, attention_pair, bound, called, linear

pytestmark = pytest.mark.filterwarnings("error:The (target's|copy is):UserWarning")


@pytest.mark.parametrize("box", [linen.with_partitioning, linen.with_logical_partitioning])
def test_boxed_linen_weights_are_copied_and_stay_boxed(box):
    def boxed(self, x):
        return linen.Dense(2, kernel_init=box(nnx.initializers.ones, ("a", "b")))(x)

    source, middle, target = trained(nn.Linear(4, 2)), bound(boxed, X), nn.Linear(4, 2)
    copy_weights(source, middle)
    copy_weights(middle, target)
    assert_same(source, middle, X)
    assert torch.equal(target.weight, source.weight)
    assert middle.variables["params"]["Dense_0"]["kernel"].names == ("a", "b")
    assert "gradients agree in 1 layer." in str(compare(source, middle, X))


def test_a_plain_array_in_nnx_is_copied_or_named():
    def scaled(values):
        return NNX(lambda self, x: self.first(x) * self.scale, first=linear(4, 2), scale=values)

    source = Torch(scaled(None).function, first=nn.Linear(4, 2), scale=nn.Buffer(torch.ones(2)))
    copy_weights(source, target := scaled(jnp.ones(2)))
    assert_same(source, target, X)
    copy_weights(target, again := scaled(np.ones(2, "float32")))
    assert_same(source, again, X)
    with pytest.raises(ValueError, match="parameter 'scale' has no counterpart"):
        copy_weights(target, nn.Linear(4, 2))


@jax.tree_util.register_pytree_node_class
class Box:
    def __init__(self, value):
        self.value = value

    def tree_flatten(self):
        return [self.value], None

    @classmethod
    def tree_unflatten(cls, _, leaves):
        return cls(*leaves)


class WithExtraState(nn.Linear):
    def get_extra_state(self):
        return {"mean": np.ones(4)}


def quantized():
    with warnings.catch_warnings(action="ignore"):
        return torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 2)))


WRAPPED = {
    "WeightNorm.*computes": lambda: nnx.WeightNorm(linear(4, 2), rngs=nnx.Rngs(0)),
    "WeightNorm computes": lambda: nnx.WeightNorm(linear(4, 2), use_scale=False, rngs=nnx.Rngs(0)),
    "WeightNorm 'WeightNorm_0'": lambda: bound(lambda self, x: linen.WeightNorm(linen.Dense(2, **ZEROS))(x), X),
    "parameter 'held.0'": lambda: NNX(None, first=linear(4, 2), held=nnx.data(Box(nnx.Param(jnp.ones(2))))),
    "Linear '0' has weights": quantized,
    "WithExtraState has weights.*_extra_state": lambda: WithExtraState(4, 2),
    "ParametrizedLinear computes": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(4, 2)),
}


@pytest.mark.parametrize("message", WRAPPED)
def test_wrapped_weights_are_refused_by_name_on_either_side(message):
    one, other, plain = WRAPPED[message](), WRAPPED[message](), nn.Linear(4, 2)
    for source, target in ((one, other), (one, plain), (plain, one)):
        with pytest.raises(ValueError, match=message):
            copy_weights(source, target)


@pytest.mark.parametrize("affine", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_rms_norm_without_an_epsilon_has_that_of_its_dtype(dtype, affine):
    source, target = (nn.Sequential(nn.Linear(4, 4, False), nn.RMSNorm(4, eps, affine)).to(dtype) for eps in (None, 1))
    with pytest.warns(UserWarning, match="takes the source's epsilon"):
        copy_weights(source, target)
    x = torch.tensor(X * 1e-7, dtype=dtype)
    assert torch.equal(source(x), target(x))


@pytest.mark.parametrize("mode", ["circular", "reflect"])
def test_flaxs_other_paddings_are_known(mode):
    source = trained(nn.Conv1d(4, 2, 3, padding=1, padding_mode=mode))
    copy_weights(source, target := nnx.Conv(4, 2, 3, padding=mode.upper(), rngs=nnx.Rngs(0), **ZEROS))
    assert_allclose(called(target, SEQUENCES), called(source, SEQUENCES.mT).mT, atol=1e-5)
    with pytest.raises(ValueError, match=f"padding mode is zeros in the source and {mode}"):
        copy_weights(nn.Conv1d(4, 2, 3, padding=1), target)


@pytest.mark.parametrize(("window", "shape", "example"), [((2, 1), (3, 1, 4), None), ((2, 4), (3, 4, 1), SEQUENCES)])
def test_a_convolution_over_one_axis_may_be_stored_with_two(window, shape, example):
    parts = layers.Reshape(shape), layers.Conv2D(5, window), layers.Reshape((2, 5))
    source = keras.Sequential([keras.Input((3, 4)), *parts])
    target = Torch(lambda self, x: self.conv(x.mT).mT, conv=nn.Conv1d(4, 5, 2))
    copy_weights(source, target, example)
    assert_same(source, target, SEQUENCES)
    assert (result := compare(source, target, SEQUENCES)).passed, result
    with pytest.raises(ValueError, match=r"window is \(1, 2\) in the source and \(2, 1\)"):
        copy_weights(nn.Conv2d(4, 5, (1, 2)), nn.Conv2d(4, 5, (2, 1)))
    with pytest.raises(ValueError, match=r"kernel \(3, 4, 1\), but the target's Conv1d has kernel \(3, 1, 4\)"):
        copy_weights(nn.Conv1d(4, 1, 3, bias=False), nn.Conv1d(1, 4, 3, bias=False))


@pytest.mark.parametrize("example", [None, SEQUENCES], ids=["none", "rows"])
def test_a_skipped_layer_is_left_to_the_user(example):
    source, target = attention_pair(filled=True)
    with pytest.raises(ValueError, match=r"MultiheadAttention 'attention' has weights.*skip="):
        copy_weights(source, target, example)
    copy_weights(source, target, example, skip=["attention"])
    assert_same(source, target, SEQUENCES)
    again = trained(attention_pair(filled=False)[0], 1)
    again.attention.load_state_dict(source.attention.state_dict())
    copy_weights(target, again, SEQUENCES, skip=["mixer"])
    assert_same(source, again, SEQUENCES)


def with_prelu(last=nn.Identity, seed=0):
    parts = nn.Linear(4, 4), nn.PReLU(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), last()
    return trained(nn.Sequential(*parts), seed)


def keras_with_prelu(*more):
    behind = layers.Dense(4, "tanh", name="second"), layers.Dense(4)
    return keras.Sequential([keras.Input((4,)), layers.Dense(4), layers.PReLU(name="slope"), *behind, *more])


@pytest.mark.parametrize("example", [None, X], ids=["none", "rows"])
def test_nothing_is_guessed_behind_a_layer_that_is_not_filled(example):
    source, target = with_prelu(), keras_with_prelu()
    before = target.get_weights()
    with pytest.raises(ValueError, match=r"Linear '2', Linear '4' have one shape.*filled first"):
        copy_weights(source, target, example, skip=["1"])
    np.testing.assert_equal(target.get_weights(), before)
    with pytest.warns(UserWarning, match=r"unchecked.*Fill the target's PReLU 'slope', and then"):
        copy_weights(source, target, example, skip=["1"], pairs={"2": "second"})
    target.get_layer("slope").alpha.assign(np.full(4, source[1].weight.item()))
    assert_same(source, target, X)


def test_a_copy_around_a_filled_layer_is_checked():
    source, target = with_prelu(), with_prelu(nn.ReLU, seed=1)
    target[1].load_state_dict(source[1].state_dict())
    with pytest.raises(ValueError, match="gives other outputs"):
        copy_weights(source, target, X, skip=["1"])
    with pytest.raises(ValueError, match="target's Dense 'extra' has no counterpart"):
        copy_weights(source, keras_with_prelu(layers.Dense(4, use_bias=False, name="extra")), X, skip=["1"])


def test_a_skipped_head_keeps_its_weights_beside_one_of_the_same_shape():
    source = Torch(lambda self, x: (self.mu(x), self.std(x)), mu=nn.Linear(4, 2), std=nn.Linear(4, 2))
    target = Torch(lambda self, x: (self.p(x), self.q(x)), p=nn.Linear(4, 2), q=nn.Linear(4, 2))
    target.q.reset_parameters()
    target.p.reset_parameters()
    with pytest.raises(ValueError, match="nothing says which"):
        copy_weights(source, target, X, skip=["mu"])
    target.p.load_state_dict(source.mu.state_dict())
    copy_weights(source, target, X, skip=["mu"])
    assert_same(source, target, X)


@pytest.mark.parametrize(("skip", "error"), [("1", TypeError), (None, TypeError), (["9"], ValueError)])
def test_a_skip_that_names_nothing_is_refused(skip, error):
    with pytest.raises(error, match="skip"):
        copy_weights(with_prelu(), with_prelu(), skip=skip)


def state_of(model):
    attributes = [
        {key: len(each) if isinstance(each, dict) else each is True for key, each in vars(module).items()}
        for module in model.modules()
    ]
    return attributes, [each.tolist() for each in model.state_dict().values()]


def test_a_model_that_writes_to_its_weights_is_left_as_it_was():
    source, target = (nn.Embedding(9, 4, max_norm=1) for _ in range(2))
    before = state_of(source)
    assert source.weight.norm(dim=1).max() > 1
    copy_weights(source, target, np.arange(9))
    assert compare(source, target, np.arange(9)).passed
    assert state_of(source) == state_of(target) == before


def test_a_stateful_keras_layer_is_left_as_it_was():
    model = keras.Sequential([keras.Input((1, 4), batch_size=192), layers.SimpleRNN(2, stateful=True)])
    compare(model, model, SEQUENCES[:, :1])
    assert not np.any(model.layers[0].states[0])


@pytest.mark.parametrize("function", [compare, copy_weights])
def test_ctrl_c_at_any_call_leaves_the_models_as_they_were(function):
    source = trained(nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.LayerNorm(4)))
    target = trained(copy.deepcopy(source), 0 if function is compare else 1)
    before, places, stop = [state_of(source), state_of(target)], [], None

    def profile(frame, event, _):
        if event in ("call", "c_return") and frame.f_code.co_filename.endswith(("base.py", "torch.py", "target.py")):
            places.append((frame.f_code, frame.f_lineno))
            if places[-1] == stop and places.count(stop) == visits:
                raise KeyboardInterrupt

    def run(model):
        places.clear()
        sys.setprofile(profile)
        try:
            function(source, model, X)
        finally:
            sys.setprofile(None)

    run(copy.deepcopy(target))
    writing = "restore", "restoring", "call", "_watch", "watched", "_write", "place"
    stops = {place: -(-places.count(place) // 2) for place in dict.fromkeys(places) if place[0].co_name in writing}
    assert len(stops) > 8
    for stop, visits in stops.items():  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            run(target)
        assert [state_of(source), state_of(target)] == before, stop
        assert torch.is_grad_enabled()
