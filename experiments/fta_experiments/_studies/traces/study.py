"""Sliding TD(λ) against accumulating traces, true online TD(λ) and SwiftTD."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fta_experiments._runner.experiment import Columns, Experiment, Job
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.traces import car, methods, swift
from fta_experiments._studies.traces.report import CAR, SWIFT, report
from fta_experiments._studies.traces.streams import STREAMS, relative_error

_PROBLEMS, _METHODS = (*STREAMS, CAR), (*methods.METHODS, SWIFT)
_FIRST_CHOOSING_SEED = 10**6
_DIVERGED = 100


def _powers(*exponents: float) -> tuple[float, ...]:
    return tuple(float(f"{10**exponent:.3g}") for exponent in exponents)


@dataclass(frozen=True)
class Traces(Settings):
    seeds: int = setting(10, "runs of each setting that are reported", low=1, high=10**4)
    choosing_seeds: int = setting(3, "further runs, which choose each method's best setting", low=1, high=10**4)
    steps: int = setting(20_000, "steps of a prediction run; a real series has at most 3,000", low=10, high=10**6)
    car_steps: int = setting(10_000, "steps of a run on MountainCar", low=10, high=10**6)
    lam: float = setting(0.9, "λ", high=0.999)
    problems: tuple[str, ...] = setting(_PROBLEMS, "the problems", choices=_PROBLEMS)
    methods: tuple[str, ...] = setting(_METHODS, "the methods", choices=_METHODS)
    sizes: tuple[float, ...] = setting(
        _powers(*np.arange(-10, 5) / 4, 1.5, 2, 3, 4), "α, or the first rate, times the mean x · x", low=1e-30
    )
    car_sizes: tuple[float, ...] = setting(
        _powers(-1, -0.5, -0.25, 0, 0.25, 0.5, 2, 4), "the same on MountainCar", low=1e-30
    )
    swift_sizes: tuple[float, ...] = setting((0.01, 0.03, 0.1, 0.3, 1.0), "the same for SwiftTD", low=1e-30)
    swift_meta_steps: tuple[float, ...] = setting(
        (0.0, *_powers(-3, -2, -1, 0, 1)), "its meta step size, times the mean x · x and the mean squared target"
    )
    swift_etas: tuple[float, ...] = setting((0.1, 1.0), "its bound on a step", low=1e-30)


def jobs(settings: Traces) -> list[Job]:
    return [{"problem": problem, "method": method} for problem in settings.problems for method in settings.methods]


def _predict(settings: Traces, job: Job, grid: Any, seeds: list[int]) -> tuple[Any, Any]:
    """Relative errors, and whether each run diverged. Both have shape (seeds, settings)."""
    errors = []
    for seed in seeds:
        stream = STREAMS[job["problem"]](settings.steps, seed)
        q = (stream.x**2).sum(axis=1).mean()
        if job["method"] == SWIFT:
            made = swift.predictions(stream, grid, q, settings.lam)
        else:
            made = np.asarray(methods.predictions(job["method"], stream, np.array(grid) / q, settings.lam))
        errors.append(relative_error(stream, made))
    return np.array(errors), np.array(errors) > _DIVERGED


def _control(settings: Traces, job: Job, grid: Any, seeds: list[int]) -> tuple[Any, Any]:
    """Steps per arrival, and whether each run diverged. Both have shape (seeds, settings)."""
    agents: car.JaxSarsa | car.SwiftSarsa
    if job["method"] == SWIFT:
        agents = car.SwiftSarsa(list(grid) * len(seeds), settings.lam)
    else:
        agents = car.JaxSarsa(job["method"], np.tile(grid, len(seeds)) / car.TILINGS, settings.lam)
    steps = car.steps_per_arrival(agents, np.repeat(seeds, len(grid)).tolist(), settings.car_steps)
    diverged = ~(np.abs(agents.values()) < _DIVERGED * settings.car_steps)
    return steps.reshape(len(seeds), -1), diverged.reshape(len(seeds), -1)


def _rows(measure: Callable[[Any, list[int]], tuple[Any, Any]], grid: Any, seeds: list[int]) -> Columns:
    errors, diverged = measure(grid, seeds)
    full = np.array([each if isinstance(each, swift.Setting) else (each, np.nan, np.nan) for each in grid])
    columns = dict(zip(("size", "meta_step", "eta"), np.tile(full, (len(seeds), 1)).T, strict=True))
    return columns | {"seed": np.repeat(seeds, len(grid)), "error": errors.ravel(), "diverged": diverged.ravel()}


def run(settings: Traces, job: Job) -> Columns:
    measure = partial(_control if job["problem"] == CAR else _predict, settings, job)
    choosing = list(range(_FIRST_CHOOSING_SEED, _FIRST_CHOOSING_SEED + settings.choosing_seeds))
    grid: Any = settings.car_sizes if job["problem"] == CAR else settings.sizes
    if job["method"] == SWIFT:
        combinations = itertools.product(settings.swift_sizes, settings.swift_meta_steps, settings.swift_etas)
        grid = [swift.Setting(*each) for each in combinations]
    first = _rows(measure, grid, choosing)
    if job["method"] == SWIFT:  # It runs one learner at a time, so only its best setting goes on.
        grid = [grid[first["error"].reshape(len(choosing), -1).mean(axis=0).argmin()]]
    second = _rows(measure, grid, list(range(settings.seeds)))
    columns = {name: np.concatenate([first[name], second[name]]) for name in first}
    return job | columns | {"chooses": columns["seed"] >= _FIRST_CHOOSING_SEED}


_QUICK = {
    "problems": tuple(STREAMS),
    "seeds": 5,
    "choosing_seeds": 1,
    "steps": 5000,
    "swift_meta_steps": (0.0, 0.01, 1.0),
}
EXPERIMENT = Experiment(Traces, jobs, run, report, quick=_QUICK)
