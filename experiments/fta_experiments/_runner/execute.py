"""Run the jobs that a store lacks: in this process, on local cores, or on a Dask cluster."""

import importlib
import multiprocessing
import os
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from typing import Any

from tqdm import tqdm

from fta_experiments._extras import require
from fta_experiments._runner.store import Store
from fta_experiments._runner.worker import follow_parent, perform

Tasks = Mapping[int, Callable[[], dict[str, Any]]]
_Results = Generator[tuple[int, dict[str, Any], dict[str, Any]], None, None]


def _cores() -> int:
    import jax

    if jax.default_backend() != "cpu":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _locally(tasks: Tasks, processes: int) -> _Results:
    if processes == 1:
        yield from (perform(*task) for task in tasks.items())
        return
    others = set(multiprocessing.active_children())
    # A forked copy of a process that has used JAX can deadlock.
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), follow_parent) as pool:
        try:
            for future in as_completed([pool.submit(perform, *task) for task in tasks.items()]):
                yield future.result()
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            if isinstance(error, BrokenProcessPool):
                raise OSError("A worker process was killed, perhaps for lack of memory. Try fewer --jobs.") from error
            raise


def _on_cluster(tasks: Tasks, address: str) -> _Results:
    require("cluster")
    distributed = importlib.import_module("distributed")

    with distributed.Client(address, set_as_default=False) as client:
        # The scheduler gives a lost worker's jobs to another. Results come back here, so no shared disk is needed.
        futures = [client.submit(perform, *task, pure=False) for task in tasks.items()]
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
                future.release()
        except (distributed.KilledWorker, CancelledError) as error:
            raise OSError(f"The cluster at {address} gave up a job. Finished jobs are saved. {error}") from error


def execute(store: Store, tasks: Tasks, processes: int | None, scheduler: str | None) -> None:
    left = {index: task for index, task in tasks.items() if not store.has(index)}
    if not left:
        return
    results = _on_cluster(left, scheduler) if scheduler else _locally(left, min(processes or _cores(), len(left)))
    progress = tqdm(total=len(tasks), initial=len(tasks) - len(left), unit="job", smoothing=0)
    with closing(results), progress:
        for result in results:
            store.save(*result)
            progress.update()
