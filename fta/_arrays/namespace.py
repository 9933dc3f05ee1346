"""Every primitive that the core asks of an array library, written with the Array API standard alone."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from enum import Enum, auto
from functools import partial
from typing import Any, NoReturn, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""An array of NumPy, PyTorch, TensorFlow, JAX, MLX or another Array API library."""

PLAIN_DATA = (float, int, np.generic, list, tuple, range)
"""These belong to no framework, and join whichever one the other arguments use."""


MOST_UNROLLED = 32
"""On a CPU, XLA is slow to sum over a short last axis, as the gradient of a broadcast does. It is quick to add slices,
as the gradient of a concatenation does, so up to this many copies are concatenated."""


class Execution(Enum):
    """How the operations on an array are run."""

    HOST_MEMORY = auto()
    """One by one on the CPU, with nothing watching but autograd, so that other code may work on the array's memory."""
    HOST = auto()
    """One by one in eager PyTorch on the CPU, where each has to go through PyTorch."""
    ACCELERATOR = auto()
    """One by one in eager PyTorch, where each is a launch on a GPU."""
    XLA = auto()
    """By JAX, or by TensorFlow with `jit_compile`. XLA fuses them into loops."""
    TENSORFLOW = auto()
    """One by one in TensorFlow, eagerly or in a graph."""
    MLX = auto()
    """Lazily by MLX, which fuses the elementwise ones under `mx.compile`."""
    TORCH_GRAPH = auto()
    """By torch.compile or an export, whose one graph should serve every batch size."""
    UNKNOWN = auto()
    """By a subclass, a function transform or another library."""


class Constant:
    """A NumPy array that is used again and again, and the copies of it that a framework keeps on its devices."""

    def __init__(self, host: Array) -> None:
        self.host = host
        self.is_index = host.dtype.kind == "i"
        self.on_device: dict[Any, Array] = {}


