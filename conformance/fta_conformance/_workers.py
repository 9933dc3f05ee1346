"""Running cases with progress. The library's own are spread over processes, as compiling takes most of the time."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from typing import IO

from fta_conformance._cases import Case, Result
from fta_conformance._findings import Finding


def _in_processes(chosen: Sequence[Case]) -> Iterator[tuple[Case, Result]]:
    cores = os.cpu_count() or 1

    def lane(case: Case) -> str:
        # Each process imports its frameworks and works out the exact answers, so more of them need more cores.
        if cores >= 12:
            return f"{case.backend} {case.mode}"
        return case.backend if cores >= 4 or case.backend == "torch" else "others"

    with ExitStack() as stack:
        pools, futures = {}, dict[Future[Result], Case]()
        for case in chosen:
            if lane(case) not in pools:
                pool = pools[lane(case)] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                stack.callback(pool.shutdown, cancel_futures=True)
            futures[pools[lane(case)].submit(case.run)] = case
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except BrokenExecutor:
                yield futures[future], futures[future].result("fail", Finding("The process for this backend crashed."))


@contextmanager
def _standard_error_to(log: IO[bytes]) -> Iterator[None]:
    """Redirect the descriptor itself: frameworks log from C++, and processes that start meanwhile inherit it."""
    sys.stderr.flush()
    original = os.dup(2)
    os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, 2)
        os.close(original)


def _finished(chosen: Sequence[Case], log: IO[bytes]) -> Iterator[tuple[Case, Result]]:
    """Each case as it ends. What is logged while they run goes to `log`."""
    shared = chosen[0].candidate is None and len({case.backend for case in chosen} - {"numpy", "strict"}) > 1
    running = _in_processes(chosen) if shared else ((case, case.run()) for case in chosen)
    while True:
        with _standard_error_to(log):
            done = next(running, None)
        if done is None:
            return
        yield done


def _with_progress(chosen: Sequence[Case], finished: Iterator[tuple[Case, Result]]) -> list[Result]:
    left, started = Counter((case.backend, case.mode) for case in chosen), time.monotonic()
    results: dict[str, Result] = {}
    failed = Counter[tuple[str, str]]()
    for case, result in finished:
        results[str(case)] = result
        left[case.backend, case.mode] -= 1
        failed[case.backend, case.mode] += result.status == "fail"
        progress = f"[{len(results):{len(str(len(chosen)))}}/{len(chosen)}, {time.monotonic() - started:3.0f} s]"
        if sys.stderr.isatty():
            print(f"\r{progress} {case}".ljust(60), end="" if left.total() else "\n", file=sys.stderr, flush=True)
        elif not left[case.backend, case.mode]:
            outcome = "FAILED" if failed[case.backend, case.mode] else "ok"
            print(f"{progress} {case.backend} {case.mode}: {outcome}", file=sys.stderr, flush=True)
    return [results[str(case)] for case in chosen]


def run(chosen: Sequence[Case]) -> list[Result]:
    """The results, in the order of the cases. Progress goes to standard error.

    Whatever else is written there is held back. It follows the progress if a case failed, or a candidate ran.
    """
    with tempfile.TemporaryFile() as log:
        results = _with_progress(chosen, _finished(chosen, log))
        log.seek(0)
        logged = log.read().decode(errors="backslashreplace").strip()
    if logged and (chosen[0].candidate is not None or any(result.status == "fail" for result in results)):
        print(f"\nLogged during the run:\n{logged}\n", file=sys.stderr, flush=True)
    return results
