"""Run the jobs that a store lacks: in this process, on local cores, or on a Dask cluster."""

import importlib
import multiprocessing
import os
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from itertools import islice
from typing import Any

from tqdm import tqdm

from fta_experiments._extras import require
from fta_experiments._runner.store import Store
from fta_experiments._runner.worker import follow_parent, perform

Task = Callable[[], dict[str, Any]]
_Queue = Iterator[tuple[int, Task]]
_Results = Generator[tuple[int, dict[str, Any], dict[str, Any]], None, None]

_MOST_ON_WINDOWS = 61  # Python refuses a larger pool there.
_QUEUED_ON_CLUSTER = 10_000


def _cores() -> int:
    import jax

    if jax.default_backend() != "cpu":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def process_count(asked: int | None, jobs: int) -> int:
    return min(asked or _cores(), jobs, _MOST_ON_WINDOWS if sys.platform == "win32" else jobs)


def _locally(tasks: _Queue, processes: int) -> _Results:
    if processes == 1:
        yield from (perform(*task) for task in tasks)
        return
    others = set(multiprocessing.active_children())
    # A forked copy of a process that has used JAX can deadlock.
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), follow_parent) as pool:
        try:
            running: set[Future[Any]] = set()
            while running := running | {
                pool.submit(perform, *task) for task in islice(tasks, 2 * processes - len(running))
            }:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            if isinstance(error, BrokenProcessPool):
                raise OSError("A worker process was killed, perhaps for lack of memory. Try fewer --jobs.") from error
            raise


def _on_cluster(tasks: _Queue, address: str) -> _Results:
    require("cluster")
    distributed = importlib.import_module("distributed")

    with distributed.Client(address, set_as_default=False) as client:
        # The scheduler gives a lost worker's jobs to another. Results come back here, so no shared disk is needed.
        submitted = (client.submit(perform, *task, pure=False) for task in tasks)
        futures = distributed.as_completed(list(islice(submitted, _QUEUED_ON_CLUSTER)), loop=client.loop)
        try:
            for future in futures:
                yield future.result()
                future.release()
                futures.update(list(islice(submitted, 1)))
        except (distributed.KilledWorker, CancelledError) as error:
            raise OSError(f"The cluster at {address} gave up a job. Finished jobs are saved. {error}") from error


def execute(store: Store, jobs: range, task: Callable[[int], Task], processes: int | None, cluster: str | None) -> None:
    """`task` is called for a job shortly before it runs, since there may be millions."""
    finished = store.finished()
    left = [index for index in jobs if index not in finished]
    if not left:
        return
    queue = ((index, task(index)) for index in left)
    results = _on_cluster(queue, cluster) if cluster else _locally(queue, process_count(processes, len(left)))
    progress = tqdm(total=len(jobs), initial=len(jobs) - len(left), unit="job", smoothing=0)
    with closing(results), progress:
        for result in results:
            store.save(*result)
            progress.update()
