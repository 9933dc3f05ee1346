"""PyTorch."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import array_api_compat.torch
import numpy as np
import torch
from torch.autograd import forward_ad
from torch.overrides import has_torch_function_unary

from fta._arrays import private_names
from fta._arrays.namespace import Array, Constant, Execution, QuietNamespace

_CPU = torch.device("cpu")
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_NUMPY_FLOATS: dict[Any, Any] = {torch.float32: np.dtype(np.float32), torch.float64: np.dtype(np.float64)}
_MEMORY = ctypes.c_char * 2**60  # Bytes enough for any tensor. Nothing is allocated.
_SEES_TRANSFORMS = private_names.has("seeing torch.func's transforms")
_SEES_MEMORY = private_names.has("reading a tensor's memory")


def may_be_transformed() -> bool:
    """Whether a transform of torch.func may be running."""
    return not _SEES_TRANSFORMS or torch._C._are_functorch_transforms_active()


def _is_plain_memory(x: Array) -> bool:
    """Whether the tensor's values lie in its memory, and nothing is watching the operations on it."""
    if not _SEES_MEMORY or has_torch_function_unary(x) or x.is_neg():
        return False
    return not torch._C._len_torch_dispatch_stack() and forward_ad._current_level < 0 and torch._C._has_storage(x)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _as_numbers(constant: Constant) -> Any:
    return constant.host.tolist()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_exporting() -> bool:
    return torch.compiler.is_exporting()  # Traced directly, older versions always answer True.


@torch.compiler.disable(reason="An fta.Tiling cannot be made in a graph. Make it once, outside.")  # type: ignore[untyped-decorator,no-untyped-call]
def outside_graph(function: Callable[..., None], *arguments: Any) -> None:
    function(*arguments)


def keep_on(constant: Constant, device: Any) -> Array:
    """Copy a constant to a device for good. torch.compile cannot, and would convert it on every call."""
    with torch.inference_mode(False):
        tensor = torch.as_tensor(constant.host, device=device)
    # Under torch.func even a new tensor is wrapped, and the wrapper must not outlive the transform.
    if type(tensor) is torch.Tensor and torch.func.debug_unwrap(tensor) is tensor:
        constant.on_device[tensor.device] = tensor
    return tensor


def view_of(tensor: Array) -> Array:
    """A NumPy view of a float32 or float64 tensor in host memory, valid until the tensor is resized.

    `tensor.numpy()` would fix the size of the caller's storage for good, and DLPack takes three times as long.
    """
    address, dtype = tensor.data_ptr(), _NUMPY_FLOATS[tensor.dtype]
    if not address:
        return np.empty(0, dtype).reshape(tensor.shape)  # It is empty, or else its storage has been freed.
    memory: Any = _MEMORY.from_address(address)
    memory.tensor = tensor  # The view keeps `memory`, and so the tensor.
    strides = None if tensor.is_contiguous() else [dtype.itemsize * each for each in tensor.stride()]
    return np.ndarray(tensor.shape, dtype, memory, 0, strides)


def _beside(tensor: Array, other: Array) -> Array:
    """A new tensor, in the form that can meet `other`: a DTensor meets only its own kind."""
    distributed = sys.modules.get("torch.distributed.tensor")
    if distributed is not None and isinstance(other, distributed.DTensor):
        return distributed.DTensor.from_local(tensor, other.device_mesh)
    return tensor


