"""SwiftTD (Javed, Sharifnassab and Sutton 2024), through its authors' package."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import swifttd

from fta_experiments._studies.traces.streams import Stream

_NEGLIGIBLE = 1e-5


class Setting(NamedTuple):
    """The first rate, the step size of the rates' own learning, and the bound on a step, all without units."""

    size: float
    meta_step: float
    eta: float


class SwiftTD:
    """One learner. With `binary` it takes the indices of the active features, and otherwise all their values.

    `q` is the mean x · x and `square` the mean squared target. They put `setting` in the problem's units.
    """

    def __init__(
        self, setting: Setting, n: int, q: float, square: float, lam: float, discount: float, *, binary: bool
    ) -> None:
        kind = swifttd.SwiftTDBinaryFeatures if binary else swifttd.SwiftTDNonSparse
        alpha, decay, lowest_rate = setting.size / q, 0.999, 1e-10 / q
        meta_step = setting.meta_step / (q * square)
        learner = kind(n, lam, alpha, discount, _NEGLIGIBLE, setting.eta, decay, meta_step, lowest_rate)
        self.predict: Callable[[Any], float] = learner.predict
        self.step: Callable[[Any, float], float] = learner.step
        self._nothing = [] if binary else [0.0] * n
        self._steps_to_fade = math.ceil(math.log(_NEGLIGIBLE) / math.log(max(lam * discount, _NEGLIGIBLE)))

    def end_episode(self, reward: float) -> None:
        """The package has no episodes. Steps without features or rewards have no error, and let the traces fade."""
        self.step(self._nothing, reward)
        for _ in range(self._steps_to_fade):
            self.step(self._nothing, 0.0)


def predictions(stream: Stream, settings: list[Setting], q: float, lam: float) -> Any:
    """What is predicted at each step before learning from it, with shape (steps, settings, predictions)."""
    square = (stream.truth**2).mean()
    binary = bool(np.isin(stream.x, (0, 1)).all())
    features = [np.flatnonzero(x).tolist() for x in stream.x] if binary else stream.x.tolist()

    def run(setting: Setting, rewards: Any, discounts: Any) -> list[float]:
        learner = SwiftTD(setting, stream.x.shape[1], q, square, lam, discounts.max(), binary=binary)
        made = [learner.step(features[0], 0.0)]
        for x, reward, discount in zip(features[1:-1], rewards.tolist(), discounts.tolist(), strict=False):
            if discount == 0:
                learner.end_episode(reward)
            learner.step(x, reward if discount else 0.0)
            made.append(learner.predict(x))  # What `step` returns is from before it learned from the reward.
        return made

    columns = list(zip(stream.reward.T, stream.discount.T, strict=True))
    return np.array([[run(setting, *column) for column in columns] for setting in settings]).transpose(2, 0, 1)
