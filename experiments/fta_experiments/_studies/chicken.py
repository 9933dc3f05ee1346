"""Section 6.4: emphatic TD and residual gradient off policy, under both readings of a retreat."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from fta_experiments._runner.claims import Claims, above, below
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report, seed_blocks
from fta_experiments._runner.figures import Panel
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._thesis import study
from fta_experiments._thesis.chains import chicken
from fta_experiments._thesis.learn import learn

_RETREATS = ("continues", "ends")
_UPDATES = {"emphatic": "6.3", "residual": "6.4"}


@dataclass(frozen=True)
class Chicken(Settings):
    seeds: int = setting(100, "runs of each setting, each with its own features", low=1, high=10**5)
    episodes: int = setting(5000, "episodes of a run", low=1, high=10**5)
    early: int = setting(100, "the first episodes, which count as early learning", low=1)
    late: int = setting(1000, "the last episodes, which count as late learning", low=1)
    retreats: tuple[str, ...] = setting(_RETREATS, "what a retreat does to the episode", choices=_RETREATS)
    updates: tuple[str, ...] = setting(tuple(_UPDATES), "the algorithms", choices=_UPDATES)
    rules: tuple[str, ...] = setting(("plain", "sliding"), "step rules", choices=study.RULES)
    alphas: tuple[float, ...] = setting(study.doublings(1e-3, -4, 11), "step sizes", low=1e-30)
    seeds_per_job: int = setting(50, "seeds that one job runs", low=1)


def jobs(settings: Chicken) -> list[Job]:
    blocks = seed_blocks(settings.seeds, settings.seeds_per_job)
    grid = itertools.product(settings.retreats, settings.updates, settings.rules, blocks)
    return [dict(zip(("retreat", "update", "rule", "seeds"), values, strict=True)) for values in grid]


def run(settings: Chicken, job: Job) -> Columns:
    rule, alphas, episodes = study.RULES[job["rule"]], settings.alphas, settings.episodes
    errors = [
        learn(chicken(job["retreat"], seed=seed), rule, alphas, episodes, update=job["update"], seeds=[seed])
        for seed in job["seeds"]
    ]
    return {name: job[name] for name in ("retreat", "update", "rule")} | study.tabulate(
        np.concatenate(errors),
        job["seeds"],
        {"alpha": alphas},
        chicken().rmsve(np.zeros(6)),
        250,
        first_500=lambda rows: rows[:, :500].mean(axis=1),
        early=lambda rows: rows[:, : settings.early].mean(axis=1),
        late=lambda rows: rows[:, -settings.late :].mean(axis=1),
        late_noise=lambda rows: rows[:, -settings.late :].std(axis=1),
    )


def _panels(settings: Chicken, update: str, runs: Any) -> list[Panel]:
    spans = {"first_500": "First 500 episodes"}
    if update == "emphatic":
        spans |= {"early": f"First {settings.early} episodes", "late": f"Last {settings.late} episodes"}
    curves = study.learning_panel("Best α of the first 500 episodes", runs, settings.episodes, "episode", "first_500")
    return [curves, *(study.sensitivity_panel(span, runs, measure) for measure, span in spans.items())]


def _claims(runs: Any) -> Claims:
    claims, compare = Claims(), study.sliding_against_plain
    for retreat in _RETREATS:
        emphatic, residual = ({"retreat": retreat, "update": update} for update in _UPDATES)
        first, second = f"Retreat {retreat}, emphatic", f"Retreat {retreat}, residual"
        claims.judge(f"{first}: sliding works for more step sizes", "wider range", study.wider_range, runs, emphatic)
        for rule, alpha in (("plain", 0.004), ("sliding", 0.016)):
            where = emphatic | {"rule": rule}
            claims.judge(
                f"{first}: best early α of {rule}", f"{alpha}", study.best_alpha_is, alpha, runs, where, "early"
            )
        claims.judge(f"{first}: early RMSVE, sliding against plain", "lower", compare, below, runs, emphatic, "early")
        claims.judge(
            f"{first}: late RMSVE, sliding against plain", "slightly higher", compare, above, runs, emphatic, "late"
        )
        claims.judge(f"{second}: sliding works for more step sizes", "wider range", study.wider_range, runs, residual)
        claim = f"{second}: RMSVE of the first 500 episodes, sliding against plain"
        claims.judge(claim, "higher", compare, above, runs, residual, "first_500")
        claim = f"{second}: standard deviation of a run's late RMSVE, sliding against plain"
        claims.judge(claim, "less noisy", compare, below, runs, residual, "late_noise", "first_500")
    return claims


def report(settings: Chicken, runs: Any) -> Report:
    figures = {
        f"figure-{_UPDATES[update]}-retreat-{retreat}": _panels(settings, update, own)
        for (retreat, update), own in runs.groupby(["retreat", "update"])
    }
    return Report(figures, _claims(runs))


EXPERIMENT = Experiment(Chicken, jobs, run, report, quick={"seeds": 50})
