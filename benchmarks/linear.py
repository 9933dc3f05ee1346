"""`fta.linear`, forward plus backward, beside the dense features and a matrix product."""

from collections.abc import Iterator
from typing import Any

import fta
from benchmarks.runners import Job, Runner, runners, sample
from benchmarks.timing import against, micros, print_table, race

SHAPES = ((1, 64, 20, 3), (64, 64, 20, 3), (256, 256, 20, 4), (256, 256, 20, 64), (256, 256, 100, 4))


def _functions(runner: Runner, tiles: int) -> dict[str, Any]:
    tiling = fta.Tiling(-20, 20, tiles)
    printed = runner.printed(tiling)
    return {
        "printed": lambda z, weight: printed(z) @ weight,
        "dense": lambda z, weight: fta.activate(z, tiling) @ weight,
        "linear": lambda z, weight: fta.linear(z, tiling, weight),
    }


def _inputs(batch: int, units: int, tiles: int, outputs: int) -> list[Any]:
    return [sample(batch, units, scale=8.0), sample(units * tiles, outputs)]


def _speed_rows(chosen: list[Runner]) -> Iterator[tuple[object, ...]]:
    for runner in chosen:
        for shape in SHAPES:
            functions, cotangent = _functions(runner, shape[2]), sample(shape[0], shape[3])
            seconds = race({name: runner.job(each, _inputs(*shape), cotangent) for name, each in functions.items()})
            speed_up = against(seconds["printed"] / seconds["linear"], 5)
            yield (
                runner.name,
                shape,
                *map(micros, seconds.values()),
                *(speed_up if shape == SHAPES[-1] else (speed_up[0], "none")),
                *against(seconds["dense"] / seconds["linear"], 0.9),
            )


def _extra_bytes(runner: Runner, function: Any, inputs: list[Any], job: Job) -> int:
    """XLA's scratch space, or the sum of all that PyTorch allocates."""
    framework = runner.module
    if runner.framework == "jax":
        return int(framework.jit(function).lower(*inputs).compile().memory_analysis().temp_size_in_bytes)
    with framework.profiler.profile(profile_memory=True) as profile:
        job()
    return sum(max(0, event.self_cpu_memory_usage) for event in profile.events())


def _growth_rows(chosen: list[Runner]) -> Iterator[tuple[object, ...]]:
    for runner in chosen:
        calls = {tiles: (_functions(runner, tiles)["linear"], _inputs(256, 256, tiles, 4)) for tiles in (100, 1000)}
        jobs = {str(tiles): runner.job(*call, None) for tiles, call in calls.items()}
        few, many = race(jobs).values()
        least, most = (_extra_bytes(runner, *call, jobs[str(tiles)]) for tiles, call in calls.items())
        yield runner.name, *against(many / few, 2, at_most=True), *against(most / least, 2, at_most=True)


def main(device: str) -> None:
    chosen = [runner for runner in runners(device) if runner.name in ("PyTorch eager", "jax.jit")]
    header = ["mode", "batch, units, tiles, outputs", "printed µs", "`activate` µs", "`linear` µs"]
    print_table(
        "FTA and a dense layer", [*header, "over printed", "target", "over `activate`", "target"], _speed_rows(chosen)
    )
    if device == "cpu":
        header = ["mode", "time", "target", "extra memory", "target"]
        print_table("`linear` forward, from 100 to 1,000 tiles", header, _growth_rows(chosen))
