"""PyTorch, eager and under torch.compile."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from fta_conformance._modes.base import Differentiating, Function
from fta_conformance._reference.floats import Format


class Backend(Differentiating):
    def __init__(self, backend: str, name: str, device: str) -> None:
        super().__init__(backend, name, device)
        self.device = torch.empty(0, device=device.replace("gpu", "cuda")).device
        self.cost, self.loops_quickly = (2, True) if name == "compiled" else (0, False)
        if self.device.type == "mps":  # It has no float64.
            self.formats = tuple(each for each in self.formats if each.name != "float64")

    def put(self, values: Any, dtype: Format | None) -> Any:
        return torch.tensor(values, dtype=getattr(torch, dtype.name) if dtype else None, device=self.device)

    def get(self, array: Any) -> Any:
        return (array.float() if array.dtype in (torch.float16, torch.bfloat16) else array).numpy(force=True)

    def owns(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.device == self.device

    def scope(self, dtype: Format) -> Any:
        if not self.cost:
            return super().scope(dtype)
        # All cases pass through a few functions of the suite. Past the limit, they would silently run eagerly.
        return torch._dynamo.config.patch(recompile_limit=10_000, accumulated_recompile_limit=10_000)

    def shortcuts(self) -> dict[str, str]:
        found = {}
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            found["matmul"] = f"float32_matmul_precision={precision}"
        for name in ("TORCHINDUCTOR_CPP_ENABLE_UNSAFE_MATH_OPT_FLAG", "TORCHINDUCTOR_USE_FAST_MATH"):
            if self.cost and os.environ.get(name) == "1":
                found["fast-math"] = f"{name}=1"
        return found

    @contextmanager
    def exact_matmul(self) -> Iterator[None]:
        before = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("highest")
        try:
            yield
        finally:
            torch.set_float32_matmul_precision(before)

    def transform(self, function: Function) -> Function:
        return torch.compile(function) if self.cost else function

    def pullback(self, function: Function) -> Any:
        def both(arrays: Any, cotangent: Any) -> Any:
            outputs = self.prepare(function)(*[array.requires_grad_() for array in arrays])
            if not all(output.requires_grad for output in outputs):
                return outputs, [None] * len(arrays)
            return outputs, torch.autograd.grad(outputs, arrays, cotangent, allow_unused=True)

        return both

    def push(self, function: Function, array: Any) -> Sequence[Any]:
        return self.prepare(lambda z: torch.func.jvp(function, (z,), (torch.ones_like(z),))[1])(array)
