"""The checks. Each is a function of a `Trial` that raises `Mismatch` to fail."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

from fta_conformance._trials.trial import Trial

RULES = ("sliding", "implicit", "capped")
UPDATES = ("sgd", "td", "residual-gradient")
KINDS = ("fta", *RULES, *UPDATES, "td-lambda")
"""What a candidate can be."""


class Check(NamedTuple):
    module: str
    kinds: tuple[str, ...] = ()
    """The candidates that it applies to. Every check applies to the library."""
    paper_level: bool = True
    most_cost: int = 2
    """A mode whose `cost` is higher runs this check only in a thorough run."""
    kernels: tuple[str, ...] = ()
    """The backends from which its calls can reach the library's Numba loops."""


_NUMPY, _BOTH = ("numpy",), ("numpy", "torch")

CHECKS = {
    "outputs": Check("activation", ("fta",), most_cost=3, kernels=_BOTH),
    "jacobians": Check("activation", ("fta",), most_cost=3, kernels=_BOTH),
    "forward-mode": Check("activation", ("fta",), paper_level=False, most_cost=1),
    "guarantees": Check("guarantees", ("fta",), kernels=_BOTH),
    "independent-rows": Check("guarantees", ("fta",), kernels=_BOTH),
    "shapes": Check("guarantees", ("fta",), paper_level=False, most_cost=1, kernels=_BOTH),
    "tf1-recordings": Check("recordings", kernels=_BOTH),
    "layouts": Check("layouts", most_cost=1, kernels=_BOTH),
    "toolkit": Check("toolkit", most_cost=1),
    "auto-bounds": Check("scale", most_cost=1),
    "linear": Check("dense", most_cost=1, kernels=_BOTH),
    "network": Check("dense", most_cost=1, kernels=_BOTH),
    "step-rules": Check("rules", RULES),
    "updates": Check("updates", UPDATES, most_cost=3, kernels=_NUMPY),
    "update-gradients": Check("updates", UPDATES, paper_level=False),
    "update-properties": Check("properties", UPDATES, kernels=_NUMPY),
    "trajectory": Check("trajectory", UPDATES, paper_level=False, kernels=_NUMPY),
    "traces": Check("traces", ("td-lambda",), most_cost=1, kernels=_NUMPY),
    "horizon": Check("horizon", most_cost=1, kernels=_NUMPY),
    "optimizers": Check("optimizers", most_cost=1, kernels=_BOTH),
    "situations": Check("situations"),
}


def load(name: str) -> Callable[[Trial], None]:
    """Modules load late, so that checking a candidate never imports `fta`: the candidate may have that name."""
    module = importlib.import_module(f"{__name__}.{CHECKS[name].module}")
    function: Callable[[Trial], None] = getattr(module, name.replace("-", "_"))
    return function
