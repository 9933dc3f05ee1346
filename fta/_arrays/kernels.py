"""Whether the Numba loops are used. They need the extra `fast`, and `FTA_KERNELS=0` turns them off."""

import os
from functools import cache


@cache
def _numba_works() -> bool:
    try:
        import numba
    except ImportError:
        return False
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def kernels_enabled() -> bool:
    return os.environ.get("FTA_KERNELS") != "0" and _numba_works()
