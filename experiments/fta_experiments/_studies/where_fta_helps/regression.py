"""Online regression on a smooth function of several drifting inputs."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fta_experiments._compile import jit_network
from fta_experiments._control.layers import forward
from fta_experiments._control.learner import Learner
from fta_experiments._data.walk import SPREAD, trajectory
from fta_experiments._runner.experiment import Job
from fta_experiments._studies.where_fta_helps.networks import design_of
from fta_experiments._studies.where_fta_helps.settings import STAGES, Comparison, Runs, second_half

SEGMENTS = 50
_FREQUENCIES = np.array([2.0, 4.0, 6.0])
_TEST_SIZE = 1000


@lru_cache(maxsize=16)
def examples(seed: int, inputs: int, difficulty: float, steps: int) -> tuple[Any, Any]:
    """Training and test examples, each as (x, y). The test inputs come from the walk's equilibrium.

    Each input takes a walk of its own. y is a sum of three sines along random directions, scaled to a variance of 1.
    """
    rng = np.random.default_rng([seed, inputs, 2])
    directions = rng.normal(size=(inputs, len(_FREQUENCIES)))
    waves = _FREQUENCIES * directions / np.linalg.norm(directions, axis=0)
    phases = rng.uniform(0, 2 * np.pi, len(_FREQUENCIES))
    walks = [trajectory(own, difficulty, steps, SEGMENTS, 1)[1] for own in rng.integers(2**31, size=inputs)]
    xs = np.hstack(walks), rng.normal(0, SPREAD, (_TEST_SIZE, inputs))
    ys = [np.sin(x @ waves + phases).sum(axis=1) for x in xs]
    training, test = (
        (np.float32(x), np.float32((y - ys[1].mean()) / ys[1].std())) for x, y in zip(xs, ys, strict=True)
    )
    return training, test


@jit_network
def _errors(learner: Learner, training: Any, test: Any, rate: Any) -> Any:
    def loss(layers: Any, x: Any, y: Any) -> Any:
        return jnp.mean((forward(learner.design, layers, x).outputs[..., 0] - y) ** 2)

    def stage(learner: Learner, part: Any) -> tuple[Learner, Any]:
        learner, _ = jax.lax.scan(lambda each, example: (each.step(loss, rate, *example), None), learner, part)
        return learner, loss(learner.layers, *test)

    return jax.lax.scan(stage, learner, [each.reshape(STAGES, -1, *each.shape[1:]) for each in training])[1]


def run(settings: Comparison, job: Job, cases: Sequence[tuple[float, int]]) -> Runs:
    """A curve has the test error after each stage, where the best constant's is 1."""
    design, errors = design_of(job["network"], settings.units, 1), []
    for rate, seed in cases:
        learner = Learner.start(design, jax.random.key(seed), job["inputs"], 1)
        data = examples(seed, job["inputs"], job["difficulty"], settings.regression_steps)
        training, test = ((x * np.float32(job.get("scale", 1)), y) for x, y in data)
        errors.append(_errors(learner, training, test, np.float32(rate)))
    curves = np.where(np.isnan(errors), np.inf, errors)
    return Runs(curves, second_half(curves), np.isinf(curves).any(axis=1), learner.weights.size)
