"""The experiment `auto-bounds`: its settings and jobs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fta_experiments._control import environments
from fta_experiments._control.training import DqnTraining
from fta_experiments._control.variants import Representation, run_dqn
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.settings import setting
from fta_experiments._scalings import SCALINGS
from fta_experiments._studies.auto_bounds.report import FIXED, RANDOM, claims, figures
from fta_experiments._studies.covariate_shift import study as shift

_CANDIDATES = ("across-3", "unit-6", "layer-4", "layer-8", "learned-1")
_RANDOM_EPISODES = 25


@dataclass(frozen=True)
class AutoBounds(DqnTraining):
    steps: int = setting(0, "environment steps of a run; 0 for 30,000 in Acrobot and 80,000 elsewhere")
    eval_every: int = setting(2000, "steps between evaluations", low=1)
    bounds: tuple[float, ...] = setting((0.1, 1.0, 10.0, 20.0), "the fixed bounds", low=1e-9)
    candidates: tuple[str, ...] = setting(_CANDIDATES, f"each SCALING-BOUND, with one of {', '.join(SCALINGS)}")
    choosing_seeds: int = setting(3, "runs that choose the candidate, and the learning rates", low=1, high=10**4)
    seeds: int = setting(5, "further runs, which the report is about", low=1, high=10**4)
    environments: tuple[str, ...] = setting(("Acrobot-v1", "LunarLander-v3"), "Gymnasium ids")
    scales: tuple[float, ...] = setting((0.01, 1.0, 100.0), "factors on the regression's inputs and weights", low=1e-9)
    difficulty: float = setting(0.8768, "the regression's covariate shift", high=0.9999)
    shift_rates: tuple[float, ...] = setting(
        (1e-5, 3e-5, 1e-4, 1e-3, 1e-2), "the regression's learning rates", low=1e-30
    )
    shift_steps: int = setting(20_000, "updates of a regression run, a multiple of 400", low=400, high=10**7)

    def regression(self, bound: float) -> shift.Shift:
        """The covariate-shift study's settings. η keeps its ratio to the tile width."""
        steps, eta = self.shift_steps, shift.Shift.eta * bound
        return shift.Shift(steps=steps, final_steps=steps // 8, bound=bound, eta=eta)


def _read(method: str) -> tuple[dict[str, Any], float]:
    """A method's scaling and penalty, and its bound."""
    name, _, bound = method.partition("-")
    return {} if name == FIXED else {"scaling": name, "penalty": SCALINGS[name].penalty}, float(bound)


def jobs(settings: AutoBounds) -> list[Job]:
    for candidate in settings.candidates:
        try:
            extras, bound = _read(candidate)
        except (KeyError, ValueError):
            extras, bound = {}, 0
        if not extras or not 1e-9 <= bound <= 1e9:
            raise ValueError(
                f"A candidate is one of {', '.join(SCALINGS)}, a hyphen and a bound from 1e-9 to 1e9, such as layer-4, "
                f"but got {candidate!r}."
            )
    if settings.shift_steps % 400:
        raise ValueError(f"shift_steps must be a multiple of 400, but got shift_steps={settings.shift_steps}.")
    settings.give_notice()
    for name in settings.environments:
        environments.check(name, discrete=True)
    methods = [*(f"{FIXED}-{bound:g}" for bound in settings.bounds), *settings.candidates]
    cases: list[Job] = [{"scale": scale, "method": method} for method in methods for scale in settings.scales]
    cases += [{"environment": name, "method": m} for name in settings.environments for m in (RANDOM, *methods)]
    return [case | {"seed": seed} for seed in range(settings.choosing_seeds + settings.seeds) for case in cases]


def _regress(settings: AutoBounds, job: Job) -> Columns:
    extras, bound = _read(job["method"])
    own = settings.regression(bound)
    shared = own.regression("fta", 1)._replace(**extras)
    columns = shift.measure(own, shared, [job["seed"]], [settings.difficulty], settings.shift_rates, job["scale"])
    return job | columns | {"task": f"regression at scale {job['scale']:g}", "score": columns["final_loss"]}


def _control(settings: AutoBounds, job: Job) -> Columns:
    if job["method"] == RANDOM:
        settings = replace(settings, steps=1, eval_epsilon=1.0, eval_episodes=_RANDOM_EPISODES)
        design = Representation().designs()["relu"]
    else:
        extras, bound = _read(job["method"])
        usual = 30_000 if environments.family(job["environment"]) == "Acrobot" else 80_000
        settings = replace(settings, steps=settings.steps or usual)
        design = replace(Representation(bound=bound).designs()["fta"], **extras)
    columns = run_dqn(settings, job | {"target": False}, design)
    returns = columns["return_curve"][0]
    score = np.mean(returns[len(returns) // 2 :])
    return columns | {"task": job["environment"], "rate": settings.learning_rate, "score": score}


def run(settings: AutoBounds, job: Job) -> Columns:
    return _regress(settings, job) if "scale" in job else _control(settings, job)


def report(settings: AutoBounds, runs: Any) -> Report:
    return Report(figures(runs, settings.choosing_seeds, settings.shift_steps), claims(runs, settings.choosing_seeds))


_QUICK = {"environments": ("CartPole-v1",), "steps": 6000, "warm_up": 1000, "shift_steps": 4000, "shift_rates": (1e-4,)}
_QUICK |= {
    "bounds": (1, 20),
    "candidates": ("across-3", "layer-4"),
    "scales": (1, 100),
    "choosing_seeds": 1,
    "seeds": 2,
}
EXPERIMENT = Experiment(AutoBounds, jobs, run, report, _QUICK)