class _Torch(QuietNamespace):
    # array-api-compat wraps these to promote mixed dtypes, which the core never passes.
    minimum, maximum = staticmethod(torch.minimum), staticmethod(torch.maximum)
    concat, sum = staticmethod(torch.concat), staticmethod(torch.sum)

    def execution(self, x: Array) -> Execution:
        if self.is_compiling():
            return Execution.TORCH_GRAPH
        # A transform also wraps what is made from a plain tensor, so `x` itself does not tell.
        if type(x) not in _PLAIN_TYPES or may_be_transformed():
            return Execution.UNKNOWN
        if not x.is_cpu:
            return Execution.ACCELERATOR
        return Execution.HOST_MEMORY if _is_plain_memory(x) else Execution.HOST

    def is_compiling(self) -> bool:
        return bool(torch.compiler.is_compiling() or torch.jit.is_tracing())  # type: ignore[attr-defined,no-untyped-call]

    def peek(self, x: Array) -> Array | None:
        private_names.require("reading a tensor under torch.func", "Call fta.diagnose on a NumPy array instead.")
        while torch._C._functorch.is_gradtrackingtensor(x):
            x = torch.func.debug_unwrap(x, recurse=False)
        if x.is_meta or torch.func.debug_unwrap(x) is not x or isinstance(x, torch._subclasses.FakeTensor):
            return None
        with torch._C._DisableFuncTorch():
            return self.to_host(x)

    def stop_gradient(self, x: Array) -> Array:
        return x.detach()

    def as_array(self, x: Any) -> Array:
        return x if isinstance(x, torch.Tensor) else torch.as_tensor(x)

    def default_float(self, other: Array) -> Any:
        return torch.get_default_dtype()

    def like(self, value: Any, other: Array) -> Array:
        if isinstance(value, torch.Tensor):
            return self.cast(value, other.dtype)
        if isinstance(value, float | int | np.generic):
            # A product keeps a changing number symbolic under torch.compile, where `torch.full` compiles again.
            return torch.ones((), dtype=other.dtype, device=other.device) * (
                value.item() if isinstance(value, np.generic) else value
            )
        return _beside(torch.tensor(value, dtype=other.dtype, device=other.device), other)

    def from_host(self, values: Any, other: Array) -> Array:
        return _beside(torch.as_tensor(values, device=other.device), other)

    def to_host(self, x: Array) -> Array:
        return (x.full_tensor() if hasattr(x, "full_tensor") else x).numpy(force=True)

    def load(self, constant: Constant, other: Array) -> Array:
        if torch.compiler.is_compiling():
            ready = constant.on_device.get(other.device, constant.on_device.get(_CPU))
            if ready is None and _is_exporting():  # An export cannot hold a NumPy array.
                dtype = torch.int64 if constant.is_index else other.dtype
                return torch.tensor(_as_numbers(constant), dtype=dtype, device=other.device)
            return self.from_host(constant.host if ready is None else ready, other)
        if type(other) not in _PLAIN_TYPES:
            return self.from_host(constant.host, other)  # A fake tensor cannot meet a real one.
        tensor = constant.on_device.get(other.device)
        return keep_on(constant, other.device) if tensor is None else tensor

    def arange(self, stop: Any, other: Array) -> Array:
        return _beside(torch.arange(stop, dtype=other.dtype, device=other.device), other)

    def astype(self, x: Array, dtype: Any) -> Array:
        return x.to(dtype)

    def as_index(self, x: Array) -> Array:
        return x.to(torch.int64)

    def largest_index(self, index: Array) -> int:
        return 2**63 - 1

    def reshape(self, x: Array, shape: tuple[int, ...]) -> Array:
        return x.reshape(shape)

    def in_memory_order_of(self, x: Array, other: Array) -> Array:
        return x.contiguous() if other.is_contiguous() else x

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        return torch.where(condition, a, b)

    def clip(self, x: Array, low: float, high: float) -> Array:
        return x.clamp(low, high)

    def saturate(self, x: Array, limit: float, *, nan: float) -> Array:
        if self.is_compiling() or type(x) not in _PLAIN_TYPES or may_be_transformed():
            return super().saturate(x.clone(), limit, nan=nan)
        # Unseen by autograd, this adds nothing to the backward pass, and leaves the caller free to change `x` in place.
        copy = x.clone(memory_format=torch.contiguous_format)
        copy.detach().clamp_(-limit, limit).nan_to_num_(nan)
        return copy

    def matmul(self, a: Array, b: Array) -> Array:
        is_large = not self.is_compiling() and a.numel() > 30_000
        if is_large and b.ndim == 2 and b.shape[1] <= 16 and self.execution(a) is Execution.HOST_MEMORY:
            b = b.T.contiguous().T  # With few columns, nn.Linear's layout is up to twice as fast.
        return a @ b

    def search(self, ends: Array, x: Array) -> Array:
        rows, size = ends.shape
        if rows == 1:
            return torch.searchsorted(ends.view(size), x, right=True)
        found = torch.searchsorted(ends, x.detach().reshape(-1, rows).T.contiguous(), right=True)
        return (found.T + torch.arange(0, rows * size, size, device=x.device)).reshape(x.shape)

    def merge_last_axes(self, x: Array) -> Array:
        return x.flatten(-2)

    def refuses_bad_indices(self, index: Array) -> bool:
        return self.execution(index) not in (Execution.TORCH_GRAPH, Execution.UNKNOWN)

    def take_rows(self, table: Array, index: Array) -> Array:
        if table.ndim == 2:
            return torch.embedding(table, index)
        return table.index_select(0, index.reshape(-1)).view(index.shape)

    def take_columns(self, table: Array, index: Array) -> Array:
        return table.index_select(1, index.reshape(-1)).view(table.shape[0], *index.shape)

    def weighted_rows(self, table: Array, index: Array, weights: Array) -> Array:
        # With the outputs first, the backward pass adds along long rows, several times as fast as embedding's.
        outputs = table.shape[1]
        columns = table.T.gather(1, index.reshape(1, -1).expand(outputs, -1)).view(outputs, *index.shape)
        return (columns * weights).sum(-1).sum(1).movedim(0, -1).contiguous()

    def take_along_axis(self, x: Array, index: Array, *, axis: int) -> Array:
        return x.gather(axis, index)

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        total = base.scatter_add(-1, index, values)
        # A DTensor that is split along its last axis comes back whole.
        return total.redistribute(placements=base.placements) if hasattr(base, "placements") else total

    def is_writable(self, x: Any, values: Array) -> bool:
        if type(x) not in _PLAIN_TYPES or self.execution(x) is Execution.UNKNOWN:
            return False
        return not (torch.is_grad_enabled() and (x.requires_grad or values.requires_grad))

    def add_into(self, x: Array, index: Array | None, values: Array) -> None:
        if index is None:
            x.add_(values)
        else:
            x.gather(-1, index)  # This refuses a bad index before anything is added.
            x.scatter_add_(-1, index, values)


TORCH = _Torch("PyTorch", array_api_compat.torch)
