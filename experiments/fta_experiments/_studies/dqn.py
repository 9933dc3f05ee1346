"""Sections 5.2, 5.3 and A.5: DQN with FTA and its rivals, in four environments with discrete actions."""

import itertools
from dataclasses import dataclass
from typing import Any

from fta_experiments._control.comparisons import agent, agent_lines, by_environment, compared, judge_sparsity
from fta_experiments._control.training import DqnTraining
from fta_experiments._control.variants import NAMES, Baselines, grid, run_dqn
from fta_experiments._runner.claims import Claims, Finding, above, below, estimate, select
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.figures import Panel
from fta_experiments._runner.settings import setting

ENVIRONMENTS = ("MountainCar-v0", "CartPole-v1", "Acrobot-v1", "LunarLander-v3")
_SPARSE = ("fta", "rbf", "l1", "l2")
_INTERFERENCE = {"m1": "mean inner product", "m2": "mean negative inner product", "m3": "share of negative products"}


@dataclass(frozen=True)
class DqnSettings(Baselines, DqnTraining):
    environments: tuple[str, ...] = setting(ENVIRONMENTS, "Gymnasium ids; yours can be MODULE:ID")
    variants: tuple[str, ...] = setting(tuple(NAMES), f"any of {', '.join(NAMES)}", choices=NAMES)
    targets: tuple[bool, ...] = setting((False, True), "whether there is a target network")
    seeds: int = setting(20, "runs of each agent", low=1, high=10**4)


def jobs(settings: DqnSettings) -> list[Job]:
    return grid(settings, discrete=True)


def run(settings: DqnSettings, job: Job) -> Columns:
    return run_dqn(settings, job, settings.design(job["variant"], job["environment"]))


def _interference(runs: Any) -> list[Panel]:
    """The first environment's, as the paper shows one."""
    name = runs["environment"].iloc[0]
    own = runs[(runs["environment"] == name) & runs["variant"].isin([*_SPARSE, "relu"])]
    return [
        Panel(f"{name}, {part}", "environment step", label, agent_lines(own, measure + suffix))
        for suffix, part in (("", "all weights"), ("_layer2", "second layer"))
        for measure, label in _INTERFERENCE.items()
    ]


def _figures(runs: Any) -> dict[str, list[Panel]]:
    ran = set(runs["variant"])
    # A figure is left out if nothing in it is new. It shows target networks only if all runs have them.
    alone = runs if runs["target"].all() else runs[~runs["target"]]
    rivals = (*_SPARSE, "relu") if ran & {"rbf", "l1", "l2"} else ()
    return {
        "figure-4": by_environment(runs, ("fta", "relu", "tanh", "large")),
        "figure-6": by_environment(alone, rivals),
        "figure-9": by_environment(alone, ran, "instance", "instance sparsity"),
        "figure-10": by_environment(alone, ran, "overlap", "overlap sparsity"),
        "figure-11": by_environment(alone, ("fta", "tcnn", "relu") if "tcnn" in ran else ()),
        "figure-14": by_environment(runs, ("fta-both", "relu", "large") if "fta-both" in ran else ()),
        "figure-16": _interference(runs),
        "figure-17": by_environment(alone[alone["environment"].str.startswith("MountainCar-")], rivals),
    }


def _within_bound(settings: DqnSettings, runs: Any) -> Finding:
    own, tiling = select(runs, variant="fta"), settings.tiling()
    bound, peak = (2 * int(settings.eta_ratio) + 3) / tiling.tiles, max(map(max, own["instance_curve"]))
    return Finding(f"at most {peak:.3f}; mean {estimate(own['mean_instance'])}; the bound is {bound:g}", peak <= bound)


def _steadier(a: Any, b: Any) -> Finding:
    return below((a - a.mean()).abs(), (b - b.mean()).abs())


def _claims(settings: DqnSettings, runs: Any) -> Claims:
    claims = Claims()
    for name, own in runs.groupby("environment", sort=False):
        start = f"{name}, mean return over {own['steps'].iloc[0]:,} steps"
        # The paper itself finds no gain on LunarLander with its default bound.
        paper = "similar with bound 20" if name.startswith("LunarLander") else "higher"
        for rival in ("relu", "tanh", "large", "rbf", "l1", "l2", "tcnn"):
            claims.judge(f"{start}: FTA beats {NAMES[rival]}", paper, compared, own, agent("fta"), agent(rival))
        for rival in ("relu", "large"):
            claim = f"{name}, return in the last tenth of {own['steps'].iloc[0]:,} steps: FTA beats {NAMES[rival]}"
            claims.judge(claim, paper, compared, own, agent("fta"), agent(rival), above, "final_return")
            pair = agent("fta", target=True), agent(rival, target=True)
            claims.judge(f"{start}: FTA beats {NAMES[rival]}, both with a target network", paper, compared, own, *pair)
        claim = f"{start}: FTA's runs lie closer to their mean than ReLU's"
        claims.judge(claim, "closer in most environments", compared, own, agent("fta"), agent("relu"), _steadier)
        pair = agent("fta"), agent("fta", target=True)
        claims.judge(f"{start}: FTA is better without a target network", paper, compared, own, *pair)
        pair = agent("relu", target=True), agent("relu")
        claims.judge(f"{start}: ReLU is better with a target network", "higher", compared, own, *pair)
        claims.judge(
            f"{start}: FTA in both layers beats ReLU", "higher", compared, own, agent("fta-both"), agent("relu")
        )
        if name.startswith("MountainCar"):
            for first, second in itertools.pairwise(("rbf", "l1", "l2")):
                pair = agent(first), agent(second)
                claims.judge(f"{start}: {NAMES[first]} beats {NAMES[second]}", "higher", compared, own, *pair)
    claims.judge(
        "FTA's instance sparsity stays within Theorem 1's bound", "at most 0.25", _within_bound, settings, runs
    )
    for variant in (*_SPARSE, "fta-double"):
        judge_sparsity(claims, runs, variant, agent(variant))
    return claims


def report(settings: DqnSettings, runs: Any) -> Report:
    return Report(_figures(runs), _claims(settings, runs))


_QUICK = {"environments": ("Acrobot-v1",), "variants": ("fta", "relu"), "seeds": 3, "steps": 25_000}
EXPERIMENT = Experiment(DqnSettings, jobs, run, report, _QUICK)
