"""Figure 4.2: where sliding-step TD settles. And section 3.5: why equations 3.11 and 3.12 were rejected."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta.step_rules import sliding
from fta_experiments._runner.claims import Claims, Finding, near, select
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report, seed_blocks
from fta_experiments._runner.figures import Line, Panel, across
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._thesis import study
from fta_experiments._thesis.chains import two_state
from fta_experiments._thesis.learn import learn
from fta_experiments._thesis.loop import rejected_q

_REJECTED = ("3.11", "3.12")
# For three step sizes, the thesis's RMSVE of w′, and what it observed.
_PRINTED = {0.128: (4.35, 4.38), 1.024: (3.98, 4.13), 2.048: (3.22, 3.9)}


@dataclass(frozen=True)
class TwoState(Settings):
    seeds: int = setting(500, "runs of each setting", low=1, high=10**5)
    steps: int = setting(200, "steps of the learning curves and of the sensitivity plot", low=1, high=10**6)
    long_steps: int = setting(4000, "steps of the runs whose second half gives the long-run error", low=2, high=10**6)
    alphas: tuple[float, ...] = setting(study.doublings(1e-3, 0, 14), "step sizes", low=1e-30)
    rules: tuple[str, ...] = setting(("plain", "sliding", *_REJECTED), "step rules", choices=(*study.RULES, *_REJECTED))
    seeds_per_job: int = setting(250, "seeds that one job runs together", low=1)


def jobs(settings: TwoState) -> list[Job]:
    blocks = seed_blocks(settings.seeds, settings.seeds_per_job)
    return [{"rule": rule, "seeds": seeds} for rule in settings.rules for seeds in blocks]


def run(settings: TwoState, job: Job) -> Columns:
    problem, name, steps = two_state(), job["rule"], settings.steps
    update, rule = (name, sliding) if name in _REJECTED else ("td", study.RULES[name])
    errors = learn(problem, rule, settings.alphas, max(steps, settings.long_steps), update=update, seeds=job["seeds"])
    start, late = problem.rmsve([0]), errors[..., settings.long_steps // 2 : settings.long_steps]
    columns = study.tabulate(errors[..., :steps], job["seeds"], {"alpha": settings.alphas}, start, 200)
    with np.errstate(over="ignore"):
        long_run = late.mean(axis=-1).ravel()
    return {"rule": name, **columns, "long_run": long_run, "long_run_diverged": study.diverged(late, start).ravel()}


def _settled_error(alpha: float) -> float:
    return float(two_state().rmsve(two_state().fixed_point(sliding, alpha)))


def _rejected_qs() -> dict[str, float]:
    x = two_state().features
    return {f"{i + 1} to {j + 1}": float(rejected_q(x[i], 0.9, x[j])) for i in range(2) for j in range(2)}


def _figures(settings: TwoState, runs: Any) -> dict[str, list[Panel]]:
    problem, alphas = two_state(), np.sort(settings.alphas)
    td_error = float(problem.rmsve(problem.fixed_point()))
    kept = runs[~runs["rule"].isin(_REJECTED)]
    shown = kept[kept["alpha"].isin(_PRINTED) & (kept["rule"] == "sliding")]
    lines = [
        study.learning_line(rule, study.best(own), settings.steps)
        for rule, own in kept.groupby("rule")
        if rule != "sliding"
    ]
    lines += [study.learning_line("sliding", own, settings.steps) for _, own in shown.groupby("alpha")]
    levels = {"TD's fixed point (2.15)": td_error, "w′ at α=2.048 (4.7)": _settled_error(2.048)}
    settled = [
        across("sliding, observed", own.assign(diverged=own["long_run_diverged"]), "alpha", "long_run")
        for _, own in kept[kept["rule"] == "sliding"].groupby("rule")
    ]
    settled.append(Line("w′ of eq. 4.7", alphas, np.array([[_settled_error(alpha) for alpha in alphas]])))
    steps = [Line(f"state {move}, q={q:.3g}", alphas, sliding(alphas, q)[None]) for move, q in _rejected_qs().items()]
    return {
        "figure-4.2": [
            Panel("Learning curves", "step", "RMSVE", lines, levels=levels),
            *([] if kept.empty else [study.sensitivity_panel(f"First {settings.steps} steps", kept)]),
            Panel("Long run", "step size α", "RMSVE", settled, "x", 6.5, {"TD's fixed point (2.15)": td_error}),
        ],
        "rejected": [
            Panel("Step of 3.11 and 3.12", "step size α", "(1 − exp(−αq)) / q", steps, "xy"),
            study.sensitivity_panel(f"First {settings.steps} steps", runs),
        ],
    }


def _misses_both(runs: Any) -> Finding:
    observed = select(runs, rule="sliding", alpha=2.048)["long_run"]
    errors = _settled_error(2.048), two_state().rmsve(two_state().fixed_point())
    words = f"runs range from {observed.min():.3f} to {observed.max():.3f}"
    return Finding(words, all(error < observed.min() or error > observed.max() for error in errors))


def _long_run(runs: Any, alpha: float, printed: float) -> Finding:
    return near(select(runs, rule="sliding", alpha=alpha)["long_run"], printed, 0.01 * printed)


def _claims(runs: Any) -> Claims:
    claims, problem = Claims(), two_state()
    claims.judge("TD's fixed point (2.15)", "-0.59", near, problem.fixed_point()[0], -0.59, 0.005)
    claims.judge("RMSVE at TD's fixed point", "4.38", near, problem.rmsve(problem.fixed_point()), 4.38, 0.005)
    claims.judge("w′ of eq. 4.7 at α=2.048", "-2.28", near, problem.fixed_point(sliding, 2.048)[0], -2.28, 0.005)
    for alpha, (exact, observed) in _PRINTED.items():
        claims.judge(f"RMSVE of w′ at α={alpha}", f"{exact}", near, _settled_error(alpha), exact, 0.005)
        claims.judge(
            f"Long-run RMSVE of sliding TD at α={alpha}, to 1%", f"{observed}", _long_run, runs, alpha, observed
        )
    claims.judge("At α=2.048 sliding TD settles at neither fixed point", "neither 3.22 nor 4.38", _misses_both, runs)
    a = problem._expected_update(sliding, 4.0)[0].item()
    claims.judge("A of eq. 4.7 is not positive at α=4", "not positive", Finding, f"{a:.4f}", a <= 0)
    for rule, alpha in (("plain", 0.256), ("sliding", 2.048)):
        claims.judge(f"Best α of {rule} TD", f"{alpha}", study.best_alpha_is, alpha, runs, {"rule": rule})
    q = min(_rejected_qs().values())
    step = float(sliding(16.0, q))
    words = f"q={q:.2f} from state 1 to 2, so α=16 steps by {step:.0f}"
    claims.judge("The step of 3.11 and 3.12 can exceed α", "grows exponentially if q < 0", Finding, words, step > 16)
    return claims


def report(settings: TwoState, runs: Any) -> Report:
    return Report(_figures(settings, runs), _claims(runs))


EXPERIMENT = Experiment(TwoState, jobs, run, report)
