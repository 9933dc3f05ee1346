"""Time several ways of doing one job, interleaved, so that they all meet the same machine."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

ROUNDS = 11
ROUND_SECONDS = 0.03


def use_one_core() -> None:
    """Call this before importing a framework, since each sizes its thread pools on import."""
    for name in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{name}_NUM_THREADS"] = "1"
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def _seconds(job: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        job()
    return (time.perf_counter() - start) / calls


def race(
    jobs: Mapping[str, Callable[[], object]], rounds: int = ROUNDS, seconds: float = ROUND_SECONDS
) -> dict[str, float]:
    """Each job's seconds a call in its best round. Other work on the machine can only add to a time."""
    calls = {}
    for name, job in jobs.items():
        _seconds(job, 3)
        calls[name] = max(1, round(seconds / _seconds(job, 2)))
    samples = [{name: _seconds(job, calls[name]) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: min(sample[name] for sample in samples) for name in jobs}


def micros(seconds: float) -> str:
    return f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f}"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}×"


def figures(ratios: Iterable[float]) -> str:
    """Several ratios in one cell of a table."""
    return ", ".join(f"{ratio:.{2 if ratio < 0.995 else 1 if ratio < 9.95 else 0}f}" for ratio in ratios)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
