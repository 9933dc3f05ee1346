"""The functions on PyTorch's less usual tensors, and in its less usual backward passes."""

import threading
import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.utils._python_dispatch import TorchDispatchMode

import fta

USUAL, FINE = fta.Tiling(-20, 20, 20), fta.Tiling(-20, 20, 400)
Z = np.random.default_rng(0).uniform(-24, 24, (6, 4)).astype(np.float32)
WEIGHT = np.random.default_rng(1).normal(size=(80, 2)).astype(np.float32)


@pytest.fixture(autouse=True, params=["1", "0"], ids=["kernel", "plain"])
def _kernels(request, monkeypatch):
    monkeypatch.setenv("FTA_KERNELS", request.param)


def test_transforms_of_the_weight_while_the_input_is_plain_data():
    z, weight, features = torch.tensor(Z), torch.tensor(WEIGHT), fta.activate(Z, USUAL)

    def total(weight):
        return fta.linear(z, USUAL, weight).sum()

    expected = np.tile(features.sum(0)[:, None], 2)
    assert_allclose(torch.func.grad(total)(weight), expected, atol=1e-6)
    assert_allclose(torch.func.jacrev(total)(weight), expected, atol=1e-6)
    assert_allclose(torch.func.jvp(total, (weight,), (torch.ones(80, 2),))[1], expected.sum(), rtol=1e-5)
    assert_allclose(torch.func.vmap(total)(weight[None]), [(features @ WEIGHT).sum()], rtol=1e-5)


def test_second_derivatives_agree_with_finite_differences():
    z, weight = (torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (Z[:2, :2], WEIGHT[:40]))
    for function, arguments in {
        lambda z: fta.activate(z, USUAL) ** 2: (z,),
        lambda z, weight: fta.linear(z, USUAL, weight) ** 2: (z, weight),
    }.items():
        assert torch.autograd.gradcheck(function, arguments, check_batched_grad=True, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(function, arguments, fast_mode=True)


@pytest.mark.parametrize(
    "function", [lambda z: fta.activate(z, USUAL), lambda z: fta.linear(z, USUAL, torch.full((80, 2), 0.5))]
)
def test_the_input_and_the_output_can_be_changed_in_place(function):
    leaf = torch.tensor(Z, requires_grad=True)
    z = leaf * 1
    out = function(z).mul_(2)
    z.zero_()
    out.sum().backward()
    assert_array_equal(leaf.grad, 2 * fta.derivative(Z, USUAL, flatten=False).sum(-1))


EITHER_CALL = pytest.mark.parametrize(
    "call",
    [lambda z, weight: fta.activate(z, FINE), lambda z, weight: fta.linear(z, FINE, weight)],
    ids=["fta", "linear"],
)


@EITHER_CALL
def test_a_loss_that_is_kept_holds_no_arrays(call):
    z, weight = torch.randn(512, 8, requires_grad=True), torch.zeros(3200, 2, requires_grad=True)
    call(z, weight).sum().backward()
    tracemalloc.start()
    total = 0
    for _ in range(10):
        loss = call(z, weight).sum()
        loss.backward()
        total = total + loss
    z.grad = weight.grad = None
    kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)])
    tracemalloc.stop()
    assert sum(each.size for each in kept.traces) == 0


@EITHER_CALL
@pytest.mark.parametrize("differentiated", [False, True])
def test_the_callers_tensors_and_the_output_can_still_be_resized(call, differentiated):
    z, weight = torch.tensor(Z, requires_grad=differentiated), torch.zeros(1600, 2, requires_grad=differentiated)
    tensors = [z, weight, out := call(z, weight)]
    if differentiated:
        tensors.append(cotangent := torch.ones_like(out))
        out.backward(cotangent)
    assert all(each.untyped_storage().resizable() for each in tensors)


@EITHER_CALL
@pytest.mark.parametrize(
    "z",
    [torch.tensor(Z.T).T, torch.tensor(Z)[1::2], torch.tensor(Z[0]).expand(3, 4), torch.zeros(0, 4)],
    ids=["transposed", "sliced", "expanded", "empty"],
)
def test_any_layout_in_memory(call, z):
    weight = np.random.default_rng(0).normal(size=(2, 1600)).astype(np.float32).T
    assert_allclose(
        call(z, torch.tensor(weight)), call(np.array(z.tolist(), np.float32).reshape(-1, 4), weight), atol=1e-5
    )


def test_a_tensor_with_its_negative_bit_set():
    z = torch.complex(torch.zeros(6, 4), -torch.tensor(Z)).conj().imag
    assert z.is_neg()
    assert_array_equal(fta.activate(z, USUAL), fta.activate(Z, USUAL))
    assert_allclose(fta.linear(z, USUAL, torch.tensor(WEIGHT)), fta.activate(Z, USUAL) @ WEIGHT, atol=1e-5)


