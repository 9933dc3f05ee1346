"""`copy_weights` on what agents are made of. The copies are judged by calling both models."""

import itertools

import gymnasium
import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import torch
from flax import linen, nnx
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

import fta
import fta_keras
import fta_torch
from fta_conformance import compare, copy_weights
from tests.porting.architectures import trained
from tests.porting.models import (
    ACTION,
    BOARDS,
    NNX,
    SEQUENCES,
    ZEROS,
    Torch,
    X,
    assert_same,
    bound,
    called,
    functional,
    linear,
)

pytestmark = pytest.mark.filterwarnings("error:The target's:UserWarning")

RANDOM = np.random.default_rng(1)


def policy():
    def heads(self, x):
        hidden = self.body(x).tanh()
        hidden = hidden + self.block(hidden).relu()
        return self.mu(hidden), self.log_std(self.more(hidden))

    sizes = {"body": (4, 6), "block": (6, 6), "mu": (6, 2), "more": (6, 6), "log_std": (6, 2)}
    return Torch(heads, **{name: nn.Linear(*size) for name, size in sizes.items()})


def keras_policy(*, named):
    def heads(x):
        def dense(size, name, activation=None):
            return layers.Dense(size, activation, name=name if named else None)

        hidden = dense(6, "body", "tanh")(x)
        hidden = hidden + dense(6, "block", "relu")(hidden)
        return [dense(2, "mu")(hidden), dense(2, "log_std")(dense(6, "more")(hidden))]

    return functional(heads, (4,))


@pytest.mark.parametrize("example", [None, X, X[:1], np.zeros((1, 4))], ids=["none", "rows", "one", "zeros"])
@pytest.mark.parametrize("named", [True, False])
def test_heads_and_a_residual_block_reach_functional_keras(named, example):
    source, target = policy(), keras_policy(named=named)
    copy_weights(source, target, example)
    assert_same(source, target, X)


def test_an_order_that_cannot_be_known_is_refused_until_pairs_settle_it():
    def two(self, x, y):
        return self.first(x), self.second(y)

    source = Torch(two, first=nn.Linear(4, 2), second=nn.Linear(4, 2))
    target = nnx.clone(NNX(lambda self, x, y: (self.z(x), self.a(y)), z=linear(4, 2), a=linear(4, 2)))
    with pytest.raises(ValueError, match=r"Linear 'first', Linear 'second' have one shape.*pairs="):
        copy_weights(source, target)
    with pytest.raises(ValueError, match="'third', which is not one layer of the source"):
        copy_weights(source, target, pairs={"third": "z"})
    with pytest.raises(ValueError, match="gives other outputs"):
        copy_weights(source, target, (X, -X), pairs={"first": "a"})
    assert not called(target, X, X).any()
    copy_weights(source, target, pairs={"first": "z"})
    assert_same(source, target, X, -X)


@pytest.mark.parametrize(("first", "second"), [("fc1", "fc2"), ("fc0", "fc1"), ("z", "a")])
def test_layers_that_are_defined_in_another_order_are_not_crossed(first, second):
    source = Torch(lambda self, x: self.fc2(self.fc1(x).relu()), fc1=nn.Linear(4, 4), fc2=nn.Linear(4, 4))
    parts = {second: linear(4, 4), first: linear(4, 4)}
    target = NNX(lambda self, x: getattr(self, second)(nnx.relu(getattr(self, first)(x))), **parts)
    copy_weights(source, target)
    assert_same(source, target, X)


def test_names_decide_a_tie_so_that_swapped_outputs_are_refused():
    source = Torch(lambda self, x: (self.mu(x), self.std(x)), mu=nn.Linear(4, 2), std=nn.Linear(4, 2))
    target = NNX(lambda self, x: (self.std(x), self.mu(x)), mu=linear(4, 2), std=linear(4, 2))
    with pytest.raises(ValueError, match="two heads are swapped"):
        copy_weights(source, target, X)


