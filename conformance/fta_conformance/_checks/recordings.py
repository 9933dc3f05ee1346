"""What the authors' own program gave on TensorFlow 1.

tf1_layer.json holds 17 float32 cases of the `FTA` class of yannickycpan/reproduceRL (commit bd7025e, MIT licence),
recorded on TensorFlow 1.13.1 and Python 3.7. `gradient` is the vector-Jacobian product with `cotangent`.
"""

import json
from importlib import resources
from typing import Any

import numpy as np

import fta_tf1
from fta_conformance._reference.floats import FLOAT32
from fta_conformance._trials.trial import Trial

_ULPS = 8  # Of 1, or of a larger recorded value: about 1e-6. Their program rounds its edges and sums in its own way.


def tf1_recordings(trial: Trial) -> None:
    recorded = json.loads((resources.files("fta_conformance") / "tf1_layer.json").read_bytes())
    cases = trial.some(recorded, 8, 1)
    drawn = [{"drawn_bounds": case["drawn_bounds"]} if "drawn_bounds" in case else {} for case in cases]
    layers = [fta_tf1.FTA(case["config"] | bounds) for case, bounds in zip(cases, drawn, strict=True)]
    penalized = [i for i, case in enumerate(cases) if "penalty" in case]

    def run(*arrays: Any) -> Any:
        outputs = [layer.func(z) for layer, z in zip(layers, arrays, strict=True)]
        return (*outputs, *[layers[i].fta_loss for i in penalized])

    def compare(case: dict[str, Any], key: str, actual: Any) -> None:
        expected = np.array(case[key], np.float32)
        bound = _ULPS, max(1, np.abs(expected).max()), FLOAT32
        trial.within(f"The recorded {key} of {case['name']}", {"z": np.float32(case["input"])}, expected, actual, bound)

    z = [np.float32(case["input"]) for case in cases]
    if trial.differentiates:
        cotangents = [np.float32(case["cotangent"]) for case in cases]
        of_outputs = [*cotangents, *np.zeros(len(penalized))]
        of_penalties = [*map(np.zeros_like, cotangents), *np.ones(len(penalized))]
        outputs, (gradients, penalty_gradients) = trial.pull(run, z, [of_outputs, of_penalties], FLOAT32)
        for i, case in enumerate(cases):
            compare(case, "gradient", gradients[i])
            if i in penalized:
                compare(case, "penalty_gradient", penalty_gradients[i])
    else:
        outputs = trial.call(run, z, FLOAT32)
    for case, output in zip(cases, outputs, strict=False):
        compare(case, "output", output)
    for i, penalty in zip(penalized, outputs[len(cases) :], strict=True):
        compare(cases[i], "penalty", penalty)
