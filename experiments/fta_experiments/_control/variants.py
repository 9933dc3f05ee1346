"""The paper's agents as designs, and one run of any of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from fta import Tiling
from fta_experiments._control import environments
from fta_experiments._control.design import Design
from fta_experiments._control.dqn import Dqn
from fta_experiments._control.interaction import file_name, train
from fta_experiments._control.training import DqnTraining, Training
from fta_experiments._runner.experiment import Columns, Job
from fta_experiments._runner.settings import Settings, setting

T = TypeVar("T", bound=Training)

NAMES = {
    "fta": "FTA",
    "relu": "ReLU",
    "tanh": "tanh",
    "large": "Large",
    "rbf": "RBF",
    "l1": "L1",
    "l2": "L2",
    "tcnn": "TC-NN",
    "fta-both": "FTA in both layers",
    "fta-double": "FTA, twice the tiles",
}
# The paper prints no run lengths. These are the authors' sweep files'.
_STEPS = {"MountainCar": 400_000, "CartPole": 400_000, "Acrobot": 200_000, "InvertedDoublePendulum": 500_000}
_STEPS |= {"InvertedPendulum": 1_000_000, "Reacher": 1_000_000}


@dataclass(frozen=True)
class Representation(Settings):
    first_units: int = setting(64, "units of the first hidden layer", low=1, high=10**4)
    second_units: int = setting(64, "units of the second hidden layer, before tiling", low=1, high=10**4)
    bound: float = setting(20.0, "the tiling runs from -bound to bound", low=1e-9)
    tiles: int = setting(20, "tiles for each unit", low=1, high=1000)
    eta_ratio: float = setting(1.0, "η over the tile width", high=1000)
    penalty: float = setting(0.0, "the weight of the out-of-bounds penalty")

    def tiling(self, times: int = 1) -> Tiling:
        tiles = times * self.tiles
        return Tiling(-self.bound, self.bound, tiles, self.eta_ratio * 2 * self.bound / tiles)

    def designs(self) -> dict[str, Design]:
        plain = Design((self.first_units, self.second_units))
        tiled = replace(plain.tiled(self.tiling()), penalty=self.penalty)
        return {
            "fta": tiled,
            "relu": plain,
            "tanh": replace(plain, activations=("relu", "tanh")),
            "large": Design((self.first_units, self.second_units * self.tiles)),
            "fta-both": replace(tiled, activations=("fta", "fta"), tilings=(tiled.tilings[1],) * 2),
            "fta-double": tiled.tiled(self.tiling(2)),
        }


@dataclass(frozen=True)
class Baselines(Representation):
    sigma: float = setting(2.0, "the bandwidth of RBF", low=1e-30)
    regularization: float = setting(0.01, "the weight of the L1 or L2 loss on the features")

    def design(self, variant: str, environment: str) -> Design:
        known = self.designs()
        if variant == "tcnn":
            return replace(known["relu"], input_bins=input_bins(environment, self.tiles))
        return {
            **known,
            "rbf": replace(known["relu"].tiled(self.tiling(), activation="rbf"), sigma=self.sigma),
            "l1": replace(known["large"], l1=self.regularization),
            "l2": replace(known["large"], l2=self.regularization),
        }[variant]


def input_bins(environment: str, tiles: int, eta_ratio: float = 0.0) -> Tiling:
    """TC-NN's tiling. Binning each input over its own range is the paper's scaling to [0, 1], then binning."""
    low, high = environments.observation_range(environment)
    return Tiling(low, high, tiles, eta_ratio * (high - low) / tiles)


def fitted(training: T, environment: str) -> T:
    """The settings, with the paper's run length and episode limit for this environment in place of 0."""
    family = environments.family(environment)
    steps = _STEPS.get(family, 500_000 if isinstance(training, DqnTraining) else 2_000_000)
    limit = 2000 if family == "MountainCar" else 0
    return replace(training, steps=training.steps or steps, episode_limit=training.episode_limit or limit)


def run_job(training: Training, job: Job, new_agent: Any) -> Columns:
    label = file_name(*(value if isinstance(value, str) else f"{name}={value}" for name, value in job.items()))
    name = job["environment"]
    return job | train(
        fitted(training, name), name, partial(new_agent, seed=job["seed"], target=job["target"]), job["seed"], label
    )


def run_dqn(training: DqnTraining, job: Job, design: Design) -> Columns:
    return run_job(training, job, partial(Dqn, training, design=design))


def grid(settings: Any, *, discrete: bool) -> list[Job]:
    """A job for each of the settings' environments, variants, targets and seeds."""
    settings.give_notice()
    for name in settings.environments:
        environments.check(name, discrete=discrete)
    return [
        {"environment": name, "variant": variant, "target": target, "seed": seed}
        for name in settings.environments
        for variant in settings.variants
        for target in settings.targets
        for seed in range(settings.seeds)
    ]
