"""The settings of `streaming-step-sizes`."""

from dataclasses import dataclass

import numpy as np

from fta_experiments._runner.settings import Settings, setting

STREAMS = "walk", "trump-approval", "chick-weights", "water-flow", "diabetes"


def grid(per_decade: int) -> tuple[float, ...]:
    return tuple(float(f"{alpha:.3g}") for alpha in np.logspace(-5, 4, 9 * per_decade + 1))


@dataclass(frozen=True)
class StepSizes(Settings):
    streams: tuple[str, ...] = setting(STREAMS, f"any of {', '.join(STREAMS)}", choices=STREAMS)
    warm_up: float = setting(0.1, "the first share of a stream, which is learned from but not scored", high=0.9)
    alphas: tuple[float, ...] = setting(grid(6), "step sizes; each learner also runs at its default", low=1e-30)
    projections: int = setting(32, "of one more learner on the data sets; 0 leaves it out", high=10**4)
    timed: int = setting(1000, "the first examples of a stream, on which speed is measured", low=1)
    seeds: int = setting(5, "runs of the walk", low=1, high=10**4)
    difficulties: tuple[float, ...] = setting((0.0, 0.98), "of the walk; 0 is independent sampling", high=0.9999)
    steps: int = setting(20_000, "examples of the walk", low=2, high=10**6)
    segments: int = setting(50, "stretches of equal length in which the walk's mean stays put", low=1)
