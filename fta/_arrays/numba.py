"""How every loop of the project is compiled. Import this only where `kernels_enabled()`."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

unsigned = np.uintp  # As an index, it spares the check for a negative one.

# Leaving out support for allocating, and for calls that never come, halves the time to compile.
LEAN: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}


def compiled(**options: Any) -> Decorator:
    """A decorator for a loop that allocates nothing, with these further options of `numba.njit`."""
    decorator: Decorator = numba.njit(**LEAN | options)
    return decorator
