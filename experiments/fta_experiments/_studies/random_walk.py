"""Section 6.3: emphatic TD and residual gradient on the 1000-state random walk."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta_experiments._runner.claims import Claims, Finding, near, not_below, select
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report, seed_blocks
from fta_experiments._runner.figures import Panel
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._thesis import study
from fta_experiments._thesis.chains import random_walk
from fta_experiments._thesis.learn import learn

_CASES = ("emphatic-tiles-50", "emphatic-fourier-50", "emphatic-fourier-20", "residual-fourier-50")
_TABLE = {50: (309.14, 63533.10), 20: (1785.15, 2123450.03)}


@dataclass(frozen=True)
class RandomWalk(Settings):
    seeds: int = setting(30, "runs of each setting", low=1, high=10**5)
    episodes: int = setting(5000, "episodes of a run", low=1, high=10**5)
    cases: tuple[str, ...] = setting(_CASES, "the update, the features and the neighbours", choices=_CASES)
    rules: tuple[str, ...] = setting(("plain", "sliding"), "step rules", choices=study.RULES)
    order: int = setting(5, "order of the Fourier basis", low=1, high=999)
    tile_alphas: tuple[float, ...] = setting(study.doublings(1e-6, -2, 7), "step sizes with tile coding", low=1e-30)
    emphatic_alphas: tuple[float, ...] = setting(
        study.doublings(1e-6, -2, 13), "step sizes of emphatic TD with the Fourier basis", low=1e-30
    )
    residual_alphas: tuple[float, ...] = setting(
        study.doublings(1e-6, 12, 23), "step sizes of residual gradient", low=1e-30
    )
    seeds_per_job: int = setting(5, "seeds that one job runs", low=1)


def jobs(settings: RandomWalk) -> list[Job]:
    blocks = seed_blocks(settings.seeds, settings.seeds_per_job)
    return [
        {"case": case, "rule": rule, "seeds": s} for case in settings.cases for rule in settings.rules for s in blocks
    ]


def run(settings: RandomWalk, job: Job) -> Columns:
    update, features, neighbours = job["case"].split("-")
    problem = random_walk(int(neighbours), features, order=settings.order)
    fourier_alphas = settings.emphatic_alphas if update == "emphatic" else settings.residual_alphas
    alphas = settings.tile_alphas if features == "tiles" else fourier_alphas
    errors = learn(problem, study.RULES[job["rule"]], alphas, settings.episodes, update=update, seeds=job["seeds"])
    start = problem.rmsve(np.zeros(problem.features.shape[1]))
    return {"case": job["case"], "rule": job["rule"]} | study.tabulate(
        errors, job["seeds"], {"alpha": alphas}, start, 100
    )


def _title(case: str) -> str:
    return "{}, {}, {} neighbours".format(*case.split("-")).capitalize().replace("fourier", "Fourier")


def _panels(settings: RandomWalk, runs: Any) -> list[Panel]:
    cases = [(_title(case), own) for case, own in runs.groupby("case", sort=False)]
    curves = [study.learning_panel(f"{title}: best", own, settings.episodes, "episode") for title, own in cases]
    return [study.sensitivity_panel(title, own) for title, own in cases] + curves


def _optimum_shifts(runs: Any) -> Finding:
    near, far = (
        study.best(select(runs, case=f"emphatic-fourier-{m}", rule="plain"))["alpha"].iloc[0] for m in (20, 50)
    )
    return Finding(f"from {far:g} to {near:g}", near < far)


def _claims(runs: Any) -> Claims:
    claims = Claims()
    for neighbours, printed in _TABLE.items():
        for name, exact, figure in zip(
            ("Mean", "Variance"), random_walk(neighbours).episode_length(), printed, strict=True
        ):
            # The table cuts off digits and does not round.
            claims.judge(
                f"{name} of the episode length with {neighbours} neighbours", f"{figure:.2f}", near, exact, figure, 0.01
            )
    for case in _CASES:
        title, where = _title(case), {"case": case}
        claims.judge(f"{title}: sliding works for more step sizes", "wider range", study.wider_range, runs, where)
        if case.startswith("emphatic"):
            claim = f"{title}: best mean RMSVE, sliding against plain"
            claims.judge(claim, "no speed-up", study.sliding_against_plain, not_below, runs, where)
    claims.judge(
        "Emphatic TD's best α falls from 50 to 20 neighbours", "from about 1e-5 to 1e-6", _optimum_shifts, runs
    )
    return claims


def report(settings: RandomWalk, runs: Any) -> Report:
    emphatic = runs["case"].str.startswith("emphatic")
    figures = {"figure-6.1": _panels(settings, runs[emphatic]), "figure-6.2": _panels(settings, runs[~emphatic])}
    return Report(figures, _claims(runs))


EXPERIMENT = Experiment(RandomWalk, jobs, run, report, quick={"seeds": 5, "episodes": 1000})
