"""What the core asks of an array library: part of the Array API standard, and a few helpers built on it."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from fta._constants import Constants

Array: TypeAlias = Any
"""An array of NumPy, PyTorch, TensorFlow, JAX or another Array API library."""

PLAIN_DATA = (float, int, np.generic, list, tuple, range)
"""These belong to no framework, and join whichever one the other arguments use."""

SMALL = 200_000
"""Up to this many outputs, the arrays of one call stay in the processor's cache."""

_STANDARD = (
    "abs", "any", "argsort", "astype", "broadcast_to", "concat", "cumulative_sum", "exp", "float32", "float64",
    "isfinite", "isnan", "log", "log1p", "matmul", "max", "maximum", "minimum", "moveaxis", "reshape",
    "searchsorted", "sqrt", "sum", "take_along_axis", "where", "zeros_like",
)  # fmt: skip


class Namespace:
    """A library's standard functions, and helpers that use nothing else.

    A subclass overrides a helper only where its framework has a faster or more differentiable way to the same result.
    """

    can_spread = False
    """Whether `spread` is there. The standard has no scatter."""

    can_look = False
    """Whether reading values is free: nothing is traced, and no device has to be waited for."""

    def __init__(self, name: str, module: Any) -> None:
        self.name = name
        self.module = module
        for attribute in _STANDARD:
            if not hasattr(self, attribute):
                setattr(self, attribute, getattr(module, attribute))

    if TYPE_CHECKING:

        def __getattr__(self, attribute: str) -> Any: ...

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

    def default_float(self) -> Any:
        return self.module.asarray(0.0).dtype

    def widen(self, x: Any, name: str) -> tuple[Array, Any]:
        """`x` in the dtype to compute in, float32 or float64, and the dtype that results go back to."""
        x = self.as_array(x)
        dtype = x.dtype
        if dtype == self.float32 or dtype == self.float64:
            return x, dtype
        kind = self.kind(dtype)
        if kind == "integer":
            dtype = self.default_float()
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
        return self.module.asarray(value, dtype=other.dtype, device=other.device)

    def from_host(self, values: Any, other: Array) -> Array:
        """Host data on the device of `other`, in its own dtype."""
        return self.module.asarray(values, device=other.device)

    def to_host(self, x: Array) -> Array:
        return np.from_dlpack(x, device="cpu")

    def host_view(self, x: Array) -> Array | None:
        """An untraced float32 or float64 array with an axis, as NumPy's.

        A library that gives one also has `add_row_products` and `add_products_at`.
        """
        return None

    def constant(self, constants: Constants, name: str, other: Array) -> Array:
        """One of a tiling's arrays on the device of `other`."""
        return self.from_host(constants.arrays[name], other)

    def arange(self, stop: Any, other: Array) -> Array:
        return self.module.arange(stop, dtype=other.dtype, device=other.device)

    def as_index(self, x: Array) -> Array:
        return self.astype(x, self.module.int64)

    # Shapes

    def shape(self, x: Array) -> tuple[Any, ...]:
        """Sizes to compute with. In a TensorFlow graph some are tensors."""
        return tuple(x.shape)

    def static_shape(self, x: Array) -> tuple[Any, ...]:
        """Sizes to check and to print. In a TensorFlow graph some are None."""
        return tuple(x.shape)

    def interleave(self, x: Array) -> Array:
        """Shape (m, ..., d) becomes (..., d * m)."""
        first, *middle, last = self.shape(x)
        return self.reshape(self.moveaxis(x, 0, -1), (*middle, last * first))

    def column(self, x: Array) -> Array:
        """`x` made to broadcast along a last axis."""
        return x[..., None]

    # How the library runs

    def fuses(self, x: Array) -> bool:
        """Whether `x` is in a compiler or exporter that takes broadcasting better than a look-up."""
        return False

    def is_small(self, x: Array, outputs_each: int) -> bool:
        """Whether the number of operations on `x` matters more than the work that they do."""
        return math.prod(x.shape) * outputs_each <= SMALL

    def all_known(self, condition: Array) -> bool:
        """True only if `condition` holds everywhere and `can_look`, so that a guard can be skipped."""
        return False

    def quietly(self) -> AbstractContextManager[Any]:
        """Silence overflow warnings, for code that deals with overflow itself."""
        return np.errstate(over="ignore", invalid="ignore")

    def stop_gradient(self, x: Array) -> Array:
        return x

    # Arithmetic

    def is_zero(self, x: Array) -> Array:
        """Subnormal numbers count as zero, as they do on the backends that flush them."""
        return self.abs(x) < (2.0**-1022 if self.is_double(x) else 2.0**-126)

    def clip(self, x: Array, low: float, high: float) -> Array:
        """Clip to two numbers. NaN stays NaN."""
        return self.where(x < low, low, self.where(x > high, high, x))

    def bucket(self, x: Array, low: Array, high: Array, scale: Array) -> Array:
        """The index of (x - low) * scale, with x clipped to [low, high]. NaN gets 0."""
        return self.as_index((self.minimum(self.where(x > low, x, low), high) - low) * scale)

    def multiply(self, scratch: Array, factor: Array) -> Array:
        """A product with the shape of `scratch`, which it may overwrite."""
        return scratch * factor

    def count(self, total: Array, condition: Array) -> Array:
        return total + self.astype(condition, total.dtype)

    def dot(self, a: Array, b: Array) -> Array:
        """Inner product over the last axis. Unlike a matrix product, no setting lowers its precision."""
        return self.sum(a * b, axis=-1)

    # Gathering and scattering

    def rows(self, table: Array, index: Array) -> Array:
        """`table[index]` for an index of any shape."""
        taken = self.module.take(table, self.reshape(index, (-1,)), axis=0)
        return self.reshape(taken, (*index.shape, *table.shape[1:]))

    def entries(self, vector: Array, index: Array) -> Array:
        """`vector[index]` for a caller's index, which may be out of range."""
        return self.rows(vector, index)

    def columns(self, table: Array, index: Array) -> Array:
        """`table[:, index]` for an index of any shape."""
        taken = self.module.take(table, self.reshape(index, (-1,)), axis=1)
        return self.reshape(taken, (table.shape[0], *index.shape))

    def gathers_faster(self, z: Array, tiles: int, active: int, outputs: int) -> bool:
        """Whether `weighted_rows` on the active tiles beats a dense product with all of them. Measured on a CPU."""
        return active * (outputs + 1) <= tiles

    def weighted_rows(self, table: Array, index: Array, weights: Array) -> Array:
        """The sum of `weights * table[index]` over the first and last axes of `index`."""
        index, weights = self.interleave(index), self.interleave(weights)
        return self.matmul(weights[..., None, :], self.rows(table, index))[..., 0, :]

    def scatter_add(self, base: Array, index: Array, values: Array) -> Array:
        """A copy of `base` with `values` added at `index` along the last axis. Leading shapes are equal."""
        hit = index[..., None] == self.arange(base.shape[-1], index)
        return base + self.sum(self.where(hit, values[..., None], 0.0), axis=-2)


class QuietNamespace(Namespace):
    """A library that never warns about overflow."""

    def quietly(self) -> AbstractContextManager[Any]:
        return nullcontext()
