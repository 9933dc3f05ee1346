"""The backends, and the modes in which each runs a function."""

import importlib
import importlib.util
from functools import cache

from fta_conformance._modes.base import Mode

MODES = {
    "numpy": ("eager", "kernel"),
    "strict": ("eager",),
    "torch": ("eager", "kernel", "compiled"),
    "jax": ("eager", "jit", "vmap"),
    "tensorflow": ("eager", "graph", "xla"),
    "mlx": ("eager", "compiled"),
}


def installed(backend: str) -> bool:
    return importlib.util.find_spec("array_api_strict" if backend == "strict" else backend) is not None


def modes_of(backend: str, *, library: bool) -> tuple[str, ...]:
    """The modes that can run here. "kernel" is eager with the library's Numba loops, which no candidate has."""
    has_kernel = library and importlib.import_module("fta._arrays").kernels_enabled()
    return tuple(mode for mode in MODES[backend] if mode != "kernel" or has_kernel)


@cache
def load(backend: str, mode: str, device: str) -> Mode:
    """Import a backend. This raises if it is missing, or lacks the device."""
    loaded: Mode = importlib.import_module(f"{__name__}.{backend}").Backend(backend, mode, device)
    return loaded
