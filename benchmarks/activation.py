"""FTA beside the printed formula."""

import os
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import fta
from benchmarks.runners import EIGHT_TILES, TWELVE_TILES, Job, Runner, differentiating, inputs_for, runners, sample
from benchmarks.timing import figures, print_table, race, times

SHAPES = ((1, 64), (64, 64), (256, 256))
_MANY_TILES = ((256, 256, 100), (32, 64, 10_000))


def _job(runner: Runner, tiling: fta.Tiling, batch: int, units: int, *, backward: bool, printed: bool = False) -> Job:
    function = runner.printed(tiling) if printed else lambda z: fta.activate(z, tiling)
    cotangent = sample(batch, units * tiling.tiles) if backward else None
    return runner.job(function, [inputs_for(tiling, batch, units)], cotangent)


def _tilings(units: int) -> dict[str, fta.Tiling]:
    """All are made anew. One from before `import torch` has no tensors, and torch.compile converts it on each call."""
    bounds = np.linspace(1, 20, units).round(2)
    return {
        "±4, 8 tiles": replace(EIGHT_TILES),
        "±3, 12 tiles": replace(TWELVE_TILES),
        "±20": fta.Tiling(-20, 20, 20),
        "±1": fta.Tiling(-1, 1, 20),
        "per unit": fta.Tiling(-bounds, bounds, 20),
    }


def _speed_ups(runner: Runner, batch: int, units: int, *, backward: bool) -> list[float]:
    """Each tiling's speed over that of the printed formula with as many tiles."""
    runner.reset()
    tilings, job = _tilings(units), partial(_job, runner, batch=batch, units=units, backward=backward)
    jobs = {str(each.tiles): job(each, printed=True) for each in (EIGHT_TILES, TWELVE_TILES, tilings["±20"])}
    seconds = race(jobs | {name: job(each) for name, each in tilings.items()}, seconds=0.005)
    return [seconds[str(each.tiles)] / seconds[name] for name, each in tilings.items()]


def _speed_rows(chosen: list[Runner], *, backward: bool) -> Iterator[tuple[object, ...]]:
    for runner in chosen:
        by_shape = [_speed_ups(runner, *shape, backward=backward) for shape in SHAPES]
        yield runner.name, *map(figures, zip(*by_shape, strict=True))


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


def _many_tiles_rows() -> Iterator[tuple[object, ...]]:
    for runner in runners("cpu"):
        for batch, units, tiles in _MANY_TILES if runner.compiler is None else ():
            runner.reset()
            job = partial(_job, runner, fta.Tiling(-20, 20, tiles), batch, units, backward=True)
            printed, ours = race({"printed": job(printed=True), "ours": job()}, rounds=3).values()
            output = 4 * batch * units * tiles
            extra = _peak_bytes(job()) - output if runner.framework == "numpy" else _saved_bytes(job())
            yield runner.name, (batch, units, tiles), times(printed / ours), f"{extra / output:.2%}"


def _operation_rows() -> Iterator[tuple[object, ...]]:
    """On the meta device, eager PyTorch runs the operations that it would launch on a GPU."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    class Counter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            self.count += not operation.is_view
            return operation(*args, **kwargs or {})

    def count(function: Any) -> int:
        z = torch.zeros(256, 256, device="meta", requires_grad=True)
        cotangent = torch.ones_like(function(z))
        with Counter() as counter:
            torch.autograd.grad(function(z), z, cotangent)
        return counter.count

    yield "the printed formula", count(Runner("", "torch", None, "meta").printed(EIGHT_TILES))
    for name, tiling in _tilings(256).items():
        yield name, count(partial(fta.activate, tiling=tiling))


def _start_rows() -> Iterator[tuple[object, ...]]:
    calls = {
        "`import fta`, after NumPy": ("import numpy", "import fta"),
        "the first `activate` and its backward pass, with the kernel": (
            "import fta, torch; z = torch.zeros(4, requires_grad=True); tiling = fta.Tiling(0, 1, 4); "
            "import fta._arrays.torch",
            "fta.activate(z, tiling).sum().backward()",
        ),
    }
    with tempfile.TemporaryDirectory() as cache:  # An installed package has its bytecode.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": "", "FTA_KERNELS": "1"}
        for name, (before, timed) in calls.items():
            source = f"import time; {before}; start = time.perf_counter(); {timed}; print(time.perf_counter() - start)"
            runs = [float(subprocess.check_output([sys.executable, "-c", source], env=environment)) for _ in range(3)]
            yield name, f"{statistics.median(runs):.2f}"


def main(device: str) -> None:
    chosen, header, shapes = runners(device), ["mode", *_tilings(1)], ", ".join(map(str, SHAPES))
    print_table(f"Forward only, at {shapes}", header, _speed_rows(chosen, backward=False))
    print_table("With the backward pass", header, _speed_rows(differentiating(chosen), backward=True))
    print_table("Operations on a GPU", ["tiling", "operations"], _operation_rows())
    if device == "cpu":
        print_table("Many tiles", ["mode", "batch, units, tiles", "speed-up", "extra memory"], _many_tiles_rows())
        print_table("Starting", ["call", "seconds"], _start_rows())
