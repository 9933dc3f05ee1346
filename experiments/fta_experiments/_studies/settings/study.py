"""The experiment `settings`: its settings and jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.settings import runs
from fta_experiments._studies.settings.candidates import design_of
from fta_experiments._studies.settings.ppo import ROLLOUT
from fta_experiments._studies.settings.report import RECOMMENDED, RELU, compare, judge_verdicts

_CANDIDATES = (
    *(RELU, RECOMMENDED, "norm+fta:-3:3:12", "auto+fta:-4:4:20:continuous"),
    *("fta:-20:20:20", "tanh", "norm+relu", "norm+elephant:0.5"),
)
_PROBES = (
    *(f"fta:-{bound}:{bound}:20" for bound in (0.01, 0.1, 1, 5, 100)),
    *(f"norm+fta:-{bound}:{bound}:12:continuous" for bound in (0.03, 0.3, 1, 10, 30, 100)),
    *(f"norm+fta:{low}:{low + 6}:12:continuous" for low in (0, 1.5, 3.5)),
)
_RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)


class _Task(NamedTuple):
    run: Callable[..., runs.Run]
    environment: str
    steps: int
    rate: float
    """The probes' learning rate, and where the search for a candidate's starts."""
    step_multiple: int = 2 * runs.STAGES


_TASKS = {
    "ppo-cartpole": _Task(runs.ppo, "CartPole-v1", 20_480, 1e-3, runs.STAGES * ROLLOUT),
    "dqn-cartpole": _Task(runs.dqn, "CartPole-v1", 6000, 1e-3),
    "dqn-acrobot": _Task(runs.dqn, "Acrobot-v1", 8000, 1e-3),
    "ddpg-pendulum": _Task(runs.ddpg, "Pendulum-v1", 6000, 1e-2),
    "regression": _Task(runs.regression, "", 20_000, 3e-4, runs.SEGMENTS),
}


@dataclass(frozen=True)
class Comparison(Settings):
    candidates: tuple[str, ...] = setting(_CANDIDATES, "activations to compare; relu and norm+relu are the baselines")
    tasks: tuple[str, ...] = setting(tuple(_TASKS), f"any of {', '.join(_TASKS)}", choices=_TASKS)
    choosing_seeds: int = setting(3, "runs that choose each learning rate, and the candidate", low=1, high=10**4)
    seeds: int = setting(8, "further runs, which the report is about", low=1, high=10**4)
    first_seed: int = setting(0, "the first run's seed", high=10**9)
    units: int = setting(32, "units of each hidden layer", low=2, high=10**4)
    length: float = setting(1.0, "a factor on each task's steps", low=0.01, high=1000)
    probes: tuple[str, ...] = setting(_PROBES, "more tilings, good and bad, that test the verdict of a diagnosis")
    probe_tasks: tuple[str, ...] = setting(
        ("ppo-cartpole", "dqn-cartpole", "regression"), "the tasks of the probes", choices=_TASKS
    )
    probe_seeds: int = setting(2, "runs of each probe; 0 leaves them out", high=10**4)

    @property
    def first_reported(self) -> int:
        return self.first_seed + self.choosing_seeds


def jobs(settings: Comparison) -> list[Job]:
    for candidate in settings.candidates + settings.probes:
        design_of(candidate, settings.units)
    cases = [(task, each, False) for each in settings.candidates for task in settings.tasks]
    if settings.probe_seeds:
        cases += [(task, each, True) for task in settings.probe_tasks for each in settings.probes]
    return [{"task": task, "candidate": candidate, "probe": probe} for task, candidate, probe in cases]


def best_rate(score: Callable[[float], float], start: float) -> float:
    """Climb from `start` to one of the `_RATES` that scores no less than its neighbours. Each is scored once."""
    score, place = cache(score), _RATES.index(start)
    for step in (1, -1):
        while 0 <= place + step < len(_RATES) and score(_RATES[place + step]) > score(_RATES[place]):
            place += step
    return _RATES[place]


def run(settings: Comparison, job: Job) -> Columns:
    """A candidate finds its best rate on the choosing seeds, and runs the others with it. A probe has one rate."""
    task, design = _TASKS[job["task"]], design_of(job["candidate"], settings.units)
    steps, rows = task.step_multiple * max(round(settings.length * task.steps / task.step_multiple), 1), []

    def mean_score(rate: float, seeds: range) -> float:
        for seed in seeds:
            curve, inputs = task.run(task.environment, design, steps, rate, seed)
            score = np.nan_to_num(curve[runs.STAGES // 2 :].mean(dtype=float), nan=-np.inf)
            row = {"rate": rate, "seed": seed, "score": score, "diverged": not np.isfinite(inputs).all()}
            rows.append(row | {"curve": curve, "inputs": inputs.ravel() if design.tilings[1] else np.empty(0)})
        return float(np.mean([row["score"] for row in rows[-len(seeds) :]]))

    first, reported = settings.first_seed, settings.first_reported
    if job["probe"]:
        mean_score(task.rate, range(first, first + settings.probe_seeds))
    else:
        best = best_rate(lambda rate: mean_score(rate, range(first, reported)), task.rate)
        mean_score(best, range(reported, reported + settings.seeds))
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return job | {"steps": steps, "chance": runs.chance(task.environment)} | columns


def report(settings: Comparison, table: Any) -> Report:
    reported = ~table["probe"] & (table["seed"] >= settings.first_reported)
    panels, claims = compare(table[reported])
    verdict_panels, verdict_claims = judge_verdicts(table[reported | table["probe"]], settings.units)
    claims.extend(verdict_claims)
    return Report({"candidates": panels, "verdicts": verdict_panels}, claims)


_QUICK = {"candidates": (RELU, RECOMMENDED), "tasks": ("regression",), "choosing_seeds": 1, "seeds": 5}
_QUICK |= {"probes": ("fta:-0.01:0.01:20", "fta:-100:100:20"), "probe_tasks": ("regression",)}
EXPERIMENT = Experiment(Comparison, jobs, run, report, _QUICK)
