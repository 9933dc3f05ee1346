"""`copy_weights` moves what it knows, and changes nothing when it meets anything else."""

import itertools
import warnings

import jax
import keras
import numpy as np
import pytest
import torch
from flax import core, linen, nnx
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import fta
import fta_flax
import fta_flax.linen
import fta_keras
import fta_torch
from fta_conformance import copy_weights

TILING = fta.Tiling(-3, 3, 4, ramp="continuous")
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((8, 5), np.float32)
ZEROS = {"kernel_init": nnx.initializers.zeros}


def in_torch():
    layers = nn.Linear(5, 5), nn.LayerNorm(5, 0.01), fta_torch.AutoFTA(4, ramp="continuous"), nn.Linear(20, 5)
    return nn.Sequential(*layers, nn.Dropout(), nn.ReLU(), fta_torch.FTALinear(5, 2, TILING)).eval()


def in_keras():
    first = keras.Sequential([keras.layers.Dense(5), keras.layers.LayerNormalization(epsilon=0.01)])
    rest = fta_keras.AutoFTA(4, ramp="continuous"), keras.layers.Dense(5, "relu"), keras.layers.Dropout(0.5)
    return keras.Sequential([keras.Input((5,)), first, *rest, fta_keras.FTALinear(2, TILING)])


class InNNX(nnx.Module):
    """Its names are not in alphabetical order."""

    def __init__(self):
        rngs = nnx.Rngs(0)
        self.stem = nnx.List([nnx.Linear(5, 5, rngs=rngs, **ZEROS), nnx.LayerNorm(5, epsilon=0.01, rngs=rngs)])
        self.auto = fta_flax.AutoFTA(4, ramp="continuous", use_running_average=True)
        self.middle = nnx.Sequential(nnx.Linear(20, 5, rngs=rngs, **ZEROS), nnx.relu)
        self.dropout = nnx.Dropout(0.5, deterministic=True, rngs=rngs)
        self.head = fta_flax.FTALinear(5, 2, TILING, rngs=rngs, **ZEROS)

    def __call__(self, x):
        return self.head(self.dropout(self.middle(self.auto(self.stem[1](self.stem[0](x))))))


class InLinen(linen.Module):
    @linen.compact
    def __call__(self, x):
        z = linen.LayerNorm(0.01)(linen.Dense(5, **ZEROS)(x))
        features = fta_flax.linen.AutoFTA(4, ramp="continuous", use_running_average=True)(z)
        return fta_flax.linen.FTALinear(2, TILING, **ZEROS)(linen.relu(linen.Dense(5, **ZEROS)(features)))


def bound(module):
    return module.bind(module.init(jax.random.key(0), X))


MODELS = {"torch": in_torch, "keras": in_keras, "nnx": InNNX, "linen": lambda: bound(InLinen())}


def output(model):
    if isinstance(model, linen.Module):
        return model.unbind()[0].apply(model.variables, X)
    return model(torch.tensor(X)).detach() if isinstance(model, nn.Module) else model(X)


def trained():
    model = in_torch()
    model.load_state_dict(
        {
            name: torch.tensor(RANDOM.normal(0, 0.5, x.shape))
            for name, x in model.state_dict().items()
            if torch.is_tensor(x)
        },
        strict=False,
    )
    model[2].running_state.copy_(torch.tensor([7, 0.3]))
    return model


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("first", "second"), [("keras", "nnx"), ("nnx", "linen")])
def test_a_model_goes_round_the_frameworks_and_returns_with_its_bits(first, second):
    chain = [trained(), MODELS[first](), MODELS[second](), in_torch()]
    for source, target in itertools.pairwise(chain):
        copy_weights(source, target)
        assert_allclose(output(target), output(chain[0]), atol=1e-5)
    torch.testing.assert_close(chain[-1].state_dict(), chain[0].state_dict(), atol=0, rtol=0)


def test_the_target_shares_no_memory_with_the_source():
    source, target = trained(), InNNX()
    copy_weights(source, target)
    before = np.array(output(target))
    for each in source.parameters():
        each.detach().zero_()
    assert_array_equal(output(target), before)