def test_a_guess_that_no_output_confirms_is_refused():
    source = Torch(lambda self, x: self.used(x), used=nn.Linear(4, 1), b=nn.Linear(4, 2), c=nn.Linear(4, 2))
    target = NNX(lambda self, x: self.used(x), used=linear(4, 1), y=linear(4, 2), z=linear(4, 2))
    with pytest.raises(ValueError, match="do not affect the example's outputs"):
        copy_weights(source, target, X)


def test_an_ensemble_of_ten_is_sorted_out():
    def ensemble(name, order):
        def members(self, x):
            results = {at: getattr(self, name)[at](x) for at in range(10)}
            return torch.cat([results[at] for at in order], 1)

        networks = (nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 1)) for _ in range(10))
        return Torch(members, **{name: nn.ModuleList(networks)})

    source, target = ensemble("heads", range(10)), ensemble("members", RANDOM.permutation(10))
    copy_weights(source, target, X)
    assert_same(source, target, X)


def spaces():
    return gymnasium.spaces.Box(-9, 9, (4,)), gymnasium.spaces.Box(-1, 1, (2,)), lambda _: 0.0


def test_stable_baselines_twin_critics_go_to_keras_and_linen():
    def twins(dense, joined):
        return [dense(1)(keras.ops.relu(dense(6)(keras.ops.relu(dense(6)(joined))))) for _ in range(2)]

    def in_linen(self, state, action):
        joined = jnp.concatenate([state, action], -1)
        return [
            linen.Sequential(
                [linen.Dense(6, **ZEROS), nnx.relu, linen.Dense(6, **ZEROS), nnx.relu, linen.Dense(1, **ZEROS)]
            )(joined)
            for _ in range(2)
        ]

    source = TD3Policy(*spaces(), net_arch=[6, 6]).critic
    in_keras = functional(lambda *inputs: twins(layers.Dense, layers.Concatenate()(inputs)), (4,), (2,))
    copy_weights(source, in_keras)
    assert_same(source, in_keras, X, ACTION)
    target = bound(in_linen, X, ACTION)
    with pytest.raises(ValueError, match="Pass an example"):
        copy_weights(source, target)
    copy_weights(source, target, (X, ACTION))
    assert_same(source, target, X, ACTION)


def test_stable_baselines_actor_critic_goes_to_nnx_with_its_log_std():
    def act(self, x):
        mean, value = self.mean(nnx.tanh(self.actor(x))), self.value(nnx.tanh(self.critic(x)))
        return mean, value, jnp.full(len(x), -jnp.sum(self.spread[...] + np.log(2 * np.pi) / 2))

    source = trained(ActorCriticPolicy(*spaces(), net_arch=[6]))
    parts = {"critic": linear(4, 6), "actor": linear(4, 6), "value": linear(6, 1), "mean": linear(6, 2)}
    target = NNX(act, spread=nnx.Param(jnp.zeros((1, 2))), **parts)
    copy_weights(source, target, X)
    assert_array_equal(target.spread[0], source.log_std.detach())
    assert_array_equal(target.critic.kernel[...], source.mlp_extractor.value_net[0].weight.detach().T)
    assert (result := compare(source, target, X)).passed, result


def minatar(padding=0):
    side = 8 + 2 * padding
    parts = nn.Conv2d(4, 6, 3, padding=padding), nn.BatchNorm2d(6), nn.ReLU(), nn.Flatten(), nn.Linear(6 * side**2, 3)
    model = trained(nn.Sequential(*parts)).eval()
    model[1].bias.data[:2] = -9  # These channels are never on.
    return model


def keras_minatar(*first, padding="valid"):
    parts = layers.Conv2D(6, 3, padding=padding), layers.BatchNormalization(epsilon=1e-5), layers.ReLU()
    return keras.Sequential([keras.Input((10, 10, 4)), *first, *parts, layers.Flatten(), layers.Dense(3)])


