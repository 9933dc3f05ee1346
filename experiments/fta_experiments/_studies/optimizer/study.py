"""The experiment `optimizer`: its settings, jobs and report."""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fta_experiments._data.idx import Images, read_folder
from fta_experiments._runner.claims import Claims, Finding, select
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report, seed_blocks
from fta_experiments._runner.figures import Panel, across
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.optimizer.tasks import TASKS, Task
from fta_experiments._studies.optimizer.training import OPTIMIZERS, errors

_RATES = tuple(float(f"{10 ** (half / 2):.3g}") for half in range(-8, 7))
_USABLE = 1.25


@dataclass(frozen=True)
class Comparison(Settings):
    tasks: tuple[str, ...] = setting(tuple(TASKS)[:5], f"any of {', '.join(TASKS)}", choices=TASKS)
    optimizers: tuple[str, ...] = setting(tuple(OPTIMIZERS)[:6], f"any of {', '.join(OPTIMIZERS)}", choices=OPTIMIZERS)
    rates: tuple[float, ...] = setting(_RATES, "the learning rates; for the Polyak step, its largest", low=1e-30)
    seeds: int = setting(5, "runs at each rate", low=1, high=10**4)
    first_seed: int = setting(5000, "the first run's seed; the defaults were chosen on others", high=10**9)
    length: float = setting(1.0, "a multiple of each task's steps", low=0.01, high=100)
    fashion_mnist: str = setting(
        "/usr/share/datasets/fashion-mnist", "the folder of its IDX files; Debian's dataset-fashion-mnist installs here"
    )
    seeds_per_job: int = setting(5, "seeds that one job runs", low=1)


@cache
def _images(folder: str) -> tuple[Images, Images]:
    others = ",".join(name for name, task in TASKS.items() if not task.uses_images)
    advice = f"Give Fashion-MNIST's with --set fashion_mnist=DIR, or leave it out with --set tasks={others}"
    images = read_folder(folder, advice)
    if images[0].pixels.shape[1:] != (28, 28) or any(set(each.labels.tolist()) != set(range(10)) for each in images):
        raise ValueError(f"{folder} must hold images of 28 by 28 pixels in the classes 0 to 9, as Fashion-MNIST does.")
    return images


def _problem(settings: Comparison, task: Task, seed: int) -> Any:
    steps = 100 * max(1, round(settings.length * task.steps / 100))  # Whole stretches, and whole segments of the walk.
    return task.problem(seed, steps, task.batch, _images(settings.fashion_mnist) if task.uses_images else None)


def jobs(settings: Comparison) -> list[Job]:
    if any(TASKS[name].uses_images for name in settings.tasks):
        _images(settings.fashion_mnist)
    blocks = seed_blocks(settings.seeds, settings.seeds_per_job, settings.first_seed)
    cases = itertools.product(settings.tasks, settings.optimizers, blocks)
    return [{"task": task, "optimizer": optimizer, "seeds": seeds} for task, optimizer, seeds in cases]


def run(settings: Comparison, job: Job) -> Columns:
    task, rates = TASKS[job["task"]], np.array(settings.rates, np.float32)
    error = np.ravel([errors(task, job["optimizer"], _problem(settings, task, seed), rates) for seed in job["seeds"]])
    return {
        "task": job["task"],
        "optimizer": job["optimizer"],
        "seed": np.repeat(job["seeds"], len(rates)),
        "rate": np.tile(settings.rates, len(job["seeds"])),
        "error": error,
        "diverged": ~(error < 100),  # Every target is standardized, or smaller.
    }


def _mean_errors(runs: Any, task: str, optimizer: str) -> Any:
    return select(runs, task=task, optimizer=optimizer).groupby("rate")["error"].mean()


def usable_rates(means: Any, limit: float) -> list[float]:
    """The longest unbroken run of rates whose mean error is at most `limit`."""
    stretches = itertools.groupby(means.index, lambda rate: means[rate] <= limit)
    return max((list(rates) for good, rates in stretches if good), key=len, default=[])


def _close_to_adam(runs: Any, task: str) -> Finding:
    own, adam = (_mean_errors(runs, task, each).min() for each in ("sliding", "adam"))
    return Finding(f"{own:.4g} against {adam:.4g}, {own / adam:.2f} times", own <= 1.05 * adam)


def _wider_than_adam(runs: Any, task: str) -> Finding:
    means = [_mean_errors(runs, task, each) for each in ("sliding", "adam")]
    own, adam = (usable_rates(each, _USABLE * means[1].min()) for each in means)
    words = " against ".join(f"{each[0]:g} to {each[-1]:g}" if each else "no rate" for each in (own, adam))
    return Finding(words, bool(own) and own[-1] / own[0] >= 99 * adam[-1] / adam[0])  # The rates are rounded.


def report(settings: Comparison, runs: Any) -> Report:
    claims, panels = Claims(), []
    for name, own in runs.groupby("task", sort=False):
        task = TASKS[name]
        claim = f"{task.title}: the sliding optimizer's best error is at most 1.05 times Adam's"
        claims.judge(claim, "none", _close_to_adam, runs, name)
        claim = f"{task.title}: it is within {_USABLE} times Adam's best over 100 times Adam's range of rates"
        claims.judge(claim, "none", _wider_than_adam, runs, name)
        groups = own.groupby("optimizer", sort=False)
        lines = [across(OPTIMIZERS[optimizer].title, each, "rate", "error") for optimizer, each in groups]
        measure = "share wrong" if task.kind == "log" else "mean squared error"
        best = min(own.groupby(["optimizer", "rate"])["error"].mean().min(), 100)
        panels.append(Panel(task.title, "learning rate", f"test {measure}", lines, "x", top=3 * best))
    return Report({"rates": panels}, claims)


_QUICK = {"tasks": ("noisy",), "optimizers": ("sliding", "adam"), "seeds": 3, "length": 0.5}
EXPERIMENT = Experiment(Comparison, jobs, run, report, _QUICK)
