"""`fta.linear`, forward plus backward, beside the dense features and a matrix product."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import fta
from benchmarks.runners import RECOMMENDED, Job, Runner, inputs_for, runners, sample, usual_tilings
from benchmarks.timing import print_table, race, times

SHAPES = ((1, 64, 12, 4), (64, 64, 12, 4), (256, 256, 12, 4), (256, 256, 20, 4), (256, 256, 20, 64), (256, 256, 100, 4))


def _linear(tiling: fta.Tiling) -> Any:
    return lambda z, weight: fta.linear(z, tiling, weight)


def _inputs(tiling: fta.Tiling, batch: int, units: int, outputs: int) -> list[Any]:
    return [inputs_for(tiling, batch, units), sample(units * tiling.tiles, outputs)]


def _speed_ups(runner: Runner, batch: int, units: int, tiles: int, outputs: int) -> str:
    """The slowest tiling's speed over the printed formula's, and over that of `activate`, each with a product."""
    tilings = {name: replace(each, tiles=tiles, eta=None) for name, each in usual_tilings().items()}
    first, cotangent = tilings["±20"], sample(batch, outputs)
    printed = runner.printed(first)
    rivals = {"printed": lambda z, w: printed(z) @ w, "activate": lambda z, w: fta.activate(z, first) @ w}
    calls = {name: (function, first) for name, function in rivals.items()}
    calls |= {name: (_linear(each), each) for name, each in tilings.items()}
    seconds = race({n: runner.job(f, _inputs(t, batch, units, outputs), cotangent) for n, (f, t) in calls.items()})
    worst = max(seconds[name] for name in tilings)
    return f"{times(seconds['printed'] / worst)} ({times(seconds['activate'] / worst)})"


def _speed_rows(chosen: list[Runner]) -> Iterator[tuple[object, ...]]:
    for runner in chosen:
        runner.reset()
        yield runner.name, *[_speed_ups(runner, *shape) for shape in SHAPES]


def _layer_speed_up(runner: Runner, batch: int, units: int, tiles: int, outputs: int) -> str:
    """The speed of `FTALinear` over that of `FTA` and a dense layer."""
    import fta_torch

    torch, tiling = runner.module, replace(RECOMMENDED, tiles=tiles, eta=None)
    z, cotangent = runner.array(inputs_for(tiling, batch, units)).requires_grad_(), runner.array(sample(batch, outputs))

    def job(model: Any) -> Job:
        leaves = [z, *model.parameters()]
        return lambda: torch.autograd.grad(model(z), leaves, cotangent)

    apart = torch.nn.Sequential(fta_torch.FTA.from_tiling(tiling), torch.nn.Linear(units * tiles, outputs))
    seconds = race({"apart": job(apart), "fused": job(fta_torch.FTALinear(units, outputs, tiling))})
    return times(seconds["apart"] / seconds["fused"])


def _layer_rows(chosen: list[Runner]) -> Iterator[tuple[object, ...]]:
    for runner in chosen:
        if runner.framework == "torch":
            runner.reset()
            yield runner.name, *[_layer_speed_up(runner, *shape) for shape in SHAPES]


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
        runner.reset()
        tilings = {tiles: fta.Tiling(-20, 20, tiles) for tiles in (100, 1000)}
        calls = {tiles: (_linear(each), _inputs(each, 256, 256, 4)) for tiles, each in tilings.items()}
        jobs = {str(tiles): runner.job(*call, None) for tiles, call in calls.items()}
        few, many = race(jobs).values()
        least, most = (_extra_bytes(runner, *call, jobs[str(tiles)]) for tiles, call in calls.items())
        yield runner.name, times(many / few), times(most / least)


def main(device: str) -> None:
    chosen = [runner for runner in runners(device) if runner.compiler is None or runner.framework == "jax"]
    print_table("FTA and a dense layer", ["mode", *map(str, SHAPES)], _speed_rows(chosen))
    if device == "cpu":
        print_table("`FTALinear` over `FTA` and a dense layer", ["mode", *map(str, SHAPES)], _layer_rows(chosen))
        measurable = [runner for runner in chosen if runner.framework != "numpy" and not runner.kernel]
        print_table("`linear` forward, from 100 to 1,000 tiles", ["mode", "time", "memory"], _growth_rows(measurable))
