"""`compare` looks past the outputs: at hidden layers, at every trainable array, and at what it could not check."""

import copy

import jax.numpy as jnp
import keras
import numpy as np
import pytest
import torch
import transformers
from flax import linen, nnx
from keras import layers
from torch import nn

import fta_torch
from fta_conformance import compare, copy_weights
from tests.porting.models import NNX, SEQUENCES, Torch, attention_pair, bound, functional, linear

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((200, 4), np.float32)


def assert_passes(*arguments, **options):
    result = compare(*arguments, **options)
    assert result.passed, result
    return str(result)


def failure(*arguments):
    result = compare(*arguments)
    assert not result.passed, result
    return str(result)


def test_layers_in_a_plain_list_fail_with_their_names():
    a = Torch(lambda self, x: self.head(self.body[0](x)), body=nn.ModuleList([nn.Linear(4, 4)]), head=nn.Linear(4, 2))
    b = Torch(a.function, head=nn.Identity())
    b.body, b.head = [copy.deepcopy(a.body[0])], copy.deepcopy(a.head)
    for both in ((a, b), (b, a)):
        assert "unregistered Linear 'body.0'" in failure(*both, X)
    with pytest.raises(ValueError, match=r"has not registered Linear 'body.0'"):
        copy_weights(b, copy.deepcopy(b))


@pytest.mark.parametrize("make", [torch.zeros, lambda n: torch.zeros(n, requires_grad=True), nn.Buffer], ids=range(3))
def test_a_log_std_that_is_no_parameter_fails(make):
    a = Torch(lambda self, x: self.mu(x) * self.log_std.exp(), mu=nn.Linear(4, 2))
    b = copy.deepcopy(a)
    a.log_std, b.log_std = nn.Parameter(torch.zeros(2)), make(torch.zeros(2) if make is nn.Buffer else 2)
    assert "Only a has these as trainable arrays: a's parameter 'log_std'." in failure(a, b, X)


def test_a_plain_array_in_nnx_is_no_parameter():
    a = Torch(lambda self, x: x * self.gain, gain=nn.Parameter(torch.ones(4)))
    values = jnp.asarray(a.gain.detach())
    assert_passes(a, NNX(lambda self, x: x * self.gain, gain=nnx.Param(values)), X)
    assert "parameter 'gain'" in failure(a, NNX(a.function, gain=values), X)


def test_a_trainable_array_counts_where_the_outputs_are_integers():
    a = Torch(lambda self, x: self.q(x).argmax(1), q=nn.Linear(4, 3))
    b = copy.deepcopy(a)
    assert "Gradients were not compared" in assert_passes(a, b, X)
    b.unused = nn.Linear(3, 1)
    assert "Only b has these as trainable arrays: b's Linear 'unused'" in failure(a, b, X)


def policy(*middle, gain=0.01):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 16), *middle, nn.Linear(16, 3), nn.Softmax(1))
    nn.init.orthogonal_(model[-2].weight, gain)
    return model


@pytest.mark.parametrize("gain", [0.01, 0])
@pytest.mark.parametrize("affine", [True, False])
def test_a_fresh_batch_norm_that_is_left_out_or_moved_fails(affine, gain):
    a = policy(nn.BatchNorm1d(16, affine=affine), nn.ReLU(), gain=gain)
    assert_passes(a, copy.deepcopy(a).double(), X)
    assert "a's BatchNorm1d '1'" in failure(a, policy(nn.ReLU(), gain=gain), X)
    moved = policy(nn.ReLU(), nn.BatchNorm1d(16, affine=affine), gain=gain)
    assert "The inputs of a's BatchNorm1d '1' (b's BatchNorm1d '2') differ" in failure(a, moved, X)


@pytest.mark.parametrize("approximate", [False, True])
def test_a_small_head_does_not_hide_the_other_form_of_gelu(approximate):
    a = policy(nn.GELU(), gain=1e-3)
    b = nnx.Sequential(linear(4, 16), lambda z: nnx.gelu(z, approximate), linear(16, 3), nnx.softmax)
    copy_weights(a, b, X)
    result = compare(a, b, X)
    assert (result.passed, result.largest < 1e-6) == (not approximate, True)
    assert ("The inputs of a's Linear '2'" in str(result)) == approximate


def test_a_hidden_layer_is_compared_on_every_row():
    x = np.tile(X, (5, 1))
    x[777] *= 30
    a, b = policy(nn.ReLU(), gain=0), policy(nn.ReLU6(), gain=0)
    assert_passes(a, b, X)
    assert "hidden layers differ" in failure(a, b, x)


