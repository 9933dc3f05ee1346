"""The piecewise random walk: inputs that drift more or less, around one equilibrium distribution."""

from statistics import NormalDist
from typing import Any

import numpy as np

# The equilibrium's standard deviation: half of the paper's bound B = 1.
SPREAD = 0.5


def target(x: Any) -> Any:
    """The function to learn, for NumPy or JAX arrays."""
    return x.__array_namespace__().sin(2 * np.pi * x**2)


def trajectory(seed: int, difficulty: float, steps: int, segments: int, batch: int) -> tuple[Any, Any]:
    """The mean S of each step, and its inputs X with shape (steps, batch). The parameters are Theorem 2's."""
    rng, kept = np.random.default_rng([seed, 0]), np.sqrt(1 - difficulty)
    levels = [np.sqrt(difficulty) * rng.normal()]
    for jump in rng.normal(size=segments - 1):
        levels.append(kept * levels[-1] + difficulty * jump)
    means = SPREAD * np.repeat(levels, steps // segments)
    return means, (means[:, None] + SPREAD * kept * rng.normal(size=(steps, batch))).astype(np.float32)


def equilibrium_samples(seed: int, count: int, size: int) -> Any:
    """Each sample has one input from each of `size` equally likely slices, as the rare tails hold much of the loss."""
    shares = (np.arange(size) + np.random.default_rng([seed, 1]).random((count, size))) / size
    return np.vectorize(NormalDist(sigma=SPREAD).inv_cdf)(shares).astype(np.float32)
