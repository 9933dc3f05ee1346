"""What the checks need from a backend."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from fta_conformance._reference.floats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Format

Function = Callable[..., Sequence[Any]]
"""Takes a backend's arrays, and returns a tuple of them."""

Pulled = tuple[Sequence[Any], list[Sequence[Any]]]


class Mode(ABC):
    """One backend in one mode, on one device."""

    formats: tuple[Format, ...] = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)
    cost = 0
    """What a new case costs in compiling: 0 nothing, 1 a fraction of a second, 2 seconds, 3 up to ten seconds."""
    loops_quickly = False
    """Whether 10,000 updates in a row take a second or two at most."""

    def __init__(self, backend: str, name: str, device: str) -> None:
        self.backend, self.name, self.accelerated = backend, name, not device.startswith("cpu")
        self._prepared: dict[Function, Function] = {}

    @abstractmethod
    def put(self, values: Any, dtype: Format | None) -> Any:
        """A copy of a NumPy array. The format is None for integers."""

    @abstractmethod
    def get(self, array: Any) -> Any:
        """The array in NumPy, with half precision widened to float32."""

    @abstractmethod
    def owns(self, value: Any) -> bool:
        """Whether this is an array of this backend, on this device."""

    def dtype_name(self, array: Any) -> str:
        return str(array.dtype).rpartition(".")[2]

    def scope(self, dtype: Format) -> AbstractContextManager[Any]:
        """What has to be switched on to compute in this format."""
        return nullcontext()

    @contextmanager
    def choosing_kernels(self) -> Iterator[None]:
        """Keep the library's Numba loops out of every mode but their own."""
        before = os.environ.get("FTA_KERNELS")
        os.environ["FTA_KERNELS"] = "1" if self.name == "kernel" else "0"
        try:
            yield
        finally:
            del os.environ["FTA_KERNELS"]
            os.environ.update({} if before is None else {"FTA_KERNELS": before})

    def shortcuts(self) -> dict[str, str]:
        """The settings that trade accuracy for speed and are on, under the keys "matmul" and "fast-math"."""
        return {}

    def exact_matmul(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def transform(self, function: Function) -> Function:
        """The function as this mode runs it."""
        return function

    def prepare(self, function: Function) -> Function:
        if function not in self._prepared:
            self._prepared[function] = self.transform(function)
        return self._prepared[function]

    def loop(self, step: Function, w: Any, stream: Sequence[Any]) -> Any:
        """Feed each `step(w, *items)` its predecessor's result, along the first axis of the arrays in `stream`."""
        step = self.prepare(step)
        for t in range(stream[0].shape[0]):
            (w,) = step(w, *[items[t, ...] for items in stream])
        return w


class Differentiating(Mode):
    @abstractmethod
    def pull(self, function: Function, arrays: Sequence[Any], cotangents: Sequence[Sequence[Any]]) -> Pulled:
        """The outputs, and for each set of cotangents every argument's gradient, or None where it has none."""

    @abstractmethod
    def push(self, function: Function, array: Any) -> Sequence[Any]:
        """The outputs' tangents in forward mode, for a tangent of ones."""
