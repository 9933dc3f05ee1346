"""Sections 5.2 and A.5.5: DDPG with FTA in the critic, on tasks with continuous actions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from fta_experiments._control.comparisons import agent, by_environment, compared
from fta_experiments._control.ddpg import Ddpg
from fta_experiments._control.training import DdpgTraining
from fta_experiments._control.variants import NAMES, Representation, grid, run_job
from fta_experiments._runner.claims import Claims, not_below
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.settings import setting

_MUJOCO = ("InvertedPendulum", "InvertedDoublePendulum", "Hopper", "Walker2d", "Swimmer", "Reacher", "HalfCheetah")
_VARIANTS = ("fta", "relu", "large", "fta-both")


@dataclass(frozen=True)
class DdpgSettings(Representation, DdpgTraining):
    first_units: int = setting(200, "units of the first hidden layer", low=1, high=10**4)
    second_units: int = setting(100, "units of the second hidden layer, before tiling", low=1, high=10**4)
    environments: tuple[str, ...] = setting(
        ("Pendulum-v1", *(f"{name}-v5" for name in _MUJOCO)), "Gymnasium ids; yours can be MODULE:ID"
    )
    variants: tuple[str, ...] = setting(_VARIANTS, f"the critic: any of {', '.join(_VARIANTS)}", choices=_VARIANTS)
    targets: tuple[bool, ...] = setting((False, True), "whether there are target networks")
    seeds: int = setting(10, "runs of each agent", low=1, high=10**4)


def jobs(settings: DdpgSettings) -> list[Job]:
    return grid(settings, discrete=False)


def run(settings: DdpgSettings, job: Job) -> Columns:
    designs = settings.designs()
    return run_job(settings, job, partial(Ddpg, settings, actor=designs["relu"], critic=designs[job["variant"]]))


def report(settings: DdpgSettings, runs: Any) -> Report:
    claims = Claims()
    for name, own in runs.groupby("environment", sort=False):
        start = f"{name}, mean return over {own['steps'].iloc[0]:,} steps"
        for rival in ("relu", "large"):
            claim = f"{start}: FTA without target networks is no worse than {NAMES[rival]} with them"
            claims.judge(claim, "on most tasks", compared, own, agent("fta"), agent(rival, target=True), not_below)
        claims.judge(
            f"{start}: FTA in both layers beats ReLU", "higher", compared, own, agent("fta-both"), agent("relu")
        )
    both = ("fta-both", "relu", "large") if "fta-both" in settings.variants else ()
    figures = {"figure-5": by_environment(runs, ("fta", "relu", "large")), "figure-15": by_environment(runs, both)}
    return Report(figures, claims)


_QUICK = {"environments": ("Pendulum-v1",), "variants": ("fta", "relu"), "seeds": 2, "steps": 12_000, "warm_up": 1000}
EXPERIMENT = Experiment(DdpgSettings, jobs, run, report, _QUICK)