def test_a_jump_that_no_output_shows_is_no_fault():
    a = nn.Sequential(nn.Linear(4, 2), fta_torch.FTA(-2, 2, 8), nn.Linear(16, 1))
    nn.init.zeros_(a[2].weight)
    kernel, bias = (each[0].detach().double().numpy() for each in a[0].parameters())
    x = np.float32(X + np.outer(0.5 - X @ kernel - bias, kernel) / (kernel @ kernel))
    x[20:] = X[20:]
    b = copy.deepcopy(a).double()
    assert (a[:2](torch.tensor(x)) - b[:2](torch.tensor(x).double())).abs().max() > 0.1
    assert_passes(a, b, x)


def test_padded_positions_may_differ():
    def model(fill):
        def pooled(self, x, mask):
            return (self.each(torch.where(mask[..., None], self.first(x).tanh(), fill)) * mask[..., None]).sum(1)

        return Torch(pooled, first=nn.Linear(4, 5), each=nn.Linear(5, 2))

    verdict = assert_passes(model(0.0), model(3.0), (SEQUENCES, RANDOM.random((23, 3)) < 0.7))
    assert "the inputs of a's Linear 'each'" in verdict.partition("Not checked")[2]


def test_attention_passes_by_name_and_hides_no_other_fault():
    a, b = attention_pair(filled=True)
    copy_weights(a, b, SEQUENCES, skip=["attention"])
    verdict = assert_passes(a, b, SEQUENCES)
    assert "MultiheadAttention 'attention'" in verdict
    a.gain = nn.Parameter(torch.zeros(5))
    assert "trainable arrays: a's parameter 'gain'." in failure(a, b, SEQUENCES)
    del a.gain
    a.attention.in_proj_weight.requires_grad_(False)
    assert "Only b has these as trainable arrays: b's EinsumDense 'mixer/" in failure(a, b, SEQUENCES)
    a.attention.in_proj_weight.requires_grad_(True).register_hook(lambda g: g * (torch.arange(12) >= 4)[:, None])
    assert "'attention' (in_proj_weight)" in failure(a, b, SEQUENCES)


def test_two_biases_of_an_unknown_recurrent_layer_stand_for_one():
    a, b = Torch(lambda self, x: self.rnn(x)[1][0], rnn=nn.RNN(4, 5, batch_first=True)), layers.SimpleRNN(5)
    b.build((None, 3, 4))
    kernel, recurrent, *biases = (each.detach().numpy() for each in a.parameters())
    b.set_weights([kernel.T, recurrent.T, sum(biases)])
    assert "RNN 'rnn'" in assert_passes(a, b, SEQUENCES)


