import sys

import numpy as np
import pytest

from fta_conformance import _modes
from fta_conformance._reference.floats import FLOAT32


class Backend:
    """Makes and reads one framework's arrays."""

    def __init__(self, name):
        self.name, self.mode = name, _modes.load(name, "eager", "cpu")
        self.numpy, self.owns, self.dtype = self.mode.get, self.mode.owns, self.mode.dtype_name

    def __call__(self, values, dtype=FLOAT32):
        return self.mode.put(np.asarray(values), dtype)

    def integers(self, values):
        return self(values, None)

    def quick(self, function):
        """Eager JAX compiles each operation by itself, which takes longer than compiling the whole."""
        return sys.modules["jax"].jit(function) if self.name == "jax" else function


@pytest.fixture(autouse=True)
def _jax_optimizes():
    """A compiler's rewriting is among the things that the core has to withstand."""
    if jax := sys.modules.get("jax"):
        before = jax.config.read("jax_disable_most_optimizations")
        jax.config.update("jax_disable_most_optimizations", False)
    yield
    if jax:
        jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(params=["0", "1"], ids=["defined", "looped"])
def both_paths(request, monkeypatch):
    monkeypatch.setenv("FTA_KERNELS", request.param)


@pytest.fixture(scope="session", params=list(_modes.MODES))
def xp(request):
    return Backend(request.param)


@pytest.fixture(scope="session", params=["torch", "jax", "tensorflow"])
def autodiff(request):
    return Backend(request.param)
