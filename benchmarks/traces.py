"""One step of TD(λ) on NumPy arrays, beside hand-written code and SwiftTD."""

import itertools
import math
import os
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numba
import numpy as np

import fta
from benchmarks.timing import micros, print_table, race

ALPHA, DISCOUNT, LAM = 0.01, 0.99, 0.9
ACTIVE, HORIZON = 32, 120

Job = Callable[[], object]


@numba.njit(inline="always")
def written_out(w: Any, trace: Any, x: Any, reward: float, discount: float, x_next: Any, earlier: float) -> float:
    """One step of sliding TD(λ), in place. It returns the prediction for `x_next`, which is the next `earlier`."""
    value = value_next = q = overlap = 0.0
    for i in range(len(w)):
        value += w[i] * x[i]
        value_next += w[i] * x_next[i]
        q += x[i] * x[i]
        overlap += trace[i] * x[i]
    size, target = -math.expm1(-ALPHA * q) / q, reward + discount * value_next
    for i in range(len(w)):
        step = size * x[i]
        kept = LAM * (trace[i] - overlap * step)
        w[i] += (target - value) * step + (target - earlier) * kept
        trace[i] = discount * (kept + step)
    return value_next


def _transitions(features: int) -> Iterator[tuple[fta.Sparse, fta.Sparse]]:
    """Features that are new at every step, which is the worst case for the processor's caches."""
    generator = np.random.default_rng(0)
    states = [fta.Sparse(generator.choice(features, ACTIVE, replace=False), np.ones(ACTIVE)) for _ in range(2000)]
    return itertools.pairwise(itertools.cycle(states))


def _with_sparse_trace(shape: tuple[int, ...], discount: Any = DISCOUNT) -> Job:
    w, trace, transitions = np.full(shape, 0.0), None, _transitions(shape[-1])

    def step() -> None:
        nonlocal trace
        x, x_next = next(transitions)
        change, trace = fta.td_lambda_step(w, trace, x, 1.0, discount, x_next, alpha=ALPHA, lam=LAM, horizon=HORIZON)
        fta.add_step(w, change)

    for _ in range(HORIZON):
        step()
    return step


def _with_dense_trace(features: int) -> Job:
    w, (x, x_next) = np.full(features, 0.0), next(_transitions(features))
    trace = fta.Trace.start(w)

    @mock.patch.dict(os.environ, FTA_KERNELS="0")
    def step() -> None:
        fta.td_lambda_update(w, trace, x, 1.0, DISCOUNT, x_next, alpha=ALPHA, lam=LAM)

    return step


def _swifttd(features: int) -> Job:
    """Its class for binary features, fed ready-made lists. It drops a trace at the size where the horizon does."""
    import swifttd

    least = (DISCOUNT * LAM) ** HORIZON
    learner = swifttd.SwiftTDBinaryFeatures(features, LAM, ALPHA, DISCOUNT, least, 1.0, 1.0, 0.0, 1e-10)
    states = itertools.cycle([x.indices.tolist() for x, _ in itertools.islice(_transitions(features), 2000)])
    for _ in range(HORIZON):
        learner.step(next(states), 1.0)
    return lambda: learner.step(next(states), 1.0)


def _accumulating(features: int, predictions: int, discount: Any) -> Job:
    """Ordinary TD(λ) in place. With one discount, all the predictions share one trace."""
    w, trace = np.zeros((features, predictions)), np.zeros((features, np.size(discount)))
    change, transitions = np.empty_like(w), _transitions(features)

    def step() -> None:
        x, x_next = next(transitions)
        error = 1.0 + discount * w[x_next.indices].sum(0) - w[x.indices].sum(0)
        np.multiply(trace, discount * LAM, out=trace)
        trace[x.indices] += 1
        np.add(w, np.multiply(trace, ALPHA * error, out=change), out=w)

    return step


def _rows_of(work: str, ours: Job, rivals: dict[str, Job], rounds: int) -> Iterator[tuple[object, ...]]:
    seconds = race({"ours": ours, **rivals}, rounds)
    for rival in rivals:
        ratio = seconds[rival] / seconds["ours"]
        yield work, micros(seconds["ours"]), rival, micros(seconds[rival]), f"{ratio:,.{2 if ratio < 10 else 0}f}×"


def _dense_rows() -> Iterator[tuple[object, ...]]:
    w, x, x_next = np.random.default_rng(0).standard_normal((3, 1000)) / 32
    trace = fta.Trace(x / 100, np.float64(0))
    own_w, own_trace = np.zeros((2, 1000))
    return _rows_of(
        "`td_lambda_update`, 1,000 dense features",
        lambda: fta.td_lambda_update(w, trace, x, 1.0, DISCOUNT, x_next, alpha=ALPHA, lam=LAM),
        {
            "a hand-written Numba step, in place": lambda: written_out(own_w, own_trace, x, 1.0, DISCOUNT, x_next, 0.0),
            "the same on copies": lambda: written_out(
                w.copy(), trace.eligibility.copy(), x, 1.0, DISCOUNT, x_next, 0.0
            ),
        },
        rounds=11,
    )


def _rows() -> Iterator[tuple[object, ...]]:
    yield from _dense_rows()
    many = 11_000_000
    rivals = {
        "`td_lambda_update` without `fast`": _with_dense_trace(many),
        "`td_lambda_step`, 20,000 weights": _with_sparse_trace((20_000,)),
        "`swifttd`": _swifttd(many),
    }
    yield from _rows_of("`td_lambda_step`, 11 million weights", _with_sparse_trace((many,)), rivals, rounds=5)
    discounts = np.linspace(0.9, DISCOUNT, 1000)
    rivals = {
        "NumPy, accumulating traces": _accumulating(16_384, 1000, discounts),
        "the same with one discount and one trace": _accumulating(16_384, 1000, DISCOUNT),
    }
    ours = _with_sparse_trace((1000, 16_384), discounts)
    yield from _rows_of("`td_lambda_step`, 1,000 predictions over 16,384 features", ours, rivals, rounds=5)


def main(device: str) -> None:
    if device == "cpu":
        print_table("One step of TD(λ)", ["work", "µs", "rival", "its µs", "speed-up"], _rows())
