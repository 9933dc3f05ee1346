"""The experiment `covariate-shift`: its settings and jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fta import Tiling
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report, seed_blocks
from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.covariate_shift.regression import Regression, losses
from fta_experiments._studies.covariate_shift.report import NAMES, claims, figures

_DIFFICULTIES = tuple(np.linspace(0, 0.98, 20).round(4).tolist())
_RATES = (5e-6, 1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 5e-3, 1e-2)
_DIVERGED = 100  # The target lies within ±1.


@dataclass(frozen=True)
class Shift(Settings):
    networks: tuple[str, ...] = setting(tuple(NAMES), f"any of {', '.join(NAMES)}", choices=NAMES)
    seeds: int = setting(30, "runs of FTA and of ReLU", low=1, high=10**4)
    side_seeds: int = setting(10, "runs of the large ReLU, and of the networks trained on batches", low=1, high=10**4)
    difficulties: tuple[float, ...] = setting(_DIFFICULTIES, "0 is independent sampling", high=0.9999)
    fta_rates: tuple[float, ...] = setting(_RATES, "Adam's learning rates with FTA", low=1e-30)
    relu_rates: tuple[float, ...] = setting(_RATES, "Adam's learning rates with ReLU, large or not", low=1e-30)
    steps: int = setting(20_000, "updates of a run", low=1, high=10**7)
    final_steps: int = setting(2500, "the last steps, whose mean loss is the final loss", low=1)
    segments: int = setting(50, "stretches of equal length in which the inputs' mean stays put", low=1)
    test_every: int = setting(50, "steps from one measurement of the loss to the next", low=1)
    test_size: int = setting(100, "inputs of one measurement", low=1, high=10**5)
    batch: int = setting(50, "inputs of an update in the batch variant; 1 leaves the variant out", low=1, high=10**4)
    fta_width: int = setting(40, "units of a hidden layer with FTA", low=1, high=10**4)
    tiles: int = setting(40, "FTA's tiles", low=1, high=10**4)
    bound: float = setting(1.0, "FTA's tiles cover -bound to bound", low=1e-30)
    eta: float = setting(0.025, "FTA's η")
    relu_width: int = setting(50, "units of a hidden layer with ReLU", low=1, high=10**4)
    large_width: int = setting(200, "units of a hidden layer of the large ReLU", low=1, high=10**4)
    seeds_per_job: int = setting(1, "seeds that one job runs, all at once on a GPU", low=1)

    def regression(self, network: str, batch: int) -> Regression:
        tiling = Tiling(-self.bound, self.bound, self.tiles, self.eta) if network == "fta" else None
        width = getattr(self, f"{network}_width")
        return Regression(width, tiling, batch, self.steps, self.segments, self.test_every, self.test_size)


def jobs(settings: Shift) -> list[Job]:
    for part, whole in (("segments", "steps"), ("test_every", "steps"), ("test_every", "final_steps")):
        small, large = getattr(settings, part), getattr(settings, whole)
        if large % small:
            raise ValueError(f"{part} must divide {whole}, but got {part}={small} and {whole}={large}.")
    if settings.final_steps > settings.steps:
        raise ValueError(f"final_steps={settings.final_steps} is more than steps={settings.steps}.")
    settings.regression("fta", 1)
    cases = [(name, 1, settings.side_seeds if name == "large" else settings.seeds) for name in settings.networks]
    if settings.batch > 1:
        cases += [(name, settings.batch, settings.side_seeds) for name in settings.networks if name != "large"]
    return [
        {"network": name, "batch": batch, "seeds": block}
        for name, batch, seeds in cases
        for block in seed_blocks(seeds, settings.seeds_per_job)
    ]


def measure(
    settings: Shift,
    shared: Regression,
    seeds: Sequence[int],
    difficulties: Sequence[float],
    rates: Sequence[float],
    scale: float = 1.0,
) -> Columns:
    """A run for each seed, difficulty and rate."""
    axes = {"seed": seeds, "difficulty": difficulties, "rate": rates}
    curves = losses(shared, seeds, difficulties, rates, scale).reshape(-1, shared.steps // shared.test_every)
    curves = np.where(np.isnan(curves), np.inf, curves)
    final = curves[:, -settings.final_steps // settings.test_every :].mean(axis=1, dtype=np.float64)
    grid = {name: each.ravel() for name, each in zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True)}
    return grid | {"final_loss": final, "diverged": final > _DIVERGED, "curve": curves}


def run(settings: Shift, job: Job) -> Columns:
    rates = settings.fta_rates if job["network"] == "fta" else settings.relu_rates
    shared = settings.regression(job["network"], job["batch"])
    columns = measure(settings, shared, job["seeds"], settings.difficulties, rates)
    return {"network": job["network"], "batch": job["batch"], **columns}


def report(settings: Shift, runs: object) -> Report:
    return Report(figures(runs, settings.steps, settings.segments), claims(runs, settings.batch))


_QUICK = {
    "seeds": 5,
    "side_seeds": 5,
    "difficulties": (0.0, 0.98),
    "fta_rates": (1e-5, 1e-4),
    "relu_rates": (1e-4, 1e-3),
    "steps": 4000,
    "final_steps": 500,
}
EXPERIMENT = Experiment(Shift, jobs, run, report, _QUICK)
