"""The study's settings, and what a task gives back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.where_fta_helps.networks import NAMES

_USUAL_PARTS = ("regression", "images", "control", "games")
PARTS = (*_USUAL_PARTS, "large-inputs")
REGRESSIONS = ("regression", "large-inputs")
"""The parts whose score is an error, so that less is better."""
STAGES = 20
"""A regression or a run of DQN is measured after each of this many equal parts."""
_NETWORKS = ("norm-relu", "norm-fta", "fta-20", "overflow")
_RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)


@dataclass(frozen=True)
class Comparison(Settings):
    parts: tuple[str, ...] = setting(_USUAL_PARTS, f"any of {', '.join(PARTS)}", choices=PARTS)
    networks: tuple[str, ...] = setting(_NETWORKS, f"any of {', '.join(NAMES)}", choices=NAMES)
    rates: tuple[float, ...] = setting(_RATES, "Adam's rates; the search starts with the middle three", low=1e-30)
    tuning_seeds: int = setting(3, "runs of each rate that is tried, except in the games", low=1, high=100)
    seeds: int = setting(10, "other runs of the best rate, in regression and on images", low=1, high=10**4)
    units: int = setting(64, "units of a hidden layer, in regression and on images", low=2, high=10**4)
    dqn_units: int = setting(32, "the same for DQN", low=2, high=10**4)
    inputs: tuple[int, ...] = setting((1, 2, 4, 8, 16), "numbers of inputs in the regression", low=1, high=1000)
    difficulties: tuple[float, ...] = setting((0.88, 0.0), "how much the inputs drift; 0 is not at all", high=0.9999)
    regression_steps: int = setting(20_000, "examples of a regression, one for each update", low=1, high=10**7)
    fashion_mnist: str = setting("/usr/share/datasets/fashion-mnist", "the folder of Fashion-MNIST's four IDX files")
    permutations: int = setting(5, "orders of the pixels, learned one after another", low=1, high=100)
    image_steps: int = setting(600, "updates on 32 images, for each order of the pixels", low=1, high=10**5)
    control: tuple[str, ...] = setting(("MountainCar-v0", "Acrobot-v1"), "Gymnasium ids; DQN learns at every step")
    control_steps: int = setting(60_000, "environment steps of a run in these", low=1)
    control_seeds: int = setting(8, "runs of the best rate in these; they run side by side", low=1, high=100)
    games: tuple[str, ...] = setting(
        ("MinAtar/Breakout-v1", "MinAtar/SpaceInvaders-v1"), "Gymnasium ids; DQN learns at every fourth step"
    )
    game_steps: int = setting(160_000, "environment steps of a run in these", low=1)
    game_tuning_seeds: int = setting(2, "runs of each rate that is tried in these", low=1, high=100)
    game_seeds: int = setting(6, "runs of the best rate in these; they run side by side", low=1, high=100)
    warm_up: int = setting(2500, "random steps before DQN learns", low=1)

    def dqn_steps(self, part: str) -> int:
        return self.game_steps if part == "games" else self.control_steps

    def seed_ranges(self, part: str) -> tuple[range, range]:
        """The seeds that choose a rate, and the others that are reported."""
        tuning = self.game_tuning_seeds if part == "games" else self.tuning_seeds
        reported = {"control": self.control_seeds, "games": self.game_seeds}.get(part, self.seeds)
        return range(tuning), range(tuning, tuning + reported)


class Runs(NamedTuple):
    """Each run's curve, the score that sums it up, and whether it diverged. `parameters` is the size of a network."""

    curves: Any
    scores: Any
    diverged: Any
    parameters: int


def second_half(curves: Any) -> Any:
    return curves[:, STAGES // 2 :].mean(axis=1, dtype=float)
