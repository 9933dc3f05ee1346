"""Sliding-step updates a second, beside hand-written Numba loops, Vowpal Wabbit and SwiftTD."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fta
from benchmarks.timing import micros, print_table, race
from benchmarks.traces import ALPHA, LAM, written_out

FEATURES = (5, 100, 1000)
LEARNERS = 200
DISCOUNT = 0.9


def _stream(features: int) -> tuple[np.ndarray, np.ndarray]:
    steps = 2_000_000 // (features + 15)
    generator = np.random.default_rng(features)
    return generator.standard_normal((steps + 1, features)) / math.sqrt(features), generator.standard_normal(steps)


def _td_loop(states: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    w = np.zeros(states.shape[1])
    for t in range(len(rewards)):
        value = value_next = q = 0.0
        for i in range(len(w)):
            value += w[i] * states[t, i]
            value_next += w[i] * states[t + 1, i]
            q += states[t, i] * states[t, i]
        size = -math.expm1(-ALPHA * q) / q * (rewards[t] + DISCOUNT * value_next - value)
        for i in range(len(w)):
            w[i] += size * states[t, i]
    return w


def _td_lambda_loop(states: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    w, trace, earlier = np.zeros_like(states[0]), np.zeros_like(states[0]), 0.0
    for t in range(len(rewards)):
        earlier = written_out(w, trace, states[t], rewards[t], DISCOUNT, states[t + 1], earlier)
    return w


def _td(state: Any, x: Any, reward: Any, x_next: Any, alpha: Any) -> Any:
    return fta.td_update(state[0], x, reward, DISCOUNT, x_next, alpha=alpha), state[1]


def _td_lambda(state: Any, x: Any, reward: Any, x_next: Any, alpha: Any) -> Any:
    return fta.td_lambda_update(*state, x, reward, DISCOUNT, x_next, alpha=alpha, lam=LAM)


def _scan(update: Any, states: np.ndarray, rewards: np.ndarray, alpha: Any) -> Any:
    import jax

    @jax.jit
    def run(x: Any, reward: Any, x_next: Any, alpha: Any) -> Any:
        w = jax.numpy.zeros((*alpha.shape, x.shape[1]), x.dtype)
        first = w, fta.Trace.start(w)
        return jax.lax.scan(lambda state, now: (update(state, *now, alpha), None), first, (x, reward, x_next))[0][0]

    arrays = [jax.device_put(each, jax.devices("cpu")[0]) for each in (states[:-1], rewards, states[1:], alpha)]
    return lambda: run(*arrays).block_until_ready()


def _vowpal_wabbit(states: np.ndarray, targets: np.ndarray, folder: Path) -> Any:
    """One pass over its own binary cache, which is its fastest way to read."""
    import vowpalwabbit

    data, cache = folder / "stream.txt", str(folder / f"{states.shape[1]}.cache")
    rows = (" ".join(f"{i}:{value:.6g}" for i, value in enumerate(state)) for state in states)
    data.write_text("".join(f"{target} | {row}\n" for target, row in zip(targets, rows, strict=False)))
    options = ["--quiet", "--sgd", "--invariant", "--noconstant", "--power_t", "0", "-l", str(ALPHA / 2), "-b", "10"]

    def run(*source: str) -> None:
        learner = vowpalwabbit.Workspace(arg_list=[*options, "--cache_file", cache, *source])
        if learner.get_weighted_examples() != len(targets):
            raise RuntimeError(f"Vowpal Wabbit saw {learner.get_weighted_examples()} of {len(targets)} examples.")
        learner.finish()

    run("-d", str(data))
    return lambda: run("-d", str(data))


def _swifttd(states: np.ndarray, rewards: np.ndarray) -> Any:
    """Its dense class, fed ready-made lists. It works in float32, and does a rate's arithmetic even at meta step 0."""
    import swifttd

    rows = list(zip(states.tolist(), [0.0, *rewards.tolist()], strict=True))

    def run() -> None:
        learner = swifttd.SwiftTDNonSparse(states.shape[1], LAM, ALPHA, DISCOUNT, 1e-5, 1.0, 1.0, 0.0, 1e-10)
        for x, reward in rows:
            learner.step(x, reward)

    return run


