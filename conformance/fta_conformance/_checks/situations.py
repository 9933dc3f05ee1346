"""The layers work wherever the framework's own do, and give what a plain call gives."""

import importlib

import numpy as np

from fta_conformance._findings import Finding, Mismatch, Skip
from fta_conformance._reference.floats import FLOAT32
from fta_conformance._trials.networks import layer_libraries
from fta_conformance._trials.situations import Situation
from fta_conformance._trials.trial import Trial

_MODES = {"torch": "eager", "jax": "jit", "tensorflow": "eager"}
"""A situation decides for itself what is compiled, so one mode of each backend runs them."""

# Of the largest number in each array. A situation may sum in another order, or round weights and outputs to bfloat16.
_ULPS, _HALF_ULPS = 64, 4


def compare(trial: Trial, situation: Situation) -> None:
    try:
        situation.run(False)
    except Exception as error:
        reason = f"{error}" if isinstance(error, Skip) else f"The built-in layers raise {type(error).__name__} there."
        trial.notes.append(Finding(f"Not run with {situation.name}. {reason}"))
        return
    expected = situation.plain(True)
    try:
        observed = situation.run(True)
    except Exception as error:
        problem = f"{type(error).__name__}: {str(error).strip()[:1000]}"
        raise Mismatch(Finding(f"With {situation.name}, only the built-in layers run. {problem}", "raises")) from error
    ulps = _ULPS if situation.precision == FLOAT32 else _HALF_ULPS
    for name, value in expected.items():
        bound = ulps, np.abs(value).max(), situation.precision
        trial.within(f"With {situation.name}, {name}", {}, np.ravel(value)[None], np.ravel(observed[name])[None], bound)


def situations(trial: Trial) -> None:
    backend = trial.mode.backend
    if _MODES.get(backend, trial.mode.name) != trial.mode.name:
        raise Skip("Situations run in one mode of each backend.")
    with trial.mode.scope(FLOAT32), trial.mode.exact_matmul():
        for library in layer_libraries(backend):
            for situation in importlib.import_module(f"fta_conformance._trials.situations.{library}").SITUATIONS:
                if trial.thorough or not situation.slow:
                    compare(trial, situation)
