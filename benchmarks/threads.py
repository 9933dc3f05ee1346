"""Eager PyTorch on two threads, of which the loops of `fast` use one.

The other benchmarks keep to one core, so this runs in a process of its own.
"""

import os
from collections.abc import Iterator

import fta
from benchmarks.runners import TWELVE_TILES, Job, Runner, inputs_for, sample
from benchmarks.timing import micros, print_table, race, times

BATCH, UNITS = 1024, 512


def _job(tiling: fta.Tiling, *, kernel: bool, after_dense: bool) -> Job:
    runner = Runner("", "torch", None, kernel=kernel)
    front = runner.array(sample(64, UNITS, scale=1 / 8))
    z = inputs_for(tiling, BATCH, 64 if after_dense else UNITS)
    job = runner.job(
        lambda z: fta.activate(z @ front if after_dense else z, tiling), [z], sample(BATCH, UNITS * tiling.tiles)
    )
    return lambda: (runner.reset(), runner.module.set_num_threads(2), job())


def _rows() -> Iterator[tuple[object, ...]]:
    cases = {
        "12 tiles": (TWELVE_TILES, False),
        "20 tiles": (fta.Tiling(-20, 20, 20), False),
        "12 tiles, after a dense layer": (TWELVE_TILES, True),
    }
    for name, (tiling, after_dense) in cases.items():
        jobs = {way: _job(tiling, kernel=way == "fast", after_dense=after_dense) for way in ("fast", "plain")}
        fast, plain = race(jobs, rounds=7).values()
        yield name, micros(fast), times(plain / fast)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
    header = ["tiling", "µs", "over two threads without `fast`"]
    print_table(f"Two threads, with `fast`, at {BATCH, UNITS}", header, _rows())
