"""PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import array_api_compat.torch
import numpy as np
import torch

from fta._namespaces.standard import SMALL, Array, QuietNamespace

if TYPE_CHECKING:
    from fta._constants import Constants


_CPU = torch.device("cpu")
_WIDE = (torch.float32, torch.float64)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _as_numbers(constants: Constants, name: str) -> Any:
    return constants.arrays[name].tolist()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_exporting() -> bool:
    return torch.compiler.is_exporting()  # Traced directly, older versions always answer True.


@torch.compiler.disable(reason="An fta.Tiling cannot be made in a graph. Make it once, outside.")  # type: ignore[untyped-decorator,no-untyped-call]
def outside_graph(function: Callable[..., None], *arguments: Any) -> None:
    function(*arguments)


def _is_plain(x: Array) -> bool:
    """Whether `x` holds real values, with no subclass, tracer or torch.func transform watching it."""
    return (
        type(x) is torch.Tensor and not torch.overrides.has_torch_function_unary(x) and torch.func.debug_unwrap(x) is x
    )


class _Torch(QuietNamespace):
    can_spread = True

    def as_array(self, x: Any) -> Array:
        return x if isinstance(x, torch.Tensor) else torch.as_tensor(x)

    def default_float(self) -> Any:
        return torch.get_default_dtype()

    def like(self, value: Any, other: Array) -> Array:
        if isinstance(value, torch.Tensor):
            return self.cast(value, other.dtype)
        if isinstance(value, float | int | np.generic):
            # A product keeps a changing number symbolic under torch.compile, where `torch.full` compiles again.
            return torch.ones((), dtype=other.dtype, device=other.device) * (
                value.item() if isinstance(value, np.generic) else value
            )
        return torch.tensor(value, dtype=other.dtype, device=other.device)

    def from_host(self, values: Any, other: Array) -> Array:
        return torch.as_tensor(values, device=other.device)

    def to_host(self, x: Array) -> Array:
        return x.numpy(force=True)

    def host_view(self, x: Array) -> Array | None:
        if not self.fuses(x) and x.is_cpu and x.dtype in _WIDE and x.ndim and _is_plain(x):
            return x.detach().numpy()
        return None

    def add_row_products(self, base: Array, slopes: Array, z: Array, shape: tuple[int, ...]) -> Array:
        return torch.from_numpy(slopes).mul(z.unsqueeze(-1)).add_(torch.from_numpy(base)).view(*shape)

    def add_products_at(self, base: Array, tile: Array, slopes: Array, z: Array) -> Array:
        tile += np.arange(0, base.shape[-1], base.shape[-1] // tile.shape[-1])
        out = torch.from_numpy(base)
        for index, slope in zip(tile, slopes, strict=True):
            out.scatter_add_(-1, torch.from_numpy(index), torch.from_numpy(slope).mul(z))
        return out

    def constant(self, constants: Constants, name: str, other: Array) -> Array:
        key = (name, other.device)
        if torch.compiler.is_compiling():
            ready = constants.on_device.get(key, constants.on_device.get((name, _CPU)))
            if ready is None and _is_exporting():
                # An export cannot hold a NumPy array.
                dtype = torch.int64 if name in constants.INDEX_ARRAYS else other.dtype
                return torch.tensor(_as_numbers(constants, name), dtype=dtype, device=other.device)
            return self.from_host(constants.arrays[name] if ready is None else ready, other)
        if not isinstance(other, torch.nn.Parameter) and type(other) is not torch.Tensor:
            return self.from_host(constants.arrays[name], other)  # A fake tensor cannot meet a real one.
        tensor = constants.on_device.get(key)
        return self._load(constants, name, other.device) if tensor is None else tensor

    def _load(self, constants: Constants, name: str, device: Any) -> Array:
        with torch.inference_mode(False):
            tensor = torch.as_tensor(constants.arrays[name], device=device)
        # Under torch.func even a new tensor is wrapped, and the wrapper must not outlive the transform.
        if type(tensor) is torch.Tensor and torch.func.debug_unwrap(tensor) is tensor:
            constants.on_device[name, device] = tensor
        return tensor

    def prepare(self, constants: Constants, device: Any = _CPU) -> None:
        """Make the tensors ahead of torch.compile, which cannot keep them and would convert them on every call."""
        for name in constants.arrays:
            self._load(constants, name, device)

    def astype(self, x: Array, dtype: Any) -> Array:
        return x.to(dtype)

    def as_index(self, x: Array) -> Array:
        return x.to(torch.int64)

    def reshape(self, x: Array, shape: tuple[int, ...]) -> Array:
        return x.reshape(shape)

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        return torch.where(condition, a, b)

    def matmul(self, a: Array, b: Array) -> Array:
        if not self.fuses(a) and a.is_cpu and b.ndim == 2 and b.shape[1] <= 16 and a.numel() > 30_000:
            b = b.T.contiguous().T  # With few columns, nn.Linear's layout is up to twice as fast.
        return a @ b

    def searchsorted(self, edges: Array, x: Array, *, side: str) -> Array:
        return torch.searchsorted(edges, x.detach().contiguous(), side=side)

    def fuses(self, x: Array) -> bool:
        return bool(torch.compiler.is_compiling() or torch.jit.is_tracing())  # type: ignore[attr-defined,no-untyped-call]

    def is_small(self, x: Array, outputs_each: int) -> bool:
        # On an accelerator every operation is a kernel launch.
        return bool(x.numel() * outputs_each <= (SMALL if x.is_cpu else 50_000_000))

    def stop_gradient(self, x: Array) -> Array:
        return x.detach()

    def clip(self, x: Array, low: float, high: float) -> Array:
        return torch.nn.functional.hardtanh(x, low, high)  # Its backward pass is one operation, where clamp has four.

    def bucket(self, x: Array, low: Array, high: Array, scale: Array) -> Array:
        return x.clamp(low, high).sub_(low).mul_(scale).nan_to_num_(0.0).to(torch.int32)

    def count(self, total: Array, condition: Array) -> Array:
        return total.add_(condition)

    def rows(self, table: Array, index: Array) -> Array:
        if table.ndim == 2:
            return torch.embedding(table, index)
        return table.index_select(0, index.reshape(-1)).view(index.shape)

    def columns(self, table: Array, index: Array) -> Array:
        return table.index_select(1, index.reshape(-1)).view(table.shape[0], *index.shape)

    def gathers_faster(self, z: Array, tiles: int, active: int, outputs: int) -> bool:
        if 5 * active * (outputs + 2) > 2 * tiles:
            return False
        # A compiled or exported graph has to serve every batch size.
        return self.fuses(z) or z.numel() * tiles * (1 + outputs // 32) > (1_000_000 if z.is_cpu else 50_000_000)

    def weighted_rows(self, table: Array, index: Array, weights: Array) -> Array:
        # With the outputs first, the backward pass adds along long rows, several times as fast as embedding's.
        outputs = table.shape[1]
        columns = table.T.gather(1, index.reshape(1, -1).expand(outputs, -1)).view(outputs, *index.shape)
        return (columns * weights).sum(-1).sum(1).movedim(0, -1).contiguous()

    def take_along_axis(self, x: Array, index: Array, *, axis: int) -> Array:
        return x.gather(axis, index)

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        return base.scatter_add(-1, index, values)

    def spread(self, z: Array, first: Array, window: Array, tiles: int) -> Array:
        z = z.detach()
        background = (z - z).unsqueeze(-1).expand(*z.shape, tiles)
        index = first + self.arange(window.shape[0], first).view(-1, *[1] * z.ndim)
        return background.scatter(-1, index.movedim(0, -1), window.movedim(0, -1))


TORCH = _Torch("PyTorch", array_api_compat.torch)
