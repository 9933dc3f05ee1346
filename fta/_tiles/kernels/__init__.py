"""Optional compiled loops for `activate` and `linear`, on NumPy arrays and on PyTorch tensors on the CPU.

They need Numba, and `FTA_KERNELS=0` turns them off. loops.py reads a tiling's own tables, numpy.py gives it arrays,
and torch.py joins that to autograd. Nothing else depends on them, and `fta-conform` holds them to the same bits.
"""

import importlib
import os
from functools import cache
from types import ModuleType

from fta._arrays import NUMPY, Namespace


@cache
def _numba_works() -> bool:
    try:
        import numba
    except ImportError:
        return False
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def enabled() -> bool:
    return os.environ.get("FTA_KERNELS") != "0" and _numba_works()


@cache
def for_namespace(xp: Namespace) -> ModuleType:
    """The module whose `activate(z, tables)` and `linear(z, weight, tables)` take this namespace's arrays."""
    return importlib.import_module("fta._kernels.numpy" if xp is NUMPY else "fta._kernels.torch")
