"""The streaming regressor with many rules and step sizes in one pass, since its features depend on neither."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import fta
from fta_experiments._streaming.streams import Stream
from fta_streaming._features import Features
from fta_streaming._learner import TILING
from fta_streaming._running import Mean
from fta_streaming._spelling import StepRule


def predictions(stream: Stream, projections: int, rules: Sequence[StepRule], alphas: Sequence[float]) -> Any:
    """What each `Regressor` predicts before it learns each example, with shape (rules, alphas, examples)."""
    features, offset, sizes = Features((TILING,), projections, standardize=True, seed=0), Mean(), np.array(alphas)
    weights = np.zeros((len(rules), len(alphas), 1 + TILING.out_features(projections or len(stream[0][0]))))
    made = np.empty((len(rules), len(alphas), len(stream)))
    with np.errstate(all="ignore"):
        for step, (x, y) in enumerate(stream):
            indices, values = features.of(x)
            made[..., step] = offset.value + weights[..., indices] @ values
            offset = offset.including(y, 1.0)
            with features.learning(x) as tiles:
                for w, rule in zip(weights, rules, strict=True):
                    w[:, tiles.indices] += fta.sgd_step(w, tiles, y - offset.value, alpha=sizes, rule=rule).values
    return made