@EITHER_CALL
def test_zeros_that_have_no_memory(call):
    z, weight = torch.tensor(Z, requires_grad=True), torch.ones(1600, 2, requires_grad=True)
    out = call(z, weight)
    for loss in torch.sgn(out), torch.sgn(torch.cat([out.detach(), out])):  # The second makes a slice of such zeros.
        assert_array_equal(torch.autograd.grad(loss.sum(), z, retain_graph=True)[0], np.zeros_like(Z))
    no_z, no_weight = torch.autograd.grad(torch.sgn(z).sum() + torch.sgn(weight).sum(), (z, weight))
    assert torch.equal(call(no_z[1:], no_weight), call(torch.zeros(5, 4), torch.zeros(1600, 2)))


def test_a_large_input_starts_no_thread_that_an_interrupt_could_leave_waiting():
    threads, before = torch.get_num_threads(), set(threading.enumerate())
    torch.set_num_threads(2)
    try:
        fta.activate(torch.zeros(512, 256, requires_grad=True), USUAL).sum().backward()
    finally:
        torch.set_num_threads(threads)
    assert set(threading.enumerate()) <= before


def test_a_subclass_stays_itself():
    class Marked(torch.Tensor):
        pass

    out = fta.activate(torch.tensor(Z).as_subclass(Marked), USUAL)
    assert type(out) is Marked
    assert_array_equal(out, fta.activate(Z, USUAL))


def test_a_traced_graph_follows_its_input():
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(lambda z: fta.activate(z, USUAL))(torch.zeros(6, 4))
    assert_array_equal(graph(torch.tensor(Z)), fta.activate(Z, USUAL))


def test_symbolic_tracing():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.tensor(WEIGHT))

        def forward(self, z):
            return fta.linear(z, USUAL, self.weight) + fta.activate(z, USUAL, flatten=False).sum()

    features = fta.activate(Z, USUAL)
    out = torch.fx.symbolic_trace(Model())(torch.tensor(Z))
    assert_allclose(out.detach(), features @ WEIGHT + features.sum(), rtol=1e-5)
    with pytest.raises(TypeError, match=r"torch\.fx\.wrap"):
        torch.fx.symbolic_trace(lambda z: fta.rbf(z, USUAL, 1.0))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_the_output_has_the_inputs_memory_format(memory_format):
    z = torch.tensor(Z).view(1, 4, 2, 3).contiguous(memory_format=memory_format)
    assert fta.activate(z, USUAL, axis=1).is_contiguous(memory_format=memory_format)


@pytest.mark.parametrize("dimension", [0, 1])
def test_a_distributed_tensor(dimension):
    from torch import distributed
    from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor

    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        mesh = distributed.device_mesh.init_device_mesh("cpu", (1,))
        z = distribute_tensor(torch.tensor(Z), mesh, [Shard(dimension)]).requires_grad_()
        weight, per_unit = distribute_tensor(torch.tensor(WEIGHT), mesh, [Replicate()]), fta.Tiling([-9] * 4, 9, 5)
        for function in (
            lambda z, weight: fta.activate(z, USUAL),
            lambda z, weight: fta.derivative(z, per_unit),
            lambda z, weight: fta.linear(z, USUAL, weight, [1.0, 2.0]),
            lambda z, weight: fta.active_tiles(z, per_unit).values,
            lambda z, weight: fta.active_tiles(z, USUAL).indices,
            lambda z, weight: fta.rbf(z, USUAL, 9.0),
            lambda z, weight: fta.out_of_bounds_penalty(z, USUAL),
        ):
            out = function(z, weight)
            assert isinstance(out, DTensor)
            assert_allclose(out.full_tensor().detach(), function(Z, WEIGHT), atol=1e-5)
        fta.activate(z, USUAL).sum().backward()
        assert_array_equal(z.grad.full_tensor(), fta.derivative(Z, USUAL, flatten=False).sum(-1))
    finally:
        distributed.destroy_process_group()


@pytest.mark.parametrize("tiling", [USUAL, fta.Tiling(-4, 4, 20, ramp="continuous"), fta.Tiling([-9] * 256, 9, 20)])
def test_an_accelerator_gets_few_operations(tiling):
    launched = []

    class Counter(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            launched.extend([] if operation.is_view else [operation])
            return operation(*args, **kwargs or {})

    z = torch.zeros(256, 256, device="meta", requires_grad=True)
    cotangent = torch.ones_like(fta.activate(z, tiling))
    with Counter():
        torch.autograd.grad(fta.activate(z, tiling), z, cotangent)
    assert 5 < len(launched) <= 15, launched