def test_a_flatten_comes_out_right_even_for_features_that_the_example_leaves_off():
    def in_linen(self, x, train=True):
        hidden = linen.Conv(6, (3, 3), padding="VALID", **ZEROS)(x.transpose(0, 2, 3, 1))
        return linen.Dense(3, **ZEROS)(nnx.relu(linen.BatchNorm(not train)(hidden)).reshape(len(x), -1))

    chain = minatar(), keras_minatar(), bound(in_linen, BOARDS), minatar()
    chain[3][4].reset_parameters()
    copy_weights(chain[0], chain[1])
    copy_weights(chain[0], chain[2], BOARDS)
    copy_weights(chain[2], chain[3], BOARDS[:1])
    assert_allclose(called(chain[1], BOARDS.transpose(0, 2, 3, 1)), called(chain[0], BOARDS), atol=1e-5)
    expected = chain[0][4].weight.detach().reshape(3, 6, 64).permute(2, 1, 0).reshape(-1, 3)
    assert_array_equal(chain[1].layers[-1].kernel, expected)
    assert torch.equal(chain[3][4].weight, chain[0][4].weight)
    result = compare(chain[0], chain[1], BOARDS)
    assert result.passed, result
    assert "given to b with their channels last" in str(result)
    assert "momentum is 0.1 in a and 0.99 in b" in str(result)
    chain[1].layers[-1].kernel.assign(chain[0][4].weight.detach().T)
    assert "Linear '4'" in str(compare(chain[0], chain[1], BOARDS)).splitlines()[1]


def test_a_flatten_is_followed_through_a_concatenation_a_norm_and_fta():
    def in_torch(self, board, x):
        return self.head(self.norm(torch.cat([x, self.conv(board).flatten(1)], 1)))

    def in_keras(board, x):
        hidden = layers.Flatten()(layers.DepthwiseConv2D(4, 3, depth_multiplier=2)(board))
        normal = layers.LayerNormalization(epsilon=1e-5)(layers.Concatenate()([x, hidden]))
        return layers.Dense(2)(fta_keras.FTA.from_tiling(tiling)(normal))

    tiling = fta.Tiling(-2, 2, 4)
    parts = {"conv": nn.Conv2d(4, 8, 4, 3, groups=4), "norm": nn.LayerNorm(76)}
    source, target = (
        Torch(in_torch, head=fta_torch.FTALinear(76, 2, tiling), **parts),
        functional(in_keras, (10, 10, 4), (4,)),
    )
    copy_weights(source, target, (BOARDS, X))
    assert_allclose(called(target, -BOARDS.transpose(0, 2, 3, 1), X), called(source, -BOARDS, X), atol=1e-5)


def test_padding_may_be_a_layer_of_its_own_and_another_padding_is_named():
    for target in (keras_minatar(layers.ZeroPadding2D()), keras_minatar(padding="same")):
        copy_weights(source := minatar(1), target, BOARDS)
        assert_allclose(called(target, BOARDS.transpose(0, 2, 3, 1)), called(source, BOARDS), atol=1e-5)
    with pytest.raises(ValueError, match=r"padding is \(\(0, 0\), \(0, 0\)\) in the source and \(\(1, 1\), \(1, 1\)\)"):
        copy_weights(minatar(), target, BOARDS)
    strided = keras.Sequential([keras.Input((10, 10, 4)), layers.Conv2D(6, 3, 2, "same")])
    before = strided.get_weights()
    for example in (None, BOARDS):
        with pytest.raises(ValueError, match=r"padding is .* in the source and same in the target"):
            copy_weights(nn.Conv2d(4, 6, 3, 2, 1), strided, example)
    np.testing.assert_equal(strided.get_weights(), before)


def recurrent(kind, **options):
    def last(self, x):
        return self.rnn(x.transpose(0, 1))[0][-1]

    return Torch(last, rnn=getattr(nn, kind)(4, 5, **options))


@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
def test_a_recurrent_layer_goes_round_the_frameworks(kind):
    def in_linen(self, x):
        cell = getattr(linen, f"{kind}Cell")(5, recurrent_kernel_init=ZEROS["kernel_init"], **ZEROS)
        if kind == "GRU":
            return linen.RNN(cell)(x)[:, -1]
        state = (jnp.zeros((len(x), 5)),) * 2
        for step in range(3):
            state, last = cell(state, x[:, step])
        return last

    chain = [recurrent(kind), functional(getattr(layers, kind)(5), (3, 4)), bound(in_linen, SEQUENCES), recurrent(kind)]
    chain[-1].rnn.reset_parameters()
    for (source, target), example in zip(itertools.pairwise(chain), (None, SEQUENCES, SEQUENCES), strict=True):
        copy_weights(source, target, example)
        assert_same(chain[0], target, SEQUENCES)
    assert "gradients agree in 1 layer." in str(compare(chain[0], chain[1], SEQUENCES))


