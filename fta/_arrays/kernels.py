"""Whether the Numba loops are used. They need the extra `fast`, and `FTA_KERNELS=0` turns them off."""

import os
from functools import cache
from typing import Any

# Looking for a variable that is not set takes `os.environ` as long as a whole update. The dict behind it is quick.
_ENVIRON: Any = os.environ
_VARIABLES, _encode = (_ENVIRON._data, _ENVIRON.encodekey) if hasattr(_ENVIRON, "_data") else (_ENVIRON, str)
_SWITCH, _OFF = _encode("FTA_KERNELS"), _encode("0")


@cache
def _numba_works() -> bool:
    try:
        import numba
    except ImportError:
        return False
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def kernels_enabled() -> bool:
    return _VARIABLES.get(_SWITCH) != _OFF and _numba_works()
