"""Section A.5.7: return and crashes of DQN in simulated driving."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fta_experiments._control.comparisons import agent, agent_lines, by_environment, compared
from fta_experiments._control.variants import NAMES
from fta_experiments._runner.claims import Claims, below
from fta_experiments._runner.experiment import Experiment, Report
from fta_experiments._runner.figures import Panel
from fta_experiments._runner.settings import setting
from fta_experiments._studies import dqn


@dataclass(frozen=True)
class Highway(dqn.DqnSettings):
    environments: tuple[str, ...] = setting(("highway-v0",), "Gymnasium ids; highway-fast-v0 is much faster")
    variants: tuple[str, ...] = setting(("fta", "relu"), f"any of {', '.join(NAMES)}", choices=NAMES)
    seeds: int = setting(30, "runs of each agent", low=1, high=10**4)


def report(settings: Highway, runs: Any) -> Report:
    claims = Claims()
    for name, own in runs.groupby("environment", sort=False):
        start, fta = f"{name}, {own['steps'].iloc[0]:,} steps", agent("fta")
        claims.judge(f"{start}: FTA's mean return beats ReLU's", "higher", compared, own, fta, agent("relu"))
        claims.judge(
            f"{start}: FTA crashes less than ReLU", "fewer", compared, own, fta, agent("relu"), below, "crashes"
        )
        claim = f"{start}: FTA's mean return is higher without a target network"
        claims.judge(claim, "higher", compared, own, fta, agent("fta", target=True))
    totals = runs.assign(crashes_curve=runs["crashes_curve"].map(np.cumsum)).groupby("environment", sort=False)
    crashes = [
        Panel(
            f"{name}: crashes", "environment step", "evaluation crashes so far", agent_lines(own, "crashes", window=1)
        )
        for name, own in totals
    ]
    return Report({"figure-18": by_environment(runs, NAMES) + crashes}, claims)


_QUICK = {"environments": ("highway-fast-v0",), "targets": (False,), "seeds": 2, "steps": 600, "warm_up": 100}
EXPERIMENT = Experiment(Highway, dqn.jobs, dqn.run, report, _QUICK | {"eval_every": 100})
