"""Splitting a loop's work over threads.

Numba's own threads are not used, because a process that has used its OpenMP layer is killed if it forks, and its
other built-in layer cannot be called from two threads.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import pairwise

from fta._arrays import Array

_LEAST_INPUTS = 32_768  # For each thread. They take several times as long as waking it.


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "fta")  # It starts a thread only when none is idle.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of its parent's threads.


def _started(work: Callable[[int, int], None], start: int, stop: int) -> Future[None]:
    try:
        return _pool().submit(work, start, stop)
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise
        return Future()  # Once the main thread has ended, a pool takes no more work.


def in_ranges(work: Callable[[int, int], None], length: int, inputs: int, threads: int) -> None:
    """Call `work(start, stop)` on ranges that cover `length`, at the same time if there are enough inputs."""
    parts = min(threads, inputs // _LEAST_INPUTS, length)
    if parts < 2:
        work(0, length)
        return
    first, *others = pairwise(length * part // parts for part in range(parts + 1))
    futures = [_started(work, *each) for each in others]
    work(*first)
    for future, each in zip(futures, others, strict=True):
        if future.cancel():  # No thread has taken it up.
            work(*each)
        else:
            future.result()


def by_rows(work: Callable[..., None], threads: int, *arrays: Array) -> None:
    """Call `work` on the same rows of all arrays, of which the first holds one number for each input."""
    if threads == 1 or arrays[0].size < 2 * _LEAST_INPUTS:
        work(*arrays)
    else:
        in_ranges(lambda start, stop: work(*[x[start:stop] for x in arrays]), len(arrays[0]), arrays[0].size, threads)
