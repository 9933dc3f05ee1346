"""NumPy, which runs on the host whatever the device."""

from typing import Any

import numpy as np

from fta_conformance._modes.base import Mode
from fta_conformance._reference.floats import FLOAT16, FLOAT32, FLOAT64, Format


class Backend(Mode):
    formats = (FLOAT32, FLOAT64, FLOAT16)
    loops_quickly = True

    def put(self, values: Any, dtype: Format | None) -> Any:
        return np.array(values, dtype.name if dtype else None)

    def get(self, array: Any) -> Any:
        return np.asarray(array, np.float32 if array.dtype == np.float16 else None)

    def owns(self, value: Any) -> bool:
        return isinstance(value, np.ndarray | np.generic)
