"""Sliding-step updates a second, beside a hand-written Numba loop and Vowpal Wabbit."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fta
from benchmarks.timing import against, micros, print_table, race

FEATURES = (5, 100, 1000)
LEARNERS = 200
ALPHA, DISCOUNT = 0.01, 0.9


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


def _scan(states: np.ndarray, rewards: np.ndarray, alpha: Any) -> Any:
    import jax

    @jax.jit
    def run(x: Any, reward: Any, x_next: Any, alpha: Any) -> Any:
        def step(w: Any, transition: Any) -> Any:
            x, reward, x_next = transition
            return fta.td_update(w, x, reward, DISCOUNT, x_next, alpha=alpha), None

        return jax.lax.scan(step, jax.numpy.zeros((*alpha.shape, x.shape[1])), (x, reward, x_next))[0]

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


def _stream_rows(folder: Path) -> Iterator[tuple[object, ...]]:
    import numba

    loop = numba.njit(_td_loop)
    for features in FEATURES:
        states, rewards = _stream(features)
        one = _scan(states, rewards, np.array(ALPHA))
        np.testing.assert_allclose(one(), loop(states, rewards), rtol=1e-9, atol=1e-12)
        short = len(rewards) // 20
        seconds = race(
            {
                "numba": lambda states=states, rewards=rewards: loop(states, rewards),
                "vw": _vowpal_wabbit(states, rewards, folder),
                "one": one,
                "many": _scan(states[: short + 1], rewards[:short], np.geomspace(1e-4, 1, LEARNERS)),
            },
            rounds=7,
        )
        rate = {name: (short * LEARNERS if name == "many" else len(rewards)) / seconds[name] for name in seconds}
        versus_vw = against(rate["one"] / rate["vw"], 1)
        yield (
            features,
            *(f"{each / 1e6:.3g}" for each in rate.values()),
            *against(rate["many"] / rate["numba"], 2),
            *((versus_vw[0], "none") if features == 100 else versus_vw),
        )


def _call_rows() -> Iterator[tuple[object, ...]]:
    for features in FEATURES:
        w, x, x_next = _stream(features)[0][:3]

        def bare_sgd(w: Any = w, x: Any = x) -> Any:
            q = x @ x
            return w - np.expm1(-ALPHA * q) / q * (1.0 - w @ x) * x

        def bare_td(w: Any = w, x: Any = x, x_next: Any = x_next) -> Any:
            q = x @ x
            return w - np.expm1(-ALPHA * q) / q * (1.0 + DISCOUNT * (w @ x_next) - w @ x) * x

        pairs = {
            "sgd_update": (bare_sgd, lambda w=w, x=x: fta.sgd_update(w, x, 1.0, alpha=ALPHA)),
            "td_update": (bare_td, lambda w=w, x=x, n=x_next: fta.td_update(w, x, 1.0, DISCOUNT, n, alpha=ALPHA)),
        }
        for name, (bare, ours) in pairs.items():
            seconds = race({"bare": bare, "ours": ours})
            ratio = against(seconds["ours"] / seconds["bare"], 5, at_most=True)
            yield f"`{name}`", features, *map(micros, seconds.values()), *ratio


def main(device: str) -> None:
    if device != "cpu":
        return
    import jax

    header = ["features", "Numba", "Vowpal Wabbit", "scan, 1 learner", f"scan, {LEARNERS}"]
    header += [f"{LEARNERS} / Numba", "target", "1 / Vowpal Wabbit", "target"]
    with tempfile.TemporaryDirectory() as folder, jax.enable_x64(True):
        print_table("Millions of updates a second", header, _stream_rows(Path(folder)))
    print_table("One NumPy update", ["call", "features", "bare µs", "ours µs", "cost", "target"], _call_rows())