@pytest.mark.parametrize("cell", ["LSTMCell", "OptimizedLSTMCell", "GRUCell"])
def test_nnx_cells_take_pytorchs(cell):
    def step(self, x):
        state = jnp.tile(x, 2)[:, :5]
        return self.cell((state, state) if "LSTM" in cell else state, x)[1]

    def torch_step(self, x):
        state = x.tile(2)[:, :5]
        return self.cell(x, (state, state))[0] if "LSTM" in cell else self.cell(x, state)

    source = Torch(torch_step, cell=getattr(nn, cell.removeprefix("Optimized"))(4, 5))
    target = NNX(
        step, cell=getattr(nnx, cell)(4, 5, recurrent_kernel_init=ZEROS["kernel_init"], rngs=nnx.Rngs(0), **ZEROS)
    )
    if cell == "GRUCell":
        with pytest.raises(ValueError, match="new gate's recurrent bias that is not zero"):
            copy_weights(source, target, X)
        source.cell.bias_hh.data[10:] = 0
    copy_weights(source, target, X)
    assert_same(source, target, X)


def test_a_stack_of_recurrent_layers_in_both_directions_is_taken_apart():
    source = Torch(lambda self, x: self.rnn(x)[0], rnn=nn.LSTM(4, 2, 2, batch_first=True, bidirectional=True))
    stack = [layers.Bidirectional(layers.LSTM(2, return_sequences=True)) for _ in range(2)]
    copy_weights(source, target := keras.Sequential([keras.Input((3, 4)), *stack]), SEQUENCES)
    assert_same(source, target, SEQUENCES)


@pytest.mark.parametrize(
    ("setting", "example"), [({"reset_after": False}, None), ({"recurrent_activation": "hard_sigmoid"}, SEQUENCES)]
)
def test_another_form_of_gate_is_named(setting, example):
    with pytest.raises(ValueError, match=r"reset_after is True in the source and False|sigmoid in the source and hard"):
        copy_weights(recurrent("GRU"), functional(layers.GRU(5, **setting), (3, 4)), example)


def test_a_refused_copy_takes_back_the_weights_and_the_epsilon():
    source = trained(nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Tanh(), nn.Linear(4, 2)))
    target = keras.Sequential(
        [keras.Input((4,)), layers.Dense(4), layers.LayerNormalization(), layers.ReLU(), layers.Dense(2)]
    )
    before = target.get_weights()
    with pytest.raises(ValueError, match=r"outputs differ is the source's Tanh '2' \(the target's ReLU"):
        copy_weights(source, target, X)
    np.testing.assert_equal(target.get_weights(), before)
    assert target.layers[1].epsilon == 1e-3


@pytest.mark.parametrize("rate", [0.0, 0.25, 0.5])
def test_another_rate_of_dropout_is_named(rate):
    source, x = nn.Sequential(nn.Linear(3, 2), nn.Dropout(0.25)), np.random.default_rng(0).normal(size=(30, 3))
    module, rngs = linen.Sequential([linen.Dense(2), linen.Dropout(rate, deterministic=True)]), nnx.Rngs(0)
    for target in (
        keras.Sequential([keras.Input((3,)), keras.layers.Dense(2), keras.layers.Dropout(rate)]),
        nnx.Sequential(nnx.Linear(3, 2, rngs=rngs), nnx.Dropout(rate, rngs=rngs)),
        module.bind(module.init(jax.random.key(0), x)),
    ):
        copy_weights(source, target, x)
        result = compare(source, target, x)
        assert result.passed
        assert (f"other rates: 0.25 in a, and {rate or 'none'} in b" in str(result)) == (rate != 0.25)