def _stream_rows(update: Any, by_hand: Any, rival: Any, dtype: Any = np.float64) -> Iterator[tuple[object, ...]]:
    import numba

    loop = numba.njit(by_hand)
    for features in FEATURES:
        states, rewards = (each.astype(dtype) for each in _stream(features))
        one = _scan(update, states, rewards, np.array(ALPHA, dtype))
        np.testing.assert_allclose(one(), loop(states, rewards), atol=4096 * np.finfo(dtype).eps)
        short = len(rewards) // 20
        jobs = {
            "numba": partial(loop, states, rewards),
            "rival": rival(states, rewards),
            "one": one,
            "many": _scan(update, states[: short + 1], rewards[:short], np.geomspace(1e-4, 1, LEARNERS, dtype=dtype)),
        }
        seconds = race(jobs, rounds=7)
        rate = {name: (short * LEARNERS if name == "many" else len(rewards)) / seconds[name] for name in seconds}
        ratios = rate["many"] / rate["numba"], rate["one"] / rate["rival"]
        yield features, *(f"{each / 1e6:.3g}" for each in rate.values()), *(f"{each:.2f}×" for each in ratios)


def _call_row(name: str, features: object, bare: Any, ours: Any) -> tuple[object, ...]:
    seconds = race({"bare": bare, "ours": ours})
    return name, features, *map(micros, seconds.values()), f"{seconds['ours'] / seconds['bare']:.2f}×"


def _dense_rows(features: int) -> Iterator[tuple[object, ...]]:
    w, x, x_next = _stream(features)[0][:3]

    def bare_sgd() -> Any:
        q = x @ x
        return w - np.expm1(-ALPHA * q) / q * (1.0 - w @ x) * x

    def bare_td() -> Any:
        q = x @ x
        return w - np.expm1(-ALPHA * q) / q * (1.0 + DISCOUNT * (w @ x_next) - w @ x) * x

    yield _call_row("`sgd_update`", features, bare_sgd, lambda: fta.sgd_update(w, x, 1.0, alpha=ALPHA))
    yield _call_row("`td_update`", features, bare_td, lambda: fta.td_update(w, x, 1.0, DISCOUNT, x_next, alpha=ALPHA))


def _sparse_row(active: int, features: int = 100_000) -> tuple[object, ...]:
    """The bare formula takes it on trust that no index repeats or is negative."""
    generator, w = np.random.default_rng(active), np.zeros(features)
    x, x_next = (fta.Sparse(generator.choice(features, active, replace=False), np.ones(active)) for _ in range(2))

    def bare() -> None:
        q = x.values @ x.values
        error = 1.0 + DISCOUNT * (w[x_next.indices] @ x_next.values) - w[x.indices] @ x.values
        w[x.indices] -= np.expm1(-ALPHA * q) / q * error * x.values

    def ours() -> None:
        fta.add_step(w, fta.td_step(w, x, 1.0, DISCOUNT, x_next, alpha=ALPHA))

    return _call_row("`td_step` and `add_step`", f"{active} of {features:,}", bare, ours)


def _call_rows() -> Iterator[tuple[object, ...]]:
    for features in FEATURES:
        yield from _dense_rows(features)
    yield from map(_sparse_row, (8, 100))


def main(device: str) -> None:
    if device != "cpu":
        return
    import jax

    def header(rival: str) -> list[str]:
        rates = ["Numba", rival, "scan, 1 learner", f"scan, {LEARNERS}"]
        return ["features", *rates, f"{LEARNERS} / Numba", f"1 / {rival}"]

    with tempfile.TemporaryDirectory() as folder, jax.enable_x64(True):
        rows = _stream_rows(_td, _td_loop, partial(_vowpal_wabbit, folder=Path(folder)))
        print_table("Millions of TD updates a second", header("Vowpal Wabbit"), rows)
        for dtype in ("float32", "float64"):
            rows = _stream_rows(_td_lambda, _td_lambda_loop, _swifttd, dtype)
            print_table(f"Millions of TD(λ) updates a second, in {dtype}", header("SwiftTD"), rows)
    print_table("One NumPy update", ["call", "features", "bare µs", "ours µs", "cost"], _call_rows())
