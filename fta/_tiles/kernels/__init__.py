"""Optional compiled loops for `activate` and `linear`, on NumPy arrays and on PyTorch tensors on the CPU.

loops.py reads a tiling's own tables, numpy.py gives it arrays, and torch.py joins that to autograd.
Nothing else depends on them, and `fta-conform` holds them to the same bits.
"""

import importlib
from functools import cache
from types import ModuleType

from fta._arrays import NUMPY, Namespace


@cache
def for_namespace(xp: Namespace) -> ModuleType:
    """The module whose `activate(z, tables)` and `linear(z, weight, tables)` take this namespace's arrays."""
    return importlib.import_module("fta._tiles.kernels.numpy" if xp is NUMPY else "fta._tiles.kernels.torch")
