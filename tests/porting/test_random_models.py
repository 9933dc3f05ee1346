"""On seeded random architectures, each faithful copy passes, and each seeded fault fails and is located."""

import itertools
import re

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from fta_conformance import compare, copy_weights
from tests.porting.architectures import BUILDERS, WIDTH, InTorch, fresh, plan, rows, trained

ROWS = rows()
SOURCES = {
    "trained": lambda seed: trained(InTorch(plan(seed)), seed),
    "fresh": lambda seed: fresh(InTorch(plan(seed, softmax=True)), seed),
}
WEIGHTS = pytest.mark.parametrize("weights", SOURCES)


def outputs(model):
    return [each.detach() for each in model.eval()(*map(torch.tensor, ROWS))]


def test_a_model_goes_round_the_frameworks():
    source = trained(InTorch(plan(0, blocks=0)))
    chain = [source, *(BUILDERS[name](source.plan) for name in ("linen", "keras", "nnx", "torch"))]
    for earlier, later in itertools.pairwise(chain):
        copy_weights(earlier, later, ROWS)
    for result in (compare(*chain[1:3], ROWS), compare(*chain[3:], ROWS)):
        assert result.passed, result
        assert "gradients agree in" in str(result)
        assert "Without a counterpart" not in str(result)
    for found, expected in zip(outputs(chain[-1]), outputs(source), strict=True):
        assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def twin(source, nodes=None):
    """The same weights under other names, put there without the code under test."""
    model = InTorch((nodes or source.plan[0], source.plan[1]), "u")
    model.load_state_dict({f"u{name[1:]}": each for name, each in source.state_dict().items()}, strict=False)
    return model


@WEIGHTS
@pytest.mark.parametrize("seed", range(4, 10))
def test_a_faithful_copy_passes(seed, weights):
    source = SOURCES[weights](seed)
    copy_weights(source, target := InTorch(source.plan, "u"), ROWS)
    torch.testing.assert_close(outputs(target), outputs(source), rtol=1e-5, atol=1e-5)
    assert (result := compare(source, target.double(), ROWS)).passed, result


def changed(source, random, kinds, **change):
    nodes = list(source.plan[0])
    at = random.choice([at for at, node in enumerate(nodes) if node.kind in kinds])
    nodes[at] = nodes[at]._replace(**change or {"kind": "relu" if nodes[at].kind == "tanh" else "tanh"})
    return twin(source, nodes), [at]


def squares(source, random, count):
    square = [at for at, node in enumerate(source.plan[0]) if (node.kind, node.size) == ("dense", WIDTH)]
    return twin(source), random.choice(square, count, replace=False)


def swapped(source, random):
    model, (i, j) = squares(source, random, 2)
    model._modules[f"u{i}"], model._modules[f"u{j}"] = model._modules[f"u{j}"], model._modules[f"u{i}"]
    return model, [i, j]


def transposed(source, random):
    model, (at,) = squares(source, random, 1)
    weight = getattr(model, f"u{at}").weight
    weight.data = weight.data.T.contiguous()
    return model, [at]


def frozen(source, random):
    model, (at,) = squares(source, random, 1)
    getattr(model, f"u{at}").requires_grad_(False)
    return model, [at]


def unregistered(source, random):
    model, (at,) = squares(source, random, 1)
    vars(model)[f"u{at}"] = model._modules.pop(f"u{at}")
    return model, [at]


def wrapped(source, random):
    model, (at,) = squares(source, random, 1)
    torch.nn.utils.parametrizations.weight_norm(getattr(model, f"u{at}"))
    return model, [at]


NORMS = "layer norm", "batch norm", "rms norm", "group norm"
FAULTS = {
    "swapped": (swapped, "'"),
    "transposed": (transposed, "kernel is transposed"),
    "frozen": (frozen, "frozen in b"),
    "unregistered": (unregistered, "unregistered Linear"),
    "wrapped": (wrapped, "Only . has"),
    "lost norm": (lambda *given: changed(*given, NORMS, kind="nothing"), "Norm"),
    "lost bias": (lambda *given: changed(*given, ["dense"], bias=False), r"no bias in b|Only a has.*\(bias\)"),
    "activation": (lambda *given: changed(*given, ["relu", "tanh"]), "first layer whose outputs differ"),
    "epsilon": (lambda *given: changed(*given, NORMS, epsilon=1e-6), "epsilon is 1e-05 in a and 1e-06 in b"),
}


@WEIGHTS
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("seed", range(3))
def test_a_fault_fails_and_is_located(seed, fault, weights):
    source, (make, reason) = SOURCES[weights](seed), FAULTS[fault]
    faulty, places = make(source, np.random.default_rng(seed))
    result = compare(source, faulty, ROWS)
    assert not result.passed
    line = str(result).splitlines()[1].partition(", before")[0]
    assert re.search(reason, line), result
    assert any(f"'{prefix}{at}" in line for at in places for prefix in "tu"), result


@pytest.mark.parametrize("seed", range(3))
def test_a_small_head_hides_no_small_fault(seed):
    source = SOURCES["fresh"](seed)
    faulty, _ = changed(source, np.random.default_rng(seed), ["tanh"], kind="nearly tanh")
    assert not compare(source, faulty, ROWS).passed


@pytest.mark.parametrize("make", [unregistered, wrapped])
@pytest.mark.parametrize("seed", range(3))
def test_no_copy_passes_over_a_layer(seed, make):
    source = SOURCES["fresh"](seed)
    other, (at,) = make(source, np.random.default_rng(seed))
    for models in ((source, other), (other, source), (other, other)):
        with pytest.raises(ValueError, match=f"Linear 'u{at}'"):
            copy_weights(*models)
