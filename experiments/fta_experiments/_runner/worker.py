"""What happens around each job, in whichever process runs it."""

import contextlib
import multiprocessing
import os
import platform
import signal
import threading
import time
from collections.abc import Callable
from importlib import metadata
from typing import Any

_PACKAGES = (
    "fuzzy-tiling",
    "numpy",
    "jax",
    "jaxlib",
    "optax",
    "gymnasium",
    "Box2D",
    "mujoco",
    "highway-env",
    "river",
    "scikit-learn",
    "statsmodels",
    "vowpalwabbit",
)
# Without this, XLA dispatches each operation of a loop's body on its own, which takes longer than a linear update.
_WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000000"


def configure() -> None:
    """Give JAX one thread, so that jobs share cores well and sum in one order. It has no effect once JAX has run."""
    for name in ("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "xla_backend_extra_options" not in os.environ.get("XLA_FLAGS", ""):
        os.environ["XLA_FLAGS"] = f"{_WHOLE_LOOPS} {os.environ.get('XLA_FLAGS', '')}"
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


def follow_parent() -> None:
    """Leave Ctrl-C to the parent process, and end with it even if it is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def installed() -> dict[str, str]:
    found = {}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def _versions() -> dict[str, str]:
    import jax

    machine = {"device": jax.devices()[0].device_kind, "machine": platform.machine()}
    return machine | {"python": platform.python_version()} | installed()


def perform(index: int, task: Callable[[], dict[str, Any]]) -> tuple[int, dict[str, Any], dict[str, Any]]:
    """A job's index and columns, and where and how long it ran."""
    configure()
    wall, cpu = time.perf_counter(), time.process_time()
    columns = task()
    times = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    return index, columns, {"versions": _versions(), **times}
