"""The suite's `situations` check. Its quick situations also run with the rest of the suite, in tests/conformance."""

import pytest
import torch

import fta_conformance
import fta_flax._calls
from fta._auto_scale import checkpoints
from fta._auto_scale.torch import LOOP
from fta_conformance._findings import Mismatch
from fta_keras import _tiled
from fta_torch import _layers
from tests.layers.situations import assert_situations_hold


@pytest.mark.parametrize(
    ("library", "named"),
    [
        ("torch", ""),
        ("keras", "SavedModel"),
        ("flax", "jax.export in NNX"),
        ("flax", "a mask in Linen"),
    ],
)
def test_slow_situations(library, named):
    assert_situations_hold(library, slow=True, named=named)


def torch_result():
    return fta_conformance.cases(backends="torch", checks="situations")[0].run()


def test_pytorch_passes_without_a_note():
    assert torch_result().status == "pass"


@pytest.mark.parametrize(
    ("owner", "name", "fault", "message"),
    [
        (LOOP, "checkpoints", lambda: ([], None), "With checkpointing, the gradient in the input"),
        (
            checkpoints.Checkpoint,
            "recall",
            lambda self, layer: layer.running_state,
            "With checkpointing, the gradient in the input",
        ),
        (_layers, "as_one_node", lambda layer, z: int(z), "With torch.fx, only the built-in layers run"),
    ],
    ids=["counted twice", "a later call's scale", "not traceable"],
)
def test_a_fault_in_the_pytorch_layers_is_caught(monkeypatch, owner, name, fault, message):
    monkeypatch.setattr(owner, name, fault)
    result = torch_result()
    assert result.status == "fail"
    assert result.findings[0].message.startswith(message)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "situation"),
    [
        (_tiled, "spread_mask", lambda mask, z: None, "a mask"),
        (
            _tiled.Tiled,
            "__init__",
            lambda self, *given, **more: super(_tiled.Tiled, self).__init__(*given, **more),
            "mixed_bfloat16",
        ),
    ],
    ids=["padding counts", "rounded input"],
)
def test_a_fault_in_the_keras_layers_is_caught(monkeypatch, owner, name, fault, situation):
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(Mismatch, match=f"With {situation} in Keras, the .* off by"):
        assert_situations_hold("keras", slow=False, named=situation)


def test_a_scale_for_each_replica_is_caught(monkeypatch):
    right = fta_flax._calls.rescale_in_layer
    monkeypatch.setattr(fta_flax._calls, "rescale_in_layer", lambda *given, replicas, **more: right(*given, **more))
    with pytest.raises(Mismatch, match="the output of AutoFTA"):
        assert_situations_hold("flax", slow=False, named="axis_name")


def test_what_the_built_in_layers_cannot_do_is_a_note(monkeypatch):
    monkeypatch.setattr(torch.jit._trace, "trace_module", None)
    result = torch_result()
    assert result.status == "note"
    assert result.findings[0].message.startswith("Not run with torch.jit.trace. The built-in layers raise TypeError")
