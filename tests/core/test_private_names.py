"""The frameworks' private names that the project uses are there, and losing one gives no wrong result."""

import re
from pathlib import Path

import pytest

from fta._arrays import private_names
from tests.core import private_uses
from tests.core.test_imports import PACKAGES


@pytest.mark.parametrize("purpose", private_names.PRIVATE_NAMES)
def test_the_installed_frameworks_have_them(purpose):
    pytest.importorskip(re.match(r"\w+", private_names.PRIVATE_NAMES[purpose][0])[0])
    assert private_names.missing(purpose) == []


# These look private, but are parts of column names, former modules, and keys in stored files.
TEXT = {"_c", "_curve", "_gradient_op_type", "_l0", "_layer2", "_layer_support", "_losses", "_ops", "_output_shapes"}
TEXT |= {"_report", "_reverse", "_run_", "_tile"}
FILES = [(package.parent, file) for package in PACKAGES for file in package.rglob("*.py")]


def unlisted(used):
    listed = re.findall(r"\w+", " ".join(name for names in private_names.PRIVATE_NAMES.values() for name in names))
    return used - set(listed)


def test_none_is_used_unlisted():
    sources = [file.read_bytes() for _, file in FILES if file != Path(private_names.__file__)]
    assert unlisted(private_uses.in_sources(sources)) - TEXT == set()


def test_none_is_overridden_unlisted():
    pytest.importorskip("river")
    modules = [".".join(file.relative_to(root).with_suffix("").parts) for root, file in FILES]
    adapters = ("fta_flax", "fta_keras", "fta_optax", "fta_streaming", "fta_torch", "fta._arrays.numba")
    used = {name for each in modules if each.startswith(adapters) for name in private_uses.overridden(each)}
    assert "_load_from_state_dict" in used
    assert unlisted(used) == set()


@pytest.mark.parametrize(
    "source",
    [
        "layer._unlisted",
        "getattr(layer, '_unlisted', None)",
        "vars(layer)['_unlisted']",
        "torch._C.unlisted()",
        "def _unlisted(): jax._unlisted",
        "from jax._src.core import unlisted",
        "import tensorflow.python.unlisted",
        "frame.f_code.co_name == 'unlisted'",
    ],
)
def test_each_way_of_using_one_is_found(source):
    assert [name.lstrip("_") for name in unlisted(private_uses.in_sources([source]))] == ["unlisted"]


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
