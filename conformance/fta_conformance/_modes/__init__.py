"""The backends, and the modes in which each runs a function."""

import importlib
import importlib.util
from functools import cache

from fta_conformance._modes.base import Mode

MODES = {
    "numpy": ("eager",),
    "strict": ("eager",),
    "torch": ("eager", "compiled"),
    "jax": ("eager", "jit", "vmap"),
    "tensorflow": ("eager", "graph", "xla"),
}


def installed(backend: str) -> bool:
    return importlib.util.find_spec("array_api_strict" if backend == "strict" else backend) is not None


@cache
def load(backend: str, mode: str, device: str) -> Mode:
    """Import a backend. This raises if it is missing, or lacks the device."""
    loaded: Mode = importlib.import_module(f"{__name__}.{backend}").Backend(backend, mode, device)
    return loaded
