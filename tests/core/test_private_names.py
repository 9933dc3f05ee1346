"""The frameworks' private names that the project uses are there, and losing one gives no wrong result."""

import re
from pathlib import Path

import pytest

from fta._arrays import private_names
from tests.core.test_imports import PACKAGES


@pytest.mark.parametrize("purpose", private_names.PRIVATE_NAMES)
def test_the_pinned_frameworks_have_them(purpose):
    assert private_names.missing(purpose) == []


def test_none_of_pytorchs_is_used_unlisted():
    listed = {name for names in private_names.PRIVATE_NAMES.values() for name in names}
    files = [
        file for package in PACKAGES for file in package.rglob("*.py") if "_modes" not in file.parts
    ]  # The suite fails aloud.
    used = {
        name for file in files for name in re.findall(r"(?<![\w\"])torch\._[\w.]*\w", Path(file).read_text("utf-8"))
    }
    assert used - listed == set()


@pytest.mark.parametrize("name", ["_len_torch_dispatch_stack", "_are_functorch_transforms_active"])
def test_pytorch_without_one_gets_the_definition(python, name):
    source = """
        import sys, torch, torch._dynamo
        kept = getattr(torch._C, sys.argv[1])
        delattr(torch._C, sys.argv[1])
        import fta
        tiling = fta.Tiling(0, 1, 4)
        print(fta.activate([0.375], tiling).tolist())
        setattr(torch._C, sys.argv[1], kept)  # This release of PyTorch needs it for itself.
        print(fta.activate(torch.tensor([0.375]), tiling).tolist(), "fta._tiles.kernels.torch" in sys.modules)
    """
    assert python(source, name).splitlines() == ["[0.875, 1.0, 0.875, 0.0]", "[0.875, 1.0, 0.875, 0.0] False"]


def test_auto_fta_refuses_a_recompute_grad_that_it_cannot_follow(monkeypatch):
    import tensorflow as tf

    from fta._auto_scale import rescale_in_layer

    class Layer:
        def __call__(self, z):
            return rescale_in_layer(self, z, tf.zeros(2), training=True)[0]

    purpose = "seeing tf.recompute_grad repeat a call"
    monkeypatch.setitem(private_names.PRIVATE_NAMES, purpose, ("tensorflow.recompute_grad/renamed",))
    monkeypatch.setattr(private_names, "missing", private_names.missing.__wrapped__)
    assert Layer()(tf.ones((2, 3))).shape == (2, 3)
    with pytest.raises(RuntimeError, match=r"lacks tensorflow\.recompute_grad/renamed"):
        tf.recompute_grad(Layer())(tf.ones((2, 3)))
