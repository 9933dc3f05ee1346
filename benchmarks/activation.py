"""FTA, forward plus backward, beside the printed formula and beside the floor."""

import os
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import fta
from benchmarks.runners import Job, Runner, runners, sample
from benchmarks.timing import against, micros, print_table, race

SHAPES = ((1, 64, 20), (64, 64, 20), (256, 256, 20), (256, 256, 100))
_SPREAD = 8.0  # The inputs' standard deviation, on a range of ±20.


def _job(runner: Runner, shape: tuple[int, int, int], *, printed: bool = False) -> Job:
    batch, units, tiles = shape
    tiling = fta.Tiling(-20, 20, tiles)
    function = runner.printed(tiling) if printed else lambda z: fta.activate(z, tiling)
    return runner.job(function, [sample(batch, units, scale=_SPREAD)], sample(batch, units * tiles))


def _floor(runner: Runner, shape: tuple[int, int, int]) -> Job:
    """Write an output and read a cotangent, and do nothing else."""
    cotangent = sample(shape[0], shape[1] * shape[2])
    if runner.framework == "numpy":
        return partial(np.full, cotangent.shape, 1, np.float32)
    eager = Runner("floor", "torch", None, runner.device)
    return eager.job(lambda each: (eager.module.ones_like(each), each.sum()), [cotangent], None)


def _speed_rows(device: str) -> Iterator[tuple[object, ...]]:
    for runner in runners(device):
        for shape in SHAPES:
            runner.reset()
            jobs = {"printed": _job(runner, shape, printed=True), "ours": _job(runner, shape)}
            seconds = race(jobs | {"floor": _floor(runner, shape)})
            target = 0.9 if runner.compiler else 1.5 if shape[0] == 1 else 3
            yield (
                runner.name,
                shape,
                *map(micros, seconds.values()),
                *against(seconds["printed"] / seconds["ours"], target),
            )


def _peak_bytes(job: Job) -> int:
    """The most that NumPy has allocated at once."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _saved_bytes(job: Job) -> int:
    import torch

    saved: list[Any] = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor) or tensor, lambda tensor: tensor):
        job()
    return sum(tensor.untyped_storage().nbytes() for tensor in saved)


def _growth_rows() -> Iterator[tuple[object, ...]]:
    """Each pair's second output is ten times its first. All are larger than the processor's caches."""
    numpy, torch = runners("cpu")[:2]
    for pair in (((512, 256, 100), (5120, 256, 100)), ((256, 64, 1000), (256, 64, 10_000))):
        for runner, memory in ((numpy, _peak_bytes), (torch, _saved_bytes)):
            small, large = (_job(runner, shape) for shape in pair)
            floors = {f"floor {i}": _floor(runner, shape) for i, shape in enumerate(pair)}
            seconds = race({"small": small, "large": large} | floors, rounds=5)
            growth = seconds["large"] / seconds["small"], memory(large) / memory(small)
            floor = f"{seconds['floor 1'] / seconds['floor 0']:.2f}×"
            yield runner.name, *pair, floor, *(cell for each in growth for cell in against(each, 10, at_most=True))


def _import_seconds() -> float:
    source = "import numpy, time; start = time.perf_counter(); import fta; print(time.perf_counter() - start)"
    with tempfile.TemporaryDirectory() as cache:  # An installed package has its bytecode.
        run = partial(
            subprocess.check_output, env=os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        )
        return statistics.median(float(run([sys.executable, "-c", source])) for _ in range(9))


def main(device: str) -> None:
    header = ["mode", "batch, units, tiles", "printed µs", "ours µs", "floor µs", "speed-up", "target"]
    print_table("The activation", header, _speed_rows(device))
    if device != "cpu":
        return
    print_table(
        "Ten times the output",
        ["mode", "from", "to", "the floor's time", "time", "target", "memory", "target"],
        _growth_rows(),
    )
    kept = [(shape, _saved_bytes(_job(runners(device)[1], shape)) / (4 * np.prod(shape))) for shape in SHAPES]
    rows = [(shape, *against(share, 1, at_most=True)) for shape, share in kept]
    print_table("Kept by eager PyTorch for the backward pass", ["batch, units, tiles", "of the output", "target"], rows)
    print(f"\n`import fta` adds {_import_seconds() * 1000:.0f} ms to importing NumPy. The target is under 50.")
