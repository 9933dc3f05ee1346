"""The loops as steps of PyTorch's autograd.

They give first derivatives. A backward pass that is itself differentiated, batched or traced uses array operations.
Both steps keep a copy of `z`, since the caller may change it in place before the backward pass, as after a ReLU.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, from_numpy

from fta._arrays import Execution
from fta._arrays.torch import TORCH
from fta._tiles.kernels import numpy as on_host
from fta._tiles.methods import by_windows
from fta._tiles.tables import Tables


def _loops_suffice(gradient: Tensor) -> bool:
    return not torch.is_grad_enabled() and TORCH.execution(gradient) is Execution.HOST_MEMORY


def _view_of(weight: Tensor) -> Any:
    return np.from_dlpack(weight.detach())  # `numpy()` would fix the storage's size, which FSDP changes to free it.


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, tables: Tables) -> Tensor:
        out, finite, ctx.cells = on_host.outputs(z.numpy(), tables)
        ctx.save_for_backward(from_numpy(finite))
        ctx.tables = tables
        return from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        if _loops_suffice(gradient):
            return from_numpy(on_host.outputs_gradient(ctx.cells, ctx.tables, gradient.numpy())), None
        z = ctx.saved_tensors[0].view(*gradient.shape[:-1], ctx.cells.shape[1])
        return torch.func.vjp(lambda z: by_windows(TORCH, z, ctx.tables), z)[1](gradient)[0], None


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, weight: Tensor, tables: Tables) -> Tensor:
        out, ctx.finite, ctx.cells = on_host.product(z.numpy(), _view_of(weight), tables)
        ctx.save_for_backward(z, weight)
        ctx.tables = tables
        return from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        z, weight = ctx.saved_tensors
        if _loops_suffice(gradient):
            found = on_host.product_gradients(ctx.finite, ctx.cells, ctx.tables, _view_of(weight), gradient.numpy())
            return *map(from_numpy, found), None
        return *torch.func.vjp(lambda z, w: by_windows(TORCH, z, ctx.tables) @ w, z, weight)[1](gradient), None


def activate(z: Tensor, tables: Tables) -> Any:
    return _Activate.apply(z, tables)  # type: ignore[no-untyped-call]


def linear(z: Tensor, weight: Tensor, tables: Tables) -> Any:
    return _Linear.apply(z.clone(), weight, tables)  # type: ignore[no-untyped-call]