def test_a_transformer_passes_behind_integers_and_another_gelu_fails():
    def gpt2(activation):
        torch.manual_seed(0)
        sizes = {"vocab_size": 20, "n_positions": 8, "n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.2}
        config = transformers.GPT2Config(**sizes, activation_function=activation, use_cache=False)
        return transformers.GPT2LMHeadModel(config)

    ids = RANDOM.integers(20, size=(40, 6))
    assert_passes(gpt2("gelu_new"), gpt2("gelu_pytorch_tanh").double(), ids)
    failure(gpt2("gelu_new"), gpt2("gelu"), ids)


def test_a_model_that_reads_its_own_methods_can_be_watched():
    a = Torch(lambda self, x: self.first.forward.__func__(self.first, input=x), first=nn.Linear(4, 2))
    assert "inputs of 1 paired layer" in assert_passes(a, copy.deepcopy(a), X)


def test_a_gradient_of_nan_at_zero_is_no_kink():
    x = torch.tensor(np.where(np.arange(200)[:, None] % 9, X, 0))
    failure(lambda x: x.norm(dim=1), lambda x: x.square().sum(1).sqrt(), x)


class NoBackward(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())


@pytest.mark.parametrize("x", [X, np.arange(4)], ids=["floats", "integers"])
def test_a_gradient_that_raises_fails_between_models(x):
    a = Torch(lambda self, x: self.first(x), first=nn.Linear(4, 2) if x is X else nn.Embedding(4, 2))
    b = copy.deepcopy(a)
    b.function = lambda self, x: NoBackward.apply(self.first(x))
    assert "gradients of b could not be computed: NotImplementedError" in failure(a, b, x)
    b.function = torch.no_grad()(a.function)
    assert "gets no gradient in b" in failure(a, b, x)


def test_the_verdict_says_what_was_checked_and_what_was_not():
    a = policy(nn.BatchNorm1d(16, momentum=0.99))
    parts = layers.Dense(16, kernel_regularizer="l2"), layers.BatchNormalization(momentum=0.99, epsilon=1e-5)
    b = keras.Sequential([keras.Input((4,)), *parts, layers.GaussianNoise(0.1), layers.Dense(3, "softmax")])
    copy_weights(a, b, X)
    first, *lines, last = assert_passes(a, b, X).splitlines()
    assert first == "PASSED: a and b agree to rounding on 200 rows, in evaluation mode."
    assert "The inputs of 3 paired layers agree." in lines
    assert "momentum is 0.99 in a and 0.99 in b. These mean opposite things" in lines[-1]
    assert last == "Not checked: training mode (dropout, noise, batch statistics), regularizers and constraints."
    a[1].momentum = 0.01
    assert "momentum" not in assert_passes(a, b, X)
    assert "hidden layers and weights, since none can be seen in b" in assert_passes(a, lambda x: b(x), X)


@pytest.mark.parametrize("pool", [False, True], ids=["leaky", "pooled"])
def test_a_plain_background_on_a_kink_is_no_fault_and_hides_none(pool):
    images = np.zeros((30, 1, 6, 6), "float32")
    images[..., 3:, 3:] = RANDOM.random((30, 1, 3, 3))
    images += 2 * pool * (images == 0)  # A white background makes ties.

    def in_linen(self, x):
        hidden = linen.leaky_relu(linen.Conv(3, (3, 3), padding="VALID")(x.transpose(0, 2, 3, 1)), 0.2)
        return linen.Dense(2)((hidden.max(1) if pool else hidden.mean(1)).mean(1))

    last = nn.MaxPool2d((4 if pool else 1, 1)), nn.AdaptiveAvgPool2d(1)
    a = nn.Sequential(nn.Conv2d(1, 3, 3), nn.LeakyReLU(0.2), *last, nn.Flatten(), nn.Linear(3, 2))
    copy_weights(b := bound(in_linen, images), a, images)
    assert not a[0].bias.any()
    result = compare(a, b, images)
    assert (result.passed, len(result.jump_rows) > 15) == (True, True), result
    a[1].register_full_backward_hook(lambda _, given, __: (1.1 * given[0],))
    assert "gradients differ in a's Conv2d" in failure(a, b, images)


def test_moving_off_a_kink_does_not_excuse_a_detach_behind_a_mask():
    def model(wrap):
        return lambda x, legal: torch.softmax(wrap(x) + (1 - legal) * -1e9, 1)

    inputs = torch.tensor(X), np.float32(RANDOM.random(X.shape) < 0.7)
    failure(model(lambda x: x), model(lambda x: 0.5 * (x + x.detach())), inputs)


@pytest.mark.parametrize("channels", [2, 4])
def test_a_decoder_passes_with_its_channels_at_either_end(channels):
    def in_keras(*reshape):
        return keras.Sequential([keras.Input((4,)), layers.Dense(48), *reshape, layers.Conv2D(channels, 3, 1, "same")])

    a = nn.Sequential(nn.Linear(4, 48), nn.Unflatten(1, (3, 4, 4)), nn.Conv2d(3, channels, 3, padding=1))
    copy_weights(a, b := in_keras(layers.Reshape((3, 4, 4)), layers.Permute((2, 3, 1))), X)
    assert "channels moved first" in assert_passes(a, b, X)
    b = in_keras(layers.Reshape((4, 4, 3)))
    for example in (None, X):
        with pytest.raises(ValueError, match="a flatten or a reshape"):
            copy_weights(a, b, example)
    columns = np.arange(48).reshape(3, 4, 4).transpose(1, 2, 0).ravel()
    b.layers[0].set_weights([each.detach().numpy()[columns].T for each in a[0].parameters()])
    copy_weights(a, b, X, skip=["0"])
    assert_passes(a, b, X)


def test_a_functional_model_with_a_frozen_branch_fails():
    def model(trainable):
        keras.utils.set_random_seed(0)
        return functional(lambda x: layers.Dense(2)(x) + layers.PReLU(trainable=trainable, name="p")(x)[:, :2], (4,))

    assert "PReLU 'p'" in assert_passes(model(True), model(True), X)
    assert "Only a has these as trainable arrays: a's PReLU 'p' (alpha)" in failure(model(True), model(False), X)
