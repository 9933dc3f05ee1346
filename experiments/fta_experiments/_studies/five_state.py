"""Chapter 5: the five-state chain, with a table and with four sets of features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta_experiments._runner.claims import Claims, Finding, above, alike, below, by_seed, not_below, select
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report, seed_blocks
from fta_experiments._runner.figures import Panel
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._thesis import study
from fta_experiments._thesis.chains import FIVE_FEATURES, five_state
from fta_experiments._thesis.learn import learn

_FIGURES = {"tabular": "5.1", "X1": "5.2", "X1p": "5.3", "X2": "5.4", "X2p": "5.5"}
_KAPPAS = {"κ=1": 1.0, "κ=2": 2.0, "κ=4": 4.0} | {
    f"κ from {x}": (FIVE_FEATURES[x] ** 2).sum(axis=1) for x in ("X1", "X2")
}
_POINTS = 100


@dataclass(frozen=True)
class FiveState(Settings):
    seeds: int = setting(50, "runs of each setting", low=1, high=10**5)
    steps: int = setting(100_000, "steps of a run", low=1, high=10**7)
    features: tuple[str, ...] = setting(tuple(_FIGURES), "the representations; p is for prime", choices=_FIGURES)
    rules: tuple[str, ...] = setting(
        ("plain", "sliding", "normalized"), "step rules with features", choices=study.RULES
    )
    alphas: tuple[float, ...] = setting(study.doublings(1e-6, -3, 22), "step sizes with features", low=1e-30)
    tabular_alphas: tuple[float, ...] = setting(study.doublings(1e-6, 14, 22), "step sizes of the table", low=1e-30)
    taus: tuple[float, ...] = setting(tuple(range(100, 1001, 100)), "τ of the decay α / (1 + t / τ)", low=1e-30)
    seeds_per_job: int = setting(10, "seeds that one job runs together", low=1)


def jobs(settings: FiveState) -> list[Job]:
    return [
        {"features": features, "rule": rule, "seeds": seeds}
        for features in settings.features
        for rule in (("plain", *_KAPPAS) if features == "tabular" else settings.rules)
        for seeds in seed_blocks(settings.seeds, settings.seeds_per_job)
    ]


def run(settings: FiveState, job: Job) -> Columns:
    problem, tabular = five_state(job["features"]), job["features"] == "tabular"
    alpha = np.array(settings.tabular_alphas if tabular else settings.alphas)[:, None]
    tau = np.array(settings.taus if tabular else (np.inf, *settings.taus))
    errors = learn(
        problem,
        study.RULES["sliding" if job["rule"] in _KAPPAS else job["rule"]],
        alpha,
        settings.steps,
        update="tabular" if tabular else "td",
        seeds=job["seeds"],
        tau=tau,
        kappa=_KAPPAS.get(job["rule"], 1.0),
        window=max(size for size in range(1, max(settings.steps // _POINTS, 1) + 1) if settings.steps % size == 0),
    )
    start = problem.rmsve(np.zeros(problem.features.shape[1]))
    grid = {"schedule": np.where(tau < np.inf, "decaying", "constant"), "alpha": alpha, "tau": tau}
    return {"features": job["features"], "rule": job["rule"]} | study.tabulate(
        errors, job["seeds"], grid, start, _POINTS
    )


def _primed(features: str) -> str:
    return features.replace("p", "′")


def _panels(settings: FiveState, features: str, runs: Any) -> list[Panel]:
    if features == "tabular":
        return [study.learning_panel("Tabular TD, decaying α", runs, settings.steps, "step", log="y")]
    panels = []
    for schedule, own in runs.groupby("schedule"):
        title = f"{_primed(features)}, {schedule} α"
        panels.append(study.learning_panel(f"{title}: best curves", own, settings.steps, "step"))
        panels.append(study.sensitivity_panel(f"{title}: sensitivity", own))
    return panels


def _normalized_limit(runs: Any) -> Finding:
    largest = study.useful_alphas(select(runs, features="X1", schedule="constant", rule="normalized")).max()
    return Finding(f"the largest that beats w = 0 is {largest:.3g}", abs(largest - 0.524) < 0.001)


def _claims(runs: Any) -> Claims:
    def tables(compare: Any, *rules: str) -> Any:
        return compare(*(by_seed(study.best(select(runs, features="tabular", rule=rule)), "rmsve") for rule in rules))

    claims = Claims()
    for rule in ("κ=1", "κ=2", "κ=4"):
        claims.judge(
            f"Tabular sliding TD with {rule} does as well as TD",
            "no significant difference",
            tables,
            alike,
            rule,
            "plain",
        )
    claims.judge("κ from X1 learns more slowly than κ from X2", "slower", tables, above, "κ from X1", "κ from X2")
    for features in ("X1", "X1p", "X2", "X2p"):
        compare, paper = (below, "faster") if features.startswith("X2") else (not_below, "no significant speed-up")
        for schedule in ("constant", "decaying"):
            where, name = {"features": features, "schedule": schedule}, f"{_primed(features)}, {schedule} α"
            claims.judge(
                f"{name}: sliding TD works for more step sizes than TD", "wider range", study.wider_range, runs, where
            )
            claims.judge(
                f"{name}: best mean RMSVE, sliding against TD", paper, study.sliding_against_plain, compare, runs, where
            )
    where = {"features": "X1", "schedule": "constant", "rule": "plain"}
    claims.judge("X1: best constant α of TD", "4e-6", study.best_alpha_is, 4e-6, runs, where)
    claims.judge("X1: normalized TD diverges above a constant α", "0.524", _normalized_limit, runs)
    return claims


def report(settings: FiveState, runs: Any) -> Report:
    figures = {f"figure-{_FIGURES[name]}": _panels(settings, name, own) for name, own in runs.groupby("features")}
    return Report(figures, _claims(runs))


EXPERIMENT = Experiment(FiveState, jobs, run, report, quick={"seeds": 10, "steps": 50_000, "taus": (100, 500, 1000)})
