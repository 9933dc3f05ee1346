"""The loops as steps of PyTorch's autograd.

They give first derivatives. A backward pass that is itself differentiated, batched or traced uses array operations.
Both steps keep a copy of `z`, since the caller may change it in place before the backward pass, as after a ReLU.
Every array is kept with `save_for_backward`: an attribute of the context would live for as long as the loss does.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, from_numpy

from fta._arrays import Array, Execution
from fta._arrays.torch import TORCH, view_of
from fta._tiles.kernels import numpy as on_host
from fta._tiles.methods import by_windows
from fta._tiles.tables import Tables

_FRESH_PAGES = 2**25  # Bytes. Larger arrays get new pages each time, and NumPy's huge pages fault in far sooner.


def _loops_suffice(gradient: Tensor) -> bool:
    return not torch.is_grad_enabled() and TORCH.execution(gradient) is Execution.HOST_MEMORY


def _values(tensor: Tensor) -> Array:
    """A NumPy view. Autograd gives some gradients, such as that of `torch.sgn`, as zeros that have no memory."""
    return np.zeros(tensor.shape, f"f{tensor.itemsize}") if tensor._is_zerotensor() else view_of(tensor)


def _zeros(shape: tuple[int, ...], like: Tensor) -> tuple[Tensor, Array]:
    """A tensor of zeros and its view. It can be resized, as any other result can, unless it is huge."""
    if math.prod(shape) * like.itemsize >= _FRESH_PAGES:
        array = np.zeros(shape, f"f{like.itemsize}")
        return from_numpy(array), array
    tensor = torch.empty(*shape, dtype=like.dtype, device=like.device)
    array = view_of(tensor)
    array.fill(0)  # PyTorch's own would start OpenMP's threads, which do not survive a fork.
    return tensor, array


def _outputs(z: Tensor, tables: Tables) -> tuple[Tensor, Array, Array]:
    given = _values(z)
    out, view = _zeros((*given.shape[:-1], given.shape[-1] * tables.tiles), z)
    return out, *on_host.outputs(given, tables, view)


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, tables: Tables) -> Tensor:
        out, finite, cells = _outputs(z, tables)
        ctx.save_for_backward(from_numpy(finite), from_numpy(cells))
        ctx.tables = tables
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        finite, cells = ctx.saved_tensors
        if not _loops_suffice(gradient):
            z = finite.view(*gradient.shape[:-1], finite.shape[1])
            return torch.func.vjp(lambda z: by_windows(TORCH, z, ctx.tables), z)[1](gradient)[0], None
        of_z = on_host.outputs_gradient(cells.numpy(), ctx.tables, _values(gradient))
        return from_numpy(of_z), None


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, weight: Tensor, tables: Tables) -> Tensor:
        given, matrix = _values(z), _values(weight)
        out, view = _zeros((*given.shape[:-1], matrix.shape[1]), z)
        finite, cells = on_host.product(given, matrix, tables, view)
        ctx.save_for_backward(z, weight, from_numpy(finite), from_numpy(cells))
        ctx.tables = tables
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        z, weight, finite, cells = ctx.saved_tensors
        if not _loops_suffice(gradient):
            return *torch.func.vjp(lambda z, w: by_windows(TORCH, z, ctx.tables) @ w, z, weight)[1](gradient), None
        arguments = finite.numpy(), cells.numpy(), ctx.tables, _values(weight), _values(gradient)
        return *map(from_numpy, on_host.product_gradients(*arguments)), None


def activate(z: Tensor, tables: Tables) -> Any:
    if not (z.requires_grad and torch.is_grad_enabled()):
        return _outputs(z, tables)[0]
    return _Activate.apply(z, tables)  # type: ignore[no-untyped-call]


def linear(z: Tensor, weight: Tensor, tables: Tables) -> Any:
    return _Linear.apply(z.clone(), weight, tables)  # type: ignore[no-untyped-call]