def test_the_target_takes_the_sources_epsilon_with_a_warning():
    x, source = X / 100, nn.LayerNorm(5)
    expected = source(torch.tensor(x)).detach()
    in_keras = keras.Sequential([keras.Input((5,)), keras.layers.LayerNormalization()])
    in_keras.predict_on_batch(x)
    in_flax = nnx.LayerNorm(5, rngs=nnx.Rngs(0))
    for target, call, default in ((in_keras, in_keras.predict_on_batch, "0.001"), (in_flax, in_flax, "1e-06")):
        with pytest.warns(UserWarning, match=f"epsilon, 1e-05, in place of {default}") as caught:
            copy_weights(source, target)
        assert caught[0].filename == __file__
        assert_allclose(call(x), expected, atol=1e-5)
    with pytest.raises(ValueError, match="Make it with epsilon=1e-05"):
        copy_weights(source, bound(linen.LayerNorm()))


def test_another_tiling_gets_a_warning_before_any_change():
    source, target = (fta_torch.FTALinear(5, 2, fta.Tiling(-bound, bound, 4)) for bound in (20, 1))
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(UserWarning, match=r"low is -20.0 in the source and -1.0"),
    ):
        copy_weights(source, target)
    assert not torch.equal(source.weight, target.weight)


class Scaled(nn.Linear):
    def __init__(self):
        super().__init__(5, 5)
        self.gain = nn.Parameter(torch.ones(5))


def keras_with(layer, shape=(5,)):
    return keras.Sequential([keras.Input(shape), keras.layers.Dense(5), layer])


def torch_with(*layers):
    return nn.Sequential(nn.Linear(5, 5), *layers)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch_with(nn.PReLU()), "PReLU '1' has weights that cannot be copied"),
        (lambda: torch_with(Scaled()), "Scaled '1' has weights that cannot be copied: gain"),
        (lambda: torch_with(nn.LayerNorm((5, 5))), r"LayerNorm '1' has bias \(25,\)"),
        (lambda: torch_with(nn.utils.parametrizations.weight_norm(nn.Linear(5, 5))), "ParametrizedLinear '1'"),
        (lambda: torch_with(), "source's Linear '1' has no counterpart"),
        (lambda: torch_with(nn.Linear(5, 5), nn.Linear(5, 5)), "target's Linear '2' has no counterpart"),
        (lambda: torch_with(nn.Linear(5, 4)), r"target's Linear '1' has bias \(4,\), kernel \(5, 4\)"),
        (lambda: torch_with(nn.Linear(5, 5, bias=False)), r"target's Linear '1' has kernel \(5, 5\)"),
        (lambda: keras_with(keras.layers.Conv1D(5, 1, name="filter"), (3, 5)), "Conv1D 'filter'"),
        (
            lambda: keras_with(keras.layers.Conv1DTranspose(5, 1, name="up"), (5, 5)),
            "Conv1DTranspose 'up' has weights",
        ),
        (lambda: keras_with(keras.layers.Dense(5, lora_rank=1, name="low")), "Dense 'low' has weights.*lora"),
        (lambda: keras.Sequential([keras.layers.Dense(5)]), "has no weights yet"),
        (lambda: nnx.Sequential(nnx.BatchNorm(5, rngs=nnx.Rngs(0))), "BatchNorm 'layers.0' has bias"),
        (lambda: bound(linen.Sequential([linen.Dense(5, **ZEROS), linen.PReLU()])), "PReLU 'layers_1' has weights"),
    ],
)
def test_anything_else_is_refused_by_name_and_nothing_changes(make, message):
    def weights():
        if isinstance(target, nn.Module):
            return [each.numpy(force=True).copy() for each in target.parameters()]
        if isinstance(target, keras.Model):
            return target.get_weights()
        state = target.variables if isinstance(target, linen.Module) else nnx.state(target)
        return list(map(np.array, jax.tree.leaves(state)))

    target = make()
    before = weights()
    with pytest.raises(ValueError, match=message):
        copy_weights(torch_with(nn.Linear(5, 5)), target)
    np.testing.assert_equal(weights(), before)


def test_tied_weights_take_only_equal_ones():
    target = torch_with(nn.Linear(5, 5))
    target[1].weight = target[0].weight
    with pytest.raises(ValueError, match="Linear '1' shares its kernel"):
        copy_weights(torch_with(nn.Linear(5, 5)), target)


def test_what_is_no_model_or_cannot_change_is_refused():
    dense = linen.Dense(5, **ZEROS)
    with pytest.raises(TypeError, match=r"source is refused.* it is a dict"):
        copy_weights({}, nn.Linear(5, 5))
    with pytest.raises(ValueError, match=r"module.bind\(variables\)"):
        copy_weights(nn.Linear(5, 5), dense)
    with pytest.raises(ValueError, match="frozen"):
        copy_weights(nn.Linear(5, 5), dense.bind(core.freeze(bound(dense).variables)))
