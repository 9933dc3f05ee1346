"""`fta.linear` beside the dense features and a matrix product."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import fta
from benchmarks.runners import EIGHT_TILES, Job, Runner, differentiating, inputs_for, runners, sample
from benchmarks.timing import figures, print_table, race, times

SHAPES = ((1, 64, 8, 4), (64, 64, 8, 4), (256, 256, 20, 4), (256, 256, 20, 64), (256, 256, 100, 4))


def _linear(tiling: fta.Tiling) -> Any:
    return lambda z, weight: fta.linear(z, tiling, weight)


def _inputs(tiling: fta.Tiling, batch: int, units: int, outputs: int) -> list[Any]:
    return [inputs_for(tiling, batch, units), sample(units * tiling.tiles, outputs)]


def _speed_ups(runner: Runner, batch: int, units: int, tiles: int, outputs: int, *, backward: bool) -> str:
    """The speed over the printed formula's, and over that of `activate`, each with a product."""
    runner.reset()
    tiling, cotangent = replace(EIGHT_TILES, tiles=tiles, eta=None), sample(batch, outputs) if backward else None
    printed, inputs = runner.printed(tiling), _inputs(tiling, batch, units, outputs)
    calls = {
        "printed": lambda z, weight: printed(z) @ weight,
        "activate": lambda z, weight: fta.activate(z, tiling) @ weight,
        "linear": _linear(tiling),
    }
    *rivals, ours = race({name: runner.job(f, inputs, cotangent) for name, f in calls.items()}, 7, 0.005).values()
    return figures(rival / ours for rival in rivals)


def _speed_rows(chosen: list[Runner], *, backward: bool) -> Iterator[tuple[object, ...]]:
    for runner in chosen:
        yield runner.name, *[_speed_ups(runner, *shape, backward=backward) for shape in SHAPES]


def _layer_speed_up(runner: Runner, batch: int, units: int, tiles: int, outputs: int) -> str:
    """The speed of `FTALinear` over that of `FTA` and a dense layer."""
    import fta_torch

    torch, tiling = runner.module, replace(EIGHT_TILES, tiles=tiles, eta=None)
    z, cotangent = runner.array(inputs_for(tiling, batch, units)).requires_grad_(), runner.array(sample(batch, outputs))

    def job(model: Any) -> Job:
        leaves = [z, *model.parameters()]
        return lambda: torch.autograd.grad(model(z), leaves, cotangent)

    apart = torch.nn.Sequential(fta_torch.FTA.from_tiling(tiling), torch.nn.Linear(units * tiles, outputs))
    seconds = race({"apart": job(apart), "fused": job(fta_torch.FTALinear(units, outputs, tiling))})
    return times(seconds["apart"] / seconds["fused"])


def _layer_rows(chosen: list[Runner]) -> Iterator[tuple[object, ...]]:
    for runner in chosen:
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
    chosen, header = runners(device), ["mode", *map(str, SHAPES)]
    print_table("FTA and a dense layer, forward only", header, _speed_rows(chosen, backward=False))
    print_table("With the backward pass", header, _speed_rows(differentiating(chosen), backward=True))
    if device == "cpu":
        eager = [runner for runner in chosen if runner.framework == "torch" and runner.compiler is None]
        print_table("`FTALinear` over `FTA` and a dense layer", header, _layer_rows(eager))
        measurable = [runner for runner in chosen if runner.name in ("PyTorch eager", "jax.jit")]
        print_table("`linear` forward, from 100 to 1,000 tiles", ["mode", "time", "memory"], _growth_rows(measurable))