class Namespace:
    """One library's primitives. A subclass overrides one only to give the same result in a way that suits it better."""

    # These are the standard's own, and come from the library unless a subclass defines them.
    float32: Any
    float64: Any
    abs: Callable[[Array], Array]
    any: Callable[..., Array]
    argsort: Callable[..., Array]
    astype: Callable[[Array, Any], Array]
    broadcast_to: Callable[[Array, tuple[Any, ...]], Array]
    concat: Callable[..., Array]
    cumulative_sum: Callable[..., Array]
    exp: Callable[[Array], Array]
    floor: Callable[[Array], Array]
    isfinite: Callable[[Array], Array]
    isnan: Callable[[Array], Array]
    log: Callable[[Array], Array]
    log1p: Callable[[Array], Array]
    matmul: Callable[[Array, Array], Array]
    max: Callable[..., Array]
    maximum: Callable[[Array, Array], Array]
    minimum: Callable[[Array, Array], Array]
    moveaxis: Callable[[Array, int, int], Array]
    reshape: Callable[[Array, tuple[Any, ...]], Array]
    sign: Callable[[Array], Array]
    sqrt: Callable[[Array], Array]
    sum: Callable[..., Array]
    take_along_axis: Callable[..., Array]
    where: Callable[[Array, Array, Array], Array]
    zeros_like: Callable[[Array], Array]

    def __init__(self, name: str, module: Any) -> None:
        self.name = name
        self.module = module
        for standard in Namespace.__annotations__:
            if not hasattr(self, standard):
                setattr(self, standard, getattr(module, standard, partial(_lacks, name, standard)))

    # How the library runs

    values_are_readable = False
    """Whether reading an array's values is free: nothing is traced, and no device has to be waited for."""

    def execution(self, x: Array) -> Execution:
        return Execution.UNKNOWN

    def is_compiling(self) -> bool:
        """Whether a compiler is reading the Python code, and will depend on every variable that it reads."""
        return False

    def peek(self, x: Array) -> Array | None:
        """The values of `x` in NumPy, or None if it is traced and has none."""
        return self.to_host(x)

    def known_to_hold(self, condition: Array) -> bool:
        """True only if `condition` holds everywhere and `values_are_readable`, so that a guard can be skipped."""
        return False

    def ignoring_overflow(self) -> AbstractContextManager[Any]:
        """Silence overflow warnings, for code that deals with overflow itself."""
        return np.errstate(over="ignore", invalid="ignore")

    def stop_gradient(self, x: Array) -> Array:
        return x

    # Types and conversion

    def owns(self, x: Any) -> bool:
        """Whether `x`, which is no array of another framework, is an array of this one."""
        return not isinstance(x, PLAIN_DATA)

    def as_array(self, x: Any) -> Array:
        return self.module.asarray(x)

    def kind(self, dtype: Any) -> str:
        """The name of a floating dtype, "integer" for integers and booleans, or the name of whatever else it is."""
        if self.module.isdtype(dtype, ("integral", "bool")):
            return "integer"
        return str(dtype).rpartition(".")[2]

    def is_boolean(self, dtype: Any) -> bool:
        return bool(dtype == self.module.bool)

    def _default_dtype(self, kind: str, other: Array) -> Any:
        return self.module.__array_namespace_info__().default_dtypes(device=_device(other))[kind]

    def default_float(self, other: Array) -> Any:
        return self._default_dtype("real floating", other)

    def widen(self, x: Any, name: str) -> tuple[Array, Any]:
        """`x` in the dtype to compute in, float32 or float64, and the dtype that results go back to."""
        x = self.as_array(x)
        dtype = x.dtype
        if dtype == self.float32 or dtype == self.float64:
            return x, dtype
        kind = self.kind(dtype)
        if kind == "integer":
            dtype = self.default_float(x)
        elif kind not in ("float16", "bfloat16", "float32", "float64"):
            raise TypeError(f"{name} has dtype {dtype}. Pass float16, bfloat16, float32, float64 or integers.")
        wide = self.float64 if self.kind(dtype) == "float64" else self.float32
        return self.astype(x, wide), dtype

    def cast(self, x: Array, dtype: Any) -> Array:
        return x if x.dtype == dtype else self.astype(x, dtype)

    def is_double(self, x: Array) -> bool:
        return bool(x.dtype == self.float64)

    def like(self, value: Any, other: Array) -> Array:
        """A number, list or array in the dtype and on the device of `other`."""
        if self.owns(value):
            return self.cast(value, other.dtype)
        return self.module.asarray(value, dtype=other.dtype, device=_device(other))

    def from_host(self, values: Any, other: Array) -> Array:
        """Host data on the device of `other`. Integers become indices, and the rest keep their dtype."""
        values = np.asarray(values)
        dtype = self._default_dtype("indexing", other) if values.dtype.kind == "i" else None
        return self.module.asarray(values, dtype=dtype, device=_device(other))

    def to_host(self, x: Array) -> Array:
        return np.from_dlpack(x, device="cpu") if hasattr(x, "__dlpack__") else np.asarray(x)

    def load(self, constant: Constant, other: Array) -> Array:
        """A constant on the device of `other`."""
        return self.from_host(constant.host, other)

    def unstack(self, table: Array) -> list[Array]:
        """The rows of a constant that has been loaded."""
        return [table[row, ...] for row in range(table.shape[0])]

    def arange(self, stop: Any, other: Array) -> Array:
        """0, 1, ... in the dtype and on the device of `other`."""
        return self.module.arange(stop, dtype=other.dtype, device=_device(other))

    def as_index(self, x: Array) -> Array:
        return self.astype(x, self._default_dtype("indexing", x))

    def largest_index(self, index: Array) -> int:
        """The largest number that an array from `as_index` can hold."""
        return int(self.module.iinfo(index.dtype).max)

    # Shapes

    def shape(self, x: Array) -> tuple[Any, ...]:
        """Sizes to compute with. In a TensorFlow graph some are tensors."""
        return tuple(x.shape)

    def static_shape(self, x: Array) -> tuple[Any, ...]:
        """Sizes to check and to print. In a TensorFlow graph some are None."""
        return tuple(x.shape)

    def only_if(self, sizes_fit: Any, x: Array, message: Callable[[], str]) -> Array:
        """`x`, or a ValueError. A condition on sizes that a TensorFlow graph does not know is checked when it runs."""
        if not sizes_fit:
            raise ValueError(message())
        return x

    def with_rank(self, x: Array, rank: int) -> Array:
        """`x`, to broadcast against an array of this rank. JAX can be set to refuse adding leading axes itself."""
        return x

    def broadcast_rows(self, x: Array, other: Array) -> Array:
        """`x` of shape (..., m), with the leading axes of `other`, and sharded as they are."""
        return self.broadcast_to(x, (*self.shape(other)[:-1], self.shape(x)[-1]))

    def broadcast_last(self, x: Array, size: int) -> Array:
        """`x` of shape (..., 1), to broadcast against (..., size) in the way that has the quickest backward pass."""
        return x

    def in_memory_order_of(self, x: Array, other: Array) -> Array:
        """`x`, made contiguous if `other` is and callers can tell."""
        return x

    def merge_last_axes(self, x: Array) -> Array:
        """Shape (..., d, k) becomes (..., d * k)."""
        *leading, units, each = self.shape(x)
        return self.reshape(x, (*leading, units * each))

    def expand(self, function: Callable[..., Array], x: Array, table: Array) -> Array:
        """Apply an elementwise `function(xp, x[..., None], table)`, and merge the last two axes of its result.

        `x` has shape (..., d), `table` has shape (..., k), and the result has shape (..., d * k).
        """
        return self.merge_last_axes(function(self, x[..., None], table))

    def interleave(self, x: Array) -> Array:
        """Shape (m, ..., d) becomes (..., d * m)."""
        return self.merge_last_axes(self.moveaxis(x, 0, -1))

    # Arithmetic

    def is_zero(self, x: Array) -> Array:
        """Subnormal numbers count as zero, as they do on the backends that flush them."""
        return self.abs(x) < (2.0**-1022 if self.is_double(x) else 2.0**-126)

    def clip(self, x: Array, low: float, high: float) -> Array:
        """Clip to two numbers. NaN stays NaN."""
        return self.where(x < low, low, self.where(x > high, high, x))

    def saturate(self, x: Array, limit: float, *, nan: float) -> Array:
        """A copy that is clipped to ±limit, with a larger number for NaN.

        Where it differs from `x`, its gradient may be 0 or 1.
        """
        return self.where(self.isnan(x), nan, self.clip(x, -limit, limit))

    def dot(self, a: Array, b: Array) -> Array:
        """Inner product over the last axis. Unlike a matrix product, no setting lowers its precision."""
        return self.sum(a * b, axis=-1)

    # Searching, gathering and scattering

    def search(self, ends: Array, x: Array) -> Array | None:
        """The flat position in `ends` of the first entry above each finite x, or None if no one operation finds it.

        `ends` has sorted rows that close above every x: one for all of `x`, or one for each place along its last axis.
        """
        return None

    def take_rows(self, table: Array, index: Array) -> Array:
        """`table[index]` for an index of any shape that is in range."""
        taken = self.module.take(table, self.reshape(index, (-1,)), axis=0)
        return self.reshape(taken, (*index.shape, *table.shape[1:]))

    def take_columns(self, table: Array, index: Array) -> Array:
        """`table[:, index]` for an index of any shape that is in range."""
        taken = self.module.take(table, self.reshape(index, (-1,)), axis=1)
        return self.reshape(taken, (table.shape[0], *index.shape))

    def refuses_bad_indices(self, index: Array) -> bool:
        """Whether gathering or scattering raises an error where this index is negative or too large."""
        return False

    def weighted_rows(self, table: Array, index: Array, weights: Array) -> Array:
        """The sum of `weights * table[index]` over the first and last axes of `index`."""
        index, weights = self.interleave(index), self.interleave(weights)
        return self.matmul(weights[..., None, :], self.take_rows(table, index))[..., 0, :]

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        """A copy of `base` with `values` added at `index` along the last axis. Leading shapes are equal."""
        hit = index[..., None] == self.arange(base.shape[-1], index)
        return base + self.sum(self.where(hit, values[..., None], 0.0), axis=-2)

    def is_writable(self, x: Any, values: Array) -> bool:
        """Whether `add_into` can add `values` to the caller's own `x`, with no harm to a gradient."""
        return False

    def add_into(self, x: Array, index: Array | None, values: Array) -> None:
        """Add `values` to an `x` that `is_writable`: all over, or at `index` as `scatter_add` does."""
        raise NotImplementedError

    def spread(self, background: Array, size: int, index: Array, values: Array) -> Array:
        """Shape (..., size): `background` (...) everywhere, but `values` at the distinct `index`, both (m, ...).

        `background` is 0 or NaN, and where it is NaN so are the values.
        """
        base = self.broadcast_to(background[..., None], (*self.shape(background), size))
        return self.scatter_add(base, self.moveaxis(index, 0, -1), self.moveaxis(values, 0, -1))


class QuietNamespace(Namespace):
    """A library that never warns about overflow."""

    def ignoring_overflow(self) -> AbstractContextManager[Any]:
        return nullcontext()


def _device(x: Array) -> Any:
    return getattr(x, "device", None)  # Dask's arrays have none.


def _lacks(library: str, function: str, *arguments: Any, **options: Any) -> NoReturn:
    raise TypeError(f"This call needs the Array API's {function}, which {library} lacks. Convert its arrays to NumPy.")
