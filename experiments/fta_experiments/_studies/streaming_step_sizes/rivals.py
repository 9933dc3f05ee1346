"""River's linear regression and Vowpal Wabbit, each set up as its own manual does, with only the step size varied."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import vowpalwabbit
from river import compose, linear_model, optim, preprocessing

from fta_experiments._studies.streaming.streams import Stream
from fta_experiments._studies.streaming.validation import progressive

RIVER_ALPHA, WABBIT_ALPHA = 0.01, 0.5  # Their defaults.


def river_model(alpha: float) -> Any:
    head = linear_model.LinearRegression(optim.SGD(alpha), intercept_lr=alpha)
    return compose.Pipeline(preprocessing.StandardScaler(), head)


def river_predictions(stream: Stream, alphas: Sequence[float]) -> Any:
    """With shape (alphas, examples). The pipeline's scaler runs once for all the step sizes."""
    scaler, scaled = river_model(RIVER_ALPHA)["StandardScaler"], []
    for x, y in stream:
        before = scaler.transform_one(x)
        scaler.learn_one(x)
        scaled.append((before, (scaler.transform_one(x), y)))

    def one(head: Any) -> Any:
        return progressive(head.predict_one, lambda _, example: head.learn_one(*example), scaled)

    return np.array([one(river_model(alpha)["LinearRegression"]) for alpha in alphas])


def wabbit(alpha: float, *options: str) -> Any:
    # The features are numbered, so 8 bits hold them without a collision, and start faster than the default 18.
    return vowpalwabbit.Workspace(arg_list=["--quiet", "-b", "8", "-l", repr(alpha), *options])


def wabbit_lines(stream: Stream) -> list[tuple[str, str]]:
    """Each example as text, without its target and with it."""
    rows = [("| " + " ".join(f"{i}:{value!r}" for i, value in enumerate(x.values())), y) for x, y in stream]
    return [(features, f"{y!r} {features}") for features, y in rows]


def wabbit_predictions(stream: Stream, alphas: Sequence[float]) -> Any:
    """With shape (alphas, examples). It reads a file, which is much faster than a call for each example."""
    made = []
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "examples.txt"), Path(folder, "predictions.txt")
        data.write_text("".join(f"{line}\n" for _, line in wabbit_lines(stream)))
        for alpha in alphas:
            wabbit(alpha, "-d", str(data), "-p", str(output)).finish()
            made.append(np.loadtxt(output))
    return np.array(made)
