"""array-api-strict, which allows the standard and nothing else."""

from typing import Any

import array_api_strict as xp
import numpy as np

from fta_conformance._modes.base import Mode
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format


class Backend(Mode):
    formats = (FLOAT32, FLOAT64)

    def put(self, values: Any, dtype: Format | None) -> Any:
        return xp.asarray(np.array(values, dtype.name if dtype else None))

    def get(self, array: Any) -> Any:
        return np.from_dlpack(array)

    def owns(self, value: Any) -> bool:
        return type(value) is type(xp.asarray(0))
