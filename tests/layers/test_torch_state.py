"""`AutoFTA`'s state under checkpointing and in half precision. Replicas are in test_replicas.py."""

import copy
import gc
import weakref
from functools import partial

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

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


def the_same_and_a_permuted_batch(saving, step, z):
    (saving(step, z) + 2 * saving(step, z) + 3 * saving(step, z.flip(0))).sum().backward()


def the_same_batch_twice_in_one_checkpoint(saving, step, z):
    saving(lambda z: step(z) + 2 * step(z), z).sum().backward()


def the_same_batch_outside_the_checkpoint(saving, step, z):
    step(z)
    out = saving(step, z)
    with torch.no_grad():
        step(z)
    out.sum().backward()


def a_graph_that_is_kept(saving, step, z):
    first = saving(lambda z: step(z).sin() + step(z.detach()), z)
    first.sum().backward(retain_graph=True)
    (first + 2 * saving(step, z)).sum().backward()


def nested_checkpoints(saving, step, z):
    saving(lambda z: step(z) * saving(step, z).sin() * step(z), z).sum().backward()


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
        the_same_and_a_permuted_batch,
        the_same_batch_twice_in_one_checkpoint,
        the_same_batch_outside_the_checkpoint,
        a_graph_that_is_kept,
        nested_checkpoints,
    ],
)
def test_checkpointing_changes_neither_gradient_nor_state(program, saving):
    torch.testing.assert_close(observe(program, saving), observe(program, plainly))


@CHECKPOINTS
@pytest.mark.parametrize("training", [False, True])
def test_a_change_of_mode_before_the_backward_pass(saving, training):
    def gradient(saving):
        layer, z = AutoFTA(ramp="continuous"), Z.clone().requires_grad_()
        layer(Z / 2)
        out = saving(layer.train(training), z)
        layer.train()(3 * Z)
        layer.train(not training)
        out.square().sum().backward()
        return z.grad, layer.running_state

    torch.testing.assert_close(gradient(saving), gradient(plainly))


def test_a_selective_checkpoint():
    contexts = partial(create_selective_checkpoint_contexts, [torch.ops.aten.mm.default])
    selective = partial(checkpoint, use_reentrant=False, context_fn=contexts)
    program = the_same_and_a_permuted_batch
    torch.testing.assert_close(observe(program, selective), observe(program, plainly))


def test_a_repeat_that_cannot_be_followed_is_refused_unless_the_layer_is_frozen():
    layer, z = AutoFTA(), Z.clone().requires_grad_()
    z.register_hook(lambda gradient: layer(gradient)[:, :4])
    with pytest.raises(RuntimeError, match="cannot tell which earlier call"):
        z.sum().backward()
    layer.eval()
    z.sum().backward()
    assert layer.running_state.tolist() == [0, 0]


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


@CHECKPOINTS
def test_looking_for_checkpoints_keeps_no_tensor_until_a_collection(saving):
    def step():
        z = Z.clone().requires_grad_()
        saving(AutoFTA(), z).sum().backward()
        return weakref.ref(z)

    step()  # Imports leave cycles of their own.
    gc.disable()
    try:
        assert step()() is None
    finally:
        gc.enable()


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
