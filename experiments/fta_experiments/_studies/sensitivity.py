"""Sections 5.4, A.5.3 and A.5.4: how DQN with FTA depends on the bound, the tiles, η and the penalty."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from fta import Tiling
from fta_experiments._control import environments
from fta_experiments._control.comparisons import compared, judge_sparsity, smoothed
from fta_experiments._control.design import Design
from fta_experiments._control.training import DqnTraining
from fta_experiments._control.variants import Representation, run_dqn
from fta_experiments._runner.claims import Claims, above, alike
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.figures import Panel, across
from fta_experiments._runner.settings import setting
from fta_experiments._studies.dqn import ENVIRONMENTS

_STUDIES = ("bound", "tiles", "units", "eta-width", "penalty")
_HALVINGS = tuple(0.8 / 2**i for i in range(9))


@dataclass(frozen=True)
class Sensitivity(Representation, DqnTraining):
    bound: float = setting(1.0, "the tiling runs from -bound to bound, except in the study of bounds", low=1e-9)
    studies: tuple[str, ...] = setting(
        _STUDIES, "what to vary; units is ReLU, as wide as FTA's features", choices=_STUDIES
    )
    environment: str = setting("LunarLander-v3", "the Gymnasium id, except in the study of the penalty")
    seeds: int = setting(10, "runs of each bound and penalty", low=1, high=10**4)
    grid_seeds: int = setting(5, "runs of each tile count, and of each η and width", low=1, high=10**4)
    bounds: tuple[float, ...] = setting((0.01, 0.1, 1.0, 10.0, 20.0), "bounds to try", low=1e-9)
    tile_counts: tuple[int, ...] = setting(tuple(range(2, 17, 2)), "numbers of tiles to try", low=1, high=1000)
    etas: tuple[float, ...] = setting(_HALVINGS, "values of η to try with each width", low=1e-9)
    widths: tuple[float, ...] = setting(_HALVINGS, "tile widths to try with each η", low=1e-9)
    penalties: tuple[float, ...] = setting((0.0, 0.01, 1.0), "weights of the penalty to try")
    penalty_environments: tuple[str, ...] = setting(ENVIRONMENTS, "the Gymnasium ids in the study of the penalty")


def _design(settings: Sensitivity, job: Job) -> Design:
    if job["study"] == "eta-width":
        tiling = Tiling.from_width(-settings.bound, settings.bound, job["width"], job["eta"])
        return settings.designs()["fta"].tiled(tiling)
    changed = replace(settings, **{name: job[name] for name in ("bound", "tiles", "penalty") if name in job})
    return changed.designs()["large" if job["study"] == "units" else "fta"]


def jobs(settings: Sensitivity) -> list[Job]:
    here, few, many = {"environment": [settings.environment]}, range(settings.grid_seeds), range(settings.seeds)
    grids: dict[str, dict[str, Any]] = {
        "bound": here | {"bound": settings.bounds, "seed": many},
        "tiles": here | {"tiles": settings.tile_counts, "seed": few},
        "units": here | {"tiles": settings.tile_counts, "seed": few},
        "eta-width": here | {"width": settings.widths, "eta": settings.etas, "seed": few},
        "penalty": {"environment": settings.penalty_environments, "penalty": settings.penalties, "seed": many},
    }
    every = [
        {"study": study, "target": False, **dict(zip(grids[study], values, strict=True))}
        for study in settings.studies
        for values in itertools.product(*grids[study].values())
    ]
    settings.give_notice()
    for name in dict.fromkeys(job["environment"] for job in every):
        environments.check(name, discrete=True)
    for job in every:
        if job["seed"] == 0:
            _design(settings, job)  # A tiling that cannot be made is refused now, and not hours later.
    return every


def run(settings: Sensitivity, job: Job) -> Columns:
    early = job["study"] == "eta-width" and not settings.steps
    columns = run_dqn(replace(settings, steps=300_000) if early else settings, job, _design(settings, job))
    ratio = columns["overlap_curve"] / columns["instance_curve"].clip(min=1e-30)
    return columns | {"ratio_curve": ratio, "mean_ratio": ratio.mean()}


def _panels(runs: Any, study: str, key: str, title: str, measure: str = "return") -> list[Panel]:
    ylabel = "evaluation return" if measure == "return" else "overlap over instance sparsity"
    return [
        Panel(
            f"{name}: {title}",
            "environment step",
            ylabel,
            [smoothed(f"{key} {x:g}", same, measure) for x, same in own.groupby(key)],
        )
        for name, own in runs[runs["study"] == study].groupby("environment", sort=False)
    ]


def _figures(runs: Any) -> dict[str, list[Panel]]:
    grid = runs[runs["study"] == "eta-width"]
    lines = [across(f"width {width:g}", own, "eta", "mean_return") for width, own in grid.groupby("width")]
    return {
        "figure-7": [
            *_panels(runs, "tiles", "tiles", "FTA"),
            *_panels(runs, "units", "tiles", "ReLU with as many features"),
            *_panels(runs, "bound", "bound", "return"),
            *_panels(runs, "bound", "bound", "interference", "ratio"),
        ],
        "figure-12": _panels(runs, "penalty", "penalty", "out-of-bounds penalty"),
        "figure-13": [Panel("η against the tile width", "η", "mean evaluation return", lines, "x")],
    }


def _claims(settings: Sensitivity, runs: Any) -> Claims:
    def higher(claim: str, study: str, first: Job, second: Job, measure: str = "mean_return") -> None:
        claims.judge(
            claim, "higher", compared, runs, {"study": study, **first}, {"study": study, **second}, above, measure
        )

    claims = Claims()
    for good, poor in ((1, 20), (1, 10), (0.1, 20), (1, 0.01)):
        higher(f"Mean return: bound {good} beats bound {poor}", "bound", {"bound": good}, {"bound": poor})
    higher(
        "Overlap over instance sparsity: bound 20 exceeds bound 1", "bound", {"bound": 20}, {"bound": 1}, "mean_ratio"
    )
    judge_sparsity(claims, runs, "fta", {"study": "bound", "bound": 20})
    higher("Mean return: 16 tiles beat 2", "tiles", {"tiles": 16}, {"tiles": 2})
    pair = ({"study": "units", "tiles": tiles} for tiles in (16, 2))
    claims.judge(
        "Mean return: ReLU is no better with 16 times the units than with 2",
        "no clear gain",
        compared,
        runs,
        *pair,
        alike,
    )
    for width, eta in ((0.1, 0.003125), (0.1, 0.8), (0.8, 0.1), (0.003125, 0.003125)):
        claim = f"Mean return: width and η of 0.1 beat width {width} with η={eta}"
        higher(claim, "eta-width", {"width": 0.1, "eta": 0.1}, {"width": width, "eta": eta})
    for name in settings.penalty_environments:
        pair = ({"study": "penalty", "environment": name, "penalty": weight} for weight in (1, 0))
        claims.judge(
            f"{name}, mean return: a penalty of 1 changes nothing", "curves overlap", compared, runs, *pair, alike
        )
    return claims


def report(settings: Sensitivity, runs: Any) -> Report:
    runs = runs.reindex(columns=runs.columns.union(["bound", "tiles", "width", "eta", "penalty"]))
    return Report(_figures(runs), _claims(settings, runs))


_QUICK = {"environment": "CartPole-v1", "penalty_environments": ("CartPole-v1",), "steps": 12_000, "warm_up": 1000}
_QUICK |= {"seeds": 1, "grid_seeds": 1, "bounds": (1, 20), "tile_counts": (2, 16), "penalties": (0, 1)}
EXPERIMENT = Experiment(Sensitivity, jobs, run, report, _QUICK | {"etas": (0.1, 0.8), "widths": (0.1, 0.8)})
