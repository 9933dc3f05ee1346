"""The Numba loops take the steps that PyTorch's own operations take, whatever form the tensors have."""

import contextlib
import os
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from fta._optimizer import compiled_group
from fta_torch import Sliding, SlidingTD
from tests.optimizers.test_torch_optimizers import NoReads


def zero_tensor(x):
    """What autograd gives as the gradient of `sgn`. It has no memory."""
    x = x.detach().requires_grad_()
    return torch.autograd.grad(torch.sgn(x).sum(), x)[0]


# Each makes a tensor of the same shape.
LAYOUTS = {
    "plain": lambda x: x,
    "at an offset": lambda x: torch.cat([x, x])[len(x) :],
    "transposed": lambda x: x.T.contiguous().T,
    "strided": lambda x: x.repeat_interleave(2, 1)[:, ::2],
}
GRADIENTS = LAYOUTS | {
    "expanded": lambda x: x[:1].expand(x.shape),
    "negative bit": torch._neg_view,
    "zero tensor": zero_tensor,
    "sparse": torch.Tensor.to_sparse,
}
RELATIONS = ["own", "listed twice", "tied", "overlapping", "the same gradient", "its gradient is a weight"]


def often_plain(choices):
    return st.just(next(iter(choices))) | st.sampled_from(list(choices))


def trained(forms, shape, dtype, make, path):
    generator, parameters, listed = torch.Generator().manual_seed(0), [], []

    def random(*shape):
        return torch.randn(shape, generator=generator, dtype=dtype)

    shared = random(shape[0] + len(forms), shape[1])
    for index, (layout, _, relation) in enumerate(forms):
        values = {"tied": shared[: shape[0]], "overlapping": shared[index:][: shape[0]]}.get(relation)
        parameters.append(torch.nn.Parameter(LAYOUTS[layout](random(*shape)) if values is None else values))
        listed += parameters[-1:] * (1 + (relation == "listed twice"))
    optimizer = make(listed)
    for _ in range(3):
        common = random(*shape)
        for parameter, (_, form, relation) in zip(parameters, forms, strict=True):
            given = {"the same gradient": common, "its gradient is a weight": parameters[0].detach()}.get(relation)
            parameter.grad = GRADIENTS[form](random(*shape)) if given is None else given
        with (
            mock.patch.dict(os.environ, FTA_KERNELS=str(int(path == "loops"))),
            NoReads() if path == "tensors" else contextlib.nullcontext(),
        ):
            optimizer.step(**{"loss": 2.0} if isinstance(optimizer, Sliding) else {"error": 0.5, "decay": 0.5})
    return parameters, optimizer.state_dict()["state"]


@pytest.mark.filterwarnings("ignore:optimizer contains a parameter group with duplicate")
@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*map(often_plain, (LAYOUTS, GRADIENTS, RELATIONS))), min_size=1, max_size=3),
    st.sampled_from([(3, 4), (1, 1), (2, 0), (50, 90)]),
    st.sampled_from([torch.float64, torch.float32]),
    st.sampled_from(
        [
            lambda parameters: Sliding(parameters, 0.1, weight_decay=0.5, eps=0.1, max_grad_norm=1.0),
            lambda parameters: Sliding(parameters, 0.1, adaptive=False),
            SlidingTD,
        ]
    ),
)
def test_every_path_takes_the_same_steps(forms, shape, dtype, make):
    expected = trained(forms, shape, dtype, make, "lists")
    for path in ("loops", "tensors"):
        assert_close(trained(forms, shape, dtype, make, path), expected)


def test_the_loops_take_plain_tensors_and_neighbouring_views():
    with mock.patch.object(compiled_group(), "move") as move:
        trained(
            [("plain", "at an offset", "own"), ("plain", "plain", "overlapping"), ("plain", "plain", "overlapping")],
            (1, 4),
            torch.float32,
            Sliding,
            "loops",
        )
    assert move.call_count == 3


@pytest.mark.parametrize("change", [torch.Tensor.share_memory_, torch.Tensor.clone, lambda x: x.set_(x.clone())])
def test_the_loops_follow_a_state_that_is_moved_or_replaced(change):
    weights = [torch.ones(1000) for _ in range(2)]
    for w in weights:
        w.grad, optimizer = w.clone(), Sliding([w])
        for _ in range(3):
            optimizer.step(loss=1.0)
            if w is weights[0]:
                optimizer.state[w] = {name: change(each) for name, each in optimizer.state[w].items()}
        assert optimizer.state[w]["step"] == 3
    assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("fast", ["0", "1"])
def test_a_freed_storage_is_refused(fast, monkeypatch):
    monkeypatch.setenv("FTA_KERNELS", fast)
    w = torch.ones(1000)
    w.grad = w.clone()
    w.grad.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="was freed"):
        Sliding([w]).step(loss=1.0)
