"""What the checks need from a backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from fta_conformance._reference.floats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Format

Function = Callable[..., Sequence[Any]]
"""Takes a backend's arrays, and returns a tuple of them."""


class Mode(ABC):
    """One backend in one mode, on one device."""

    formats: tuple[Format, ...] = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)
    cost = 0
    """What a new case costs in compiling: 0 nothing, 1 a fraction of a second, 2 seconds, 3 up to ten seconds."""
    loops_quickly = False
    """Whether 10,000 updates in a row take a second or two at most."""

    def __init__(self, backend: str, name: str, device: str) -> None:
        self.backend, self.name, self.accelerated = backend, name, not device.startswith("cpu")
        self.prepare = cache(self.transform)  # Each function is compiled once.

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

    def shortcuts(self) -> dict[str, str]:
        """The settings that trade accuracy for speed and are on, under the keys "matmul" and "fast-math"."""
        return {}

    def exact_matmul(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def transform(self, function: Function) -> Function:
        """The function as this mode runs it."""
        return function

    def loop(self, step: Function, w: Any, stream: Sequence[Any]) -> Any:
        """Feed each `step(w, *items)` its predecessor's result, along the first axis of the arrays in `stream`."""
        step = self.prepare(step)
        for t in range(stream[0].shape[0]):
            (w,) = step(w, *[items[t, ...] for items in stream])
        return w


class Differentiating(Mode):
    def __init__(self, backend: str, name: str, device: str) -> None:
        super().__init__(backend, name, device)
        self._pullback = cache(self.pullback)

    def pull(self, function: Function, arrays: Sequence[Any], cotangents: Sequence[Sequence[Any]]) -> tuple[Any, Any]:
        """The outputs, and for each set of cotangents every argument's gradient, or None where it has none."""
        results = [self._pullback(function)(list(arrays), list(each)) for each in cotangents]
        return results[0][0], [gradients for _, gradients in results]

    @abstractmethod
    def pullback(self, function: Function) -> Any:
        """A function from the arguments and the outputs' cotangents to the outputs and the arguments' gradients."""

    @abstractmethod
    def push(self, function: Function, array: Any) -> Sequence[Any]:
        """The outputs' tangents in forward mode, for a tangent of ones."""
