"""`AutoFTA`'s state under checkpointing and in half precision. Replicas are in test_replicas.py."""

import copy
import gc
import weakref
from functools import partial

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from fta_torch import AutoFTA

Z = torch.randn(8, 4, generator=torch.Generator().manual_seed(0))
CHECKPOINTS = pytest.mark.parametrize(
    "saving", [partial(checkpoint, use_reentrant=each) for each in (False, True)], ids=["hooks", "reentrant"]
)


def plainly(function, *arguments):
    return function(*arguments)


def observe(program, saving):
    layer, z = AutoFTA(ramp="continuous"), Z.clone().requires_grad_()
    layer(Z / 9)
    program(saving, lambda z: layer(z).square().cumsum(-1).view(8, 4, -1).mean(-1), z)
    return z.grad, layer.running_state


def two_calls_in_one_checkpoint(saving, step, z):
    saving(lambda z: step(3 * step(z)), z).sum().backward()


def a_recurrence(saving, step, z):
    for t in range(20):
        z = saving(step, z * (1 + t)) / 5 + z / 2
    z.sum().backward()


def a_pipeline(saving, step, z):
    first, second = saving(step, z), saving(step, 2 * z)
    first.sum().backward()
    third = saving(step, 5 * z)
    second.sum().backward(), third.sum().backward()


def one_batch_again_and_again(saving, step, z):
    for _ in range(3):
        saving(step, z).sum().backward()


def a_target_without_gradient(saving, step, z):
    out = saving(step, z)
    with torch.no_grad():
        target = step(7 * z)
    (out - target).square().sum().backward()


def a_batch_that_is_not_counted(saving, step, z):
    (saving(step, z * 1e30) + saving(step, z)).sum().backward()


@CHECKPOINTS
@pytest.mark.parametrize(
    "program",
    [
        two_calls_in_one_checkpoint,
        a_recurrence,
        a_pipeline,
        one_batch_again_and_again,
        a_target_without_gradient,
        a_batch_that_is_not_counted,
    ],
)
def test_checkpointing_changes_neither_gradient_nor_state(program, saving):
    torch.testing.assert_close(observe(program, saving), observe(program, plainly))


def test_compile_around_a_checkpoint():
    def compiled(function, z):
        return torch.compile(lambda z: checkpoint(function, z + 0, use_reentrant=False) + 0, backend="aot_eager")(z)

    for program in (two_calls_in_one_checkpoint, one_batch_again_and_again):
        torch.compiler.reset()
        torch.testing.assert_close(observe(program, compiled), observe(program, plainly))


def test_a_checkpoint_around_compiled_code_is_refused_before_the_state_moves():
    layer = AutoFTA()
    out = checkpoint(torch.compile(layer, backend="aot_eager"), Z.clone().requires_grad_(), use_reentrant=True)
    with pytest.raises(RuntimeError, match="around the checkpoint"):
        out.sum().backward()
    assert layer.running_state[0] == 1


def test_remembered_calls_do_not_keep_a_layer_alive():
    layer = AutoFTA()
    layer(Z)
    reference = weakref.ref(layer)
    del layer
    gc.collect()
    assert reference() is None


def test_a_layer_changes_dtype_between_calls():
    layer = AutoFTA()
    layer(Z)
    checkpoint(layer.double(), Z.double().requires_grad_(), use_reentrant=False).sum().backward()
    assert (layer.running_state[0], layer.running_state.dtype) == (2, torch.float64)


def test_an_ensemble_under_vmap_has_a_state_for_each_member():
    layer, states = AutoFTA(), torch.zeros(2, 2)
    call = torch.func.vmap(lambda state, z: torch.func.functional_call(layer, {"running_state": state}, z))
    call(states, torch.tensor([[1.0], [10.0]]))
    assert states.tolist() == [[1, 1], [1, 100]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_half_precision_state_dict_is_assigned_and_goes_on_counting(dtype):
    with torch.device("meta"):
        model = nn.Sequential(AutoFTA())
    model.load_state_dict({"0.running_state": torch.tensor([2048, 4], dtype=dtype)}, assign=True)
    twos = torch.full((1, 3), 2, dtype=dtype)
    assert torch.equal(copy.deepcopy(model).eval()(twos), AutoFTA().eval()(twos / 2))
    model(twos)
    assert model[0].running_state.tolist() == [2049, 4]


def test_a_scale_that_overflowed_in_float16_is_refused():
    layer = AutoFTA()
    layer(1000 * Z)
    with pytest.raises(RuntimeError, match='"running_state" is not finite'):
        AutoFTA().load_state_dict({name: each.half() for name, each in layer.state_dict().items()})
