"""The experiment `streaming-rl`: its settings, jobs and report."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

import fta
import fta_optax
from fta_experiments._control import environments
from fta_experiments._runner.claims import Claims, Finding, above, by_seed, not_below, select
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report, seed_blocks
from fta_experiments._runner.figures import Panel, curve
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.streaming_rl import rivals
from fta_experiments._studies.streaming_rl.agent import Agent, Network
from fta_experiments._studies.streaming_rl.interaction import random_return, train

_TASKS = ("CartPole-v1", "Acrobot-v1", "LunarLander-v3", "MountainCar-v0")
_NETWORKS = {"fta": "FTA", "relu": "ReLU"}
_UPDATES = {"sliding": "sliding", "plain": "plain", "obgd": "ObGD", "intentional": "intentional"}
_POINTS = 20


@dataclass(frozen=True)
class StreamingRL(Settings):
    environments: tuple[str, ...] = setting(_TASKS, f"any of {', '.join(_TASKS)}", choices=_TASKS)
    networks: tuple[str, ...] = setting(tuple(_NETWORKS), f"any of {', '.join(_NETWORKS)}", choices=_NETWORKS)
    updates: tuple[str, ...] = setting(tuple(_UPDATES), f"any of {', '.join(_UPDATES)}", choices=_UPDATES)
    seeds: int = setting(10, "runs of each network and update", low=1, high=10**4)
    first_seed: int = setting(5000, "the first run's seed; the defaults were chosen on others", high=10**9)
    steps: int = setting(30_000, "transitions of a run", low=1000, high=10**7)
    mountain_car_limit: int = setting(1000, "steps of an episode of MountainCar at most", low=1, high=1000)
    units: int = setting(32, "units of a hidden layer", low=2, high=10**4)
    tiles: int = setting(12, "FTA's tiles, which cover -3 to 3", low=1, high=10**3)
    gamma: float = setting(0.99, "the discount", high=0.9999)
    lam: float = setting(0.8, "λ", high=1)
    exploration: float = setting(0.05, "the share of a run in which ε falls from 1 to 0.01", low=1e-9, high=1)
    alpha: float = setting(0.1, "α of the sliding and the plain update")
    kappa: float = setting(2.0, "κ of ObGD")
    eta: float = setting(0.25, "η of the intentional update")
    seeds_per_job: int = setting(10, "runs that one job takes side by side", low=1, high=100)

    def optimizer(self, update: str) -> Any:
        if update == "obgd":
            return rivals.obgd(self.kappa)
        if update == "intentional":
            return rivals.intentional(self.eta, self.gamma * self.lam)
        return fta_optax.sliding_td(self.alpha, rule=getattr(fta.step_rules, update))


def jobs(settings: StreamingRL) -> list[Job]:
    if settings.steps % _POINTS:
        raise ValueError(f"steps must be a multiple of {_POINTS}, but got steps={settings.steps}.")
    for name in settings.environments:
        environments.check(name, discrete=True)
    blocks = seed_blocks(settings.seeds, settings.seeds_per_job, settings.first_seed)
    cases = itertools.product(settings.environments, settings.networks, settings.updates, blocks)
    return [dict(zip(("environment", "network", "update", "seeds"), case, strict=True)) for case in cases]


def run(settings: StreamingRL, job: Job) -> Columns:
    name = job["environment"]
    limit = settings.mountain_car_limit if environments.family(name) == "MountainCar" else 0
    environment = environments.inspected(name)
    inputs, actions = environment.observation_space.low.size, int(environment.action_space.n)
    solved = environment.spec.reward_threshold
    tiling = fta.Tiling(-3, 3, settings.tiles, ramp="continuous") if job["network"] == "fta" else None
    network, optimizer = Network(inputs, settings.units, actions, tiling), settings.optimizer(job["update"])
    agent = Agent(network, optimizer, settings.gamma, settings.lam, settings.exploration * settings.steps)
    returns, diverged = train(agent, name, limit, settings.steps, job["seeds"])
    curves = returns.reshape(len(returns), _POINTS, -1).mean(axis=2, dtype=np.float64)
    chance = random_return(name, limit)
    return {
        **{key: job[key] for key in ("environment", "network", "update")},
        "seed": job["seeds"],
        "mean_return": curves.mean(axis=1),
        "final_return": curves[:, -_POINTS // 5 :].mean(axis=1),
        "score": (curves.mean(axis=1) - chance) / (solved - chance),
        "diverged": diverged,
        "curve": curves,
    }


def _claims(settings: StreamingRL, runs: Any) -> Claims:
    def compare(judge: Any, network: str, update: str, name: str | None) -> Finding:
        pair = select(runs, network="fta", update="sliding"), select(runs, network=network, update=update)
        if name is None:
            return judge(*(each.groupby("seed")["score"].mean() for each in pair))  # type: ignore[no-any-return]
        return judge(*(by_seed(select(each, environment=name), "mean_return") for each in pair))  # type: ignore[no-any-return]

    claims = Claims()
    for network, update in list(itertools.product(_NETWORKS, _UPDATES))[1:]:
        other = f"{_NETWORKS[network]} with the {_UPDATES[update]} update"
        claim = f"FTA with the sliding update has a higher mean score than {other}"
        claims.judge(claim, "none", compare, above, network, update, None)
        for name in settings.environments if update in ("obgd", "intentional") else ():
            claim = f"{name}: FTA with the sliding update is not behind {other}"
            claims.judge(claim, "none", compare, not_below, network, update, name)
    return claims


def report(settings: StreamingRL, runs: Any) -> Report:
    steps = np.arange(1, _POINTS + 1) * (settings.steps // _POINTS)
    figures: dict[str, list[Panel]] = {}
    for (network, name), own in runs.groupby(["network", "environment"], sort=False):
        lines = [curve(_UPDATES[update], each, steps, "curve") for update, each in own.groupby("update", sort=False)]
        figures.setdefault(network, []).append(Panel(f"{name}, {_NETWORKS[network]}", "step", "return", lines))
    return Report(figures, _claims(settings, runs))


_QUICK = {"environments": _TASKS[:1], "networks": ("fta",), "seeds": 5, "steps": 10_000}
EXPERIMENT = Experiment(StreamingRL, jobs, run, report, _QUICK)
