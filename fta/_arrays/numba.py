"""How every loop of the project is compiled. Import this only where `kernels_enabled()`."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np

from fta._arrays import private_names

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

unsigned = np.uintp  # As an index, it spares the check for a negative one.

# Leaving out support for allocating, and for calls that never come, halves the time to compile.
LEAN: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}


def _compiling_once(loop: Any) -> Any:
    """Numba's `compile` takes the compiler's lock even for types that it has compiled, and Ctrl-C can leave it held."""
    compile_anew = loop.compile
    loop.compile = lambda types: loop.overloads[types].entry_point if types in loop.overloads else compile_anew(types)
    return loop


def compiled(**options: Any) -> Decorator:
    """A decorator for a loop that allocates nothing, with these further options of `numba.njit`.

    The loop is compiled on its first use, and kept on disk for later processes where a folder can be written.
    """
    jit: Decorator = numba.njit(**LEAN | options)
    if not private_names.has("keeping compiled loops on disk"):
        return lambda function: _compiling_once(jit(function))
    from fta._arrays.numba_cache import cached, uniquely_named

    return lambda function: _compiling_once(cached(jit(uniquely_named(function, options))))
