"""A forward pass, with or without the backward one, in each mode, and the printed formula to compare with."""

import importlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import fta

Job = Callable[[], object]

EIGHT_TILES = fta.Tiling(-4, 4, 8, ramp="continuous")
TWELVE_TILES = fta.Tiling(-3, 3, 12, ramp="continuous")


@dataclass(frozen=True)
class Runner:
    """One framework in one mode, on one device."""

    name: str
    framework: str
    compiler: str | None
    device: str = "cpu"
    kernel: bool = False

    @property
    def module(self) -> Any:
        return importlib.import_module("mlx.core" if self.framework == "mlx" else self.framework)

    def array(self, values: np.ndarray) -> Any:
        if self.framework == "torch":
            return self.module.tensor(values, device=self.device)
        if self.framework == "jax":
            return self.module.device_put(values, self.module.devices(self.device)[0])
        return self.module.constant(values) if self.framework == "tensorflow" else self.module.array(values)

    def printed(self, tiling: fta.Tiling) -> Callable[[Any], Any]:
        """Equation 4 typed with relu and <=, as the public implementations have it."""
        module, width, eta = self.module, tiling.width, tiling.eta
        edges = self.array((tiling.low + width * np.arange(tiling.tiles)).astype(np.float32))
        if self.framework in ("numpy", "mlx"):
            relu, number, reshape = (lambda x: module.maximum(x, 0)), (lambda x: x), type(edges).reshape
        elif self.framework == "torch":
            relu, number, reshape = module.relu, (lambda x: x), module.reshape
        elif self.framework == "jax":
            relu, number, reshape = module.nn.relu, (lambda x: x), module.numpy.reshape
        else:
            relu, number, reshape = module.nn.relu, (lambda x: module.cast(x, module.float32)), module.reshape

        def equation_4(z: Any) -> Any:
            column = z[..., None]
            distance = relu(edges - column) + relu(column - width - edges)
            return reshape(1 - (number(distance <= eta) * distance + number(distance > eta)), (z.shape[0], -1))

        return equation_4

    def job(self, function: Callable[..., Any], inputs: Sequence[np.ndarray], cotangent: np.ndarray | None) -> Job:
        """The output, and with a cotangent the gradient of every input too."""
        arrays = [self.array(values) for values in inputs]
        if self.framework == "numpy":
            return lambda: function(*arrays)
        return getattr(self, f"_{self.framework}")(
            function, arrays, None if cotangent is None else self.array(cotangent)
        )

    def _torch(self, function: Callable[..., Any], arrays: list[Any], cotangent: Any) -> Job:
        torch = self.module
        if self.compiler:
            # Graphs are kept by code object, and a call would first check the guards of all others that share it.
            function.__code__ = function.__code__.replace()
            function = torch.compile(function, fullgraph=True, dynamic=False)
        for array in arrays:
            array.requires_grad_(cotangent is not None)

        def job() -> None:
            out = function(*arrays)
            if cotangent is not None:
                torch.autograd.grad(out, arrays, cotangent)
            if self.device != "cpu":
                torch.accelerator.synchronize()

        return job

    def _jax(self, function: Callable[..., Any], arrays: list[Any], cotangent: Any) -> Job:
        jax = self.module

        @jax.jit
        def both(arrays: list[Any], cotangent: Any) -> Any:
            out, backward = jax.vjp(function, *arrays)
            return out if cotangent is None else (out, backward(cotangent))

        return lambda: jax.block_until_ready(both(arrays, cotangent))

    def _tensorflow(self, function: Callable[..., Any], arrays: list[Any], cotangent: Any) -> Job:
        tf = self.module

        @tf.function(jit_compile=self.compiler == "xla", autograph=False)
        def both(arrays: list[Any], cotangent: Any) -> Any:
            out = function(*arrays)
            return out if cotangent is None else (out, tf.gradients(out, arrays, cotangent))

        return lambda: both(arrays, cotangent)

    def _mlx(self, function: Callable[..., Any], arrays: list[Any], cotangent: Any) -> Job:
        mx = self.module

        @mx.compile
        def both(arrays: list[Any], cotangent: Any) -> Any:
            return function(*arrays) if cotangent is None else mx.vjp(function, arrays, [cotangent])

        return lambda: mx.eval(both(arrays, cotangent))

    def reset(self) -> None:
        """Switch the kernel on or off, and forget compiled code, so that one shape's guards do not slow the next."""
        os.environ["FTA_KERNELS"] = str(int(self.kernel))
        if self.framework == "torch" and self.compiler:
            self.module.compiler.reset()


def runners(device: str) -> list[Runner]:
    """The modes that can run on this device."""
    everywhere = [
        Runner("PyTorch eager", "torch", None, device),
        Runner("torch.compile", "torch", "inductor", device),
        Runner("jax.jit", "jax", "xla", device),
    ]
    if device != "cpu":
        return everywhere
    return [
        Runner("NumPy, with `fast`", "numpy", None, kernel=True),
        Runner("NumPy", "numpy", None),
        Runner("PyTorch eager, with `fast`", "torch", None, kernel=True),
        *everywhere,
        Runner("tf.function", "tensorflow", "graph"),
        Runner("TensorFlow XLA", "tensorflow", "xla"),
        Runner("mx.compile", "mlx", "mlx"),
    ]


def differentiating(chosen: list[Runner]) -> list[Runner]:
    return [runner for runner in chosen if runner.framework != "numpy"]


def inputs_for(tiling: fta.Tiling, batch: int, units: int) -> np.ndarray:
    """Normal inputs around the middle of the range, with a fifth of it as their standard deviation."""
    low, high = np.float32(tiling.low), np.float32(tiling.high)
    return (low + high) / 2 + sample(batch, units) * (high - low) / 5


def sample(*shape: int, scale: float = 1.0) -> np.ndarray:
    return (scale * np.random.default_rng(shape).standard_normal(shape)).astype(np.float32)
