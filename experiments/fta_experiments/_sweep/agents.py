"""The authors' agents and settings, as this package's designs and training."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import fta_tf1
from fta import Tiling
from fta_experiments._control import environments
from fta_experiments._control.ddpg import Ddpg
from fta_experiments._control.design import Design
from fta_experiments._control.dqn import Dqn
from fta_experiments._control.notice import notice
from fta_experiments._control.training import DdpgTraining, DqnTraining, Training
from fta_experiments._control.variants import Baselines, input_bins
from fta_experiments._runner.settings import S
from fta_experiments._sweep.file import SHARED, SweepJob

AGENTS = ("DQN", "TCDQN", "RBFTCDQN", "TCNN", "DQNSpReg-L1", "DQNSpReg-L2", "DDPG", "TCDDPG")

# The authors' name for each of our settings.
_KEYS = dict(zip(("warm_up", "buffer", "batch", "eval_every", "eval_episodes", "steps"), SHARED, strict=True)) | {
    "updates_per_step": "planningSteps",
    "gamma": "gamma",
    "learning_rate": "alpha",
    "epsilon": "epsilon",
    "target_every": "targetUpdateFrequency",
    "critic_factor": "critic_factor",
    "tau": "tau",
    "episode_limit": "EpisodeSamples",
    "first_units": "n_h1",
    "second_units": "n_h2",
    "regularization": "reg",
}
# What their agents fill in, where that is not what this package would.
_DEFAULTS = {"epsilon": 1.0, "gamma": 1.0, "fta_input_max": 1.0}
_TILING_KEYS = ("n_tiles", "n_tilings", "fta_input_max", "fta_input_min", "fta_eta", "individual_tiling")
_LAYER_KEYS = ("actfunctypeFTA", "outofbound_reg", "extra_strength", "usetanh", "sparseactor")
_WITHOUT_EFFECT = ("actfunctypeFTAstrength", "self_strength", "stateBounded")
_KNOWN = {*_KEYS.values(), *_TILING_KEYS, *_LAYER_KEYS, *_WITHOUT_EFFECT, "saveName"} - {"EpisodeSamples"}


class Plan(NamedTuple):
    """`design` is the Q-network's or the critic's, and `params` are the settings with the authors' defaults."""

    training: Training
    design: Design
    new_agent: Any
    params: dict[str, Any]


def _settings(kind: type[S], params: dict[str, Any]) -> S:
    settings = kind()
    for name, key in _KEYS.items():
        if key in params and hasattr(settings, name):
            try:
                settings = replace(settings, **{name: params[key]})
            except ValueError as error:
                raise ValueError(str(error).replace(name, key, 2)) from error
    return settings


def _flag(params: dict[str, Any], key: str) -> bool:
    if params.get(key, 0) not in (0, 1):
        raise ValueError(f"{key} must be 0 or 1, but got {key}={params[key]!r}.")
    return bool(params.get(key))


def _tilings(params: dict[str, Any], seed: int) -> tuple[Tiling, ...]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            tiling = fta_tf1.FTA(params, seed=seed).tiling
        except TypeError as error:
            raise ValueError(str(error)) from error
    for warning in caught:
        notice(f"{params['name']}: {warning.message}")
    return (tiling,) if isinstance(tiling, Tiling) else tuple(tiling)


def _tiled(plain: Design, params: dict[str, Any], seed: int) -> Design:
    tilings, squash = _tilings(params, seed), params.get("actfunctypeFTA") or "linear"
    if "RBF" in params["name"]:
        return replace(plain.tiled(*tilings, activation="rbf"), squash=squash, sigma=tilings[0].eta)
    penalized = params.get("n_tilings") in (1, None) and squash in ("linear", "relu", "sin")
    design = replace(plain.tiled(*tilings), squash=squash, penalty=(penalized and params.get("outofbound_reg")) or 0.0)
    design.features(1)  # One tiling for each unit needs as many tilings as units.
    return design


def _design(kind: str, plain: Design, params: dict[str, Any], job: SweepJob) -> Design:
    if kind == "TCNN":
        if params.get("n_tilings", 1) != 1:
            raise ValueError(f"TCNN bins each input once, but got n_tilings={params['n_tilings']!r}.")
        (tiling,) = _tilings(params, job.run)
        return replace(plain, input_bins=input_bins(job.environment, tiling.tiles, tiling.eta / tiling.width))
    if kind.startswith("DQNSpReg"):
        if "reg" not in params:
            raise ValueError("reg, the weight of the loss on the features, is missing.")
        weight = _settings(Baselines, params).regularization
        return replace(plain, l1=weight) if kind.endswith("L1") else replace(plain, l2=weight)
    return _tiled(plain, params, job.run) if "TC" in kind else plain


def _training(kind: type[Training], params: dict[str, Any], job: SweepJob, steps: int | None) -> Training:
    if missing := [key for key in SHARED if key not in params]:
        raise ValueError(f"{missing[0]} is missing from the agent's block, the environment's and the top level.")
    training = _settings(kind, params | {"EpisodeSamples": job.block.get("EpisodeSamples", 0)})
    if not training.steps:
        raise ValueError("maxTotalSamples must be 1 or more, but is 0.")
    limit = max(training.episode_limit, environments.inspected(job.environment).spec.max_episode_steps or 0)
    return replace(training, steps=min(training.steps, steps or training.steps), episode_limit=limit)


def _plan(job: SweepJob, steps: int | None) -> Plan:
    kind = job.agent.removeprefix("NoTarget")
    if kind not in AGENTS:
        raise ValueError(
            f"It is no agent of the FTA paper. Those are {', '.join(AGENTS)}, each with or without NoTarget in front."
        )
    discrete = "DDPG" not in kind
    environments.check(job.environment, discrete=discrete)
    params = _DEFAULTS | job.params | {"name": job.agent, "envName": job.environment}
    unread = (job.params.keys() - _KNOWN) | (job.block.keys() - {*SHARED, *_WITHOUT_EFFECT, "EpisodeSamples"})
    for key in sorted(unread):
        notice(f"{key} is no setting that fta-sweep reads, so it has no effect.")
    if job.params.get("stateBounded") or job.block.get("stateBounded"):
        notice("stateBounded has no effect here. The authors' program rescales observations by their bounds.")
    training: Any = _training(DqnTraining if discrete else DdpgTraining, params, job, steps)
    training.give_notice()
    sizes, unit = _settings(Baselines, params), "tanh" if _flag(params, "usetanh") else "relu"
    plain = Design((sizes.first_units, sizes.second_units), (unit, unit))
    design = _design(kind, plain, params, job)
    actor = design if _flag(params, "sparseactor") else plain
    agent = partial(Dqn, design=design) if discrete else partial(Ddpg, actor=actor, critic=design)
    return Plan(training, design, partial(agent, training, seed=job.run, target=kind == job.agent), params)


def plan(job: SweepJob, steps: int | None) -> Plan:
    """How to run a job, for at most `steps` steps. It refuses what cannot run."""
    try:
        return _plan(job, steps)
    except ValueError as error:
        raise ValueError(f"{job.agent} on {job.environment}: {error}") from error
