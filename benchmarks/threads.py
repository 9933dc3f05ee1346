"""Eager PyTorch on two threads. The other benchmarks keep to one core, so this runs in a process of its own."""

import os
from collections.abc import Iterator

import fta
from benchmarks.runners import RECOMMENDED, Job, Runner, inputs_for, sample
from benchmarks.timing import micros, print_table, race, times

BATCH, UNITS = 1024, 512


def _job(tiling: fta.Tiling, threads: int, *, kernel: bool, after_dense: bool) -> Job:
    runner = Runner("", "torch", None, kernel=kernel)
    front = runner.array(sample(64, UNITS, scale=1 / 8))
    z = inputs_for(tiling, BATCH, 64 if after_dense else UNITS)
    job = runner.job(
        lambda z: fta.activate(z @ front if after_dense else z, tiling), [z], sample(BATCH, UNITS * tiling.tiles)
    )
    return lambda: (runner.reset(), runner.module.set_num_threads(threads), job())


def _rows() -> Iterator[tuple[object, ...]]:
    cases = {
        "12 tiles": (RECOMMENDED, False),
        "20 tiles": (fta.Tiling(-20, 20, 20), False),
        "12 tiles, after a dense layer": (RECOMMENDED, True),
    }
    for name, (tiling, after_dense) in cases.items():
        ways = {"one": (1, True), "two": (2, True), "plain": (2, False)}
        jobs = {
            way: _job(tiling, count, kernel=kernel, after_dense=after_dense) for way, (count, kernel) in ways.items()
        }
        one, two, plain = race(jobs, rounds=7).values()
        yield name, micros(two), times(one / two), times(plain / two)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
    header = ["tiling", "µs", "over one thread", "over two threads without the kernel"]
    print_table(f"Two threads, with the kernel, at {BATCH, UNITS}", header, _rows())
