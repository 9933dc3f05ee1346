"""Optional compiled loops for `activate` and `linear`, on NumPy arrays and on PyTorch tensors on the CPU.

They need Numba, and `FTA_KERNELS=0` turns them off. loops.py reads a tiling's own tables, numpy.py gives it arrays,
and torch.py joins that to autograd. Nothing else depends on them, and `fta-conform` holds them to the same bits.
"""

import os
from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np

from fta._arrays import Array, Namespace
from fta._tiles.tables import Tables


@cache
def _numba_works() -> bool:
    try:
        import numba
    except ImportError:
        return False
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def enabled() -> bool:
    return os.environ.get("FTA_KERNELS") != "0" and _numba_works()


def can_run(xp: Namespace, *arrays: Array) -> bool:
    """Whether the loops may read these arrays, which must share a dtype of full precision."""
    dtype = arrays[0].dtype
    for array in arrays:
        if array.dtype != dtype or not xp.is_host_memory(array):
            return False
    return dtype in (xp.float32, xp.float64) and enabled()


@cache
def _front(is_numpy: bool) -> ModuleType:
    if is_numpy:
        import fta._kernels.numpy as numpy

        return numpy
    import fta._kernels.torch as torch

    return torch


def activate(z: Array, tables: Tables, plain: Callable[[Array], Array]) -> Array:
    """Shape (*z.shape, tiles). `plain` does the same with array operations, for the derivatives that the loops lack."""
    return _front(type(z) is np.ndarray).activate(z, tables, plain)


def linear(z: Array, weight: Array, tables: Tables, plain: Callable[[Array, Array], Array]) -> Array:
    """The flattened outputs times `weight`. `plain` is as for `activate`."""
    return _front(type(z) is np.ndarray).linear(z, weight, tables, plain)
