import gc
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("MPLBACKEND", "agg")

# The tests' arrays are small, so most of their time would go to what these turn off.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")  # Each process would try out its C++ compiler.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # The core's tests and the suite's run turn them on again.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # The frameworks are a million objects, which every full collection would visit.


@pytest.fixture(autouse=True, scope="module")
def _forget_compiled_code():
    """The frameworks keep all that they have compiled, which over the whole run comes to gigabytes."""
    yield
    if jax := sys.modules.get("jax"):
        jax.clear_caches()
    if dynamo := sys.modules.get("torch._dynamo"):
        dynamo.reset()
    gc.collect()


@pytest.fixture(scope="session")
def python():
    """Run source code in a new interpreter, and return what it prints."""

    def run(source, *arguments, cwd=None, **environment):
        command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Work in a folder that has the files which the examples of the manual and the docstrings read."""
    tests = Path(__file__).parent
    shutil.copy(tests / "released/0.1.0/network.safetensors", tmp_path / "acrobot.safetensors")
    shutil.copy(tests / "released/0.1.0/ported.safetensors", tmp_path / "q.safetensors")
    shutil.copytree(tests / "tf1/data", tmp_path / "tests/tf1/data")
    monkeypatch.chdir(tmp_path)
