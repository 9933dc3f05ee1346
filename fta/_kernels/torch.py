"""The loops as steps of PyTorch's autograd.

They give first derivatives. A backward pass that is itself differentiated, batched or traced runs the plain method.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, from_numpy

from fta._arrays.torch import TORCH
from fta._kernels import numpy as on_host
from fta._tiles.tables import Tables


def _loops_suffice(gradient: Tensor) -> bool:
    return not torch.is_grad_enabled() and TORCH.is_host_memory(gradient)


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, tables: Tables, plain: Callable[[Tensor], Tensor]) -> Tensor:
        host = z.numpy().copy()  # The caller may change `z` in place before the backward pass.
        rows, cells = on_host.find_cells(host, tables)
        ctx.save_for_backward(from_numpy(host), from_numpy(cells))
        ctx.tables, ctx.plain = tables, plain
        return from_numpy(on_host.outputs(rows, cells, tables, host.shape))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        z, cells = ctx.saved_tensors
        if _loops_suffice(gradient):
            return from_numpy(on_host.outputs_gradient(cells.numpy(), ctx.tables, gradient.numpy())), None, None
        return *torch.func.vjp(ctx.plain, z)[1](gradient), None, None


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, weight: Tensor, tables: Tables, plain: Callable[..., Tensor]) -> Tensor:
        host = z.numpy()
        rows, cells = on_host.find_cells(host, tables)
        ctx.save_for_backward(z, weight, from_numpy(cells))
        ctx.tables, ctx.plain = tables, plain
        return from_numpy(on_host.product(rows, cells, tables, weight.numpy(), host.shape))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        z, weight, cells = ctx.saved_tensors
        if _loops_suffice(gradient):
            found = on_host.product_gradients(z.numpy(), cells.numpy(), ctx.tables, weight.numpy(), gradient.numpy())
            return *map(from_numpy, found), None, None
        return *torch.func.vjp(ctx.plain, z, weight)[1](gradient), None, None


def activate(z: Tensor, tables: Tables, plain: Callable[[Tensor], Tensor]) -> Any:
    return _Activate.apply(z, tables, plain)  # type: ignore[no-untyped-call]


def linear(z: Tensor, weight: Tensor, tables: Tables, plain: Callable[..., Tensor]) -> Any:
    # The backward pass needs `z`, which the caller may change in place before then.
    return _Linear.apply(z.clone(), weight, tables, plain)  # type: ignore[no-untyped-call]
