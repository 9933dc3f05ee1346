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


KERNEL_CHECKS = (
    "outputs", "jacobians", "guarantees", "independent-rows", "shapes", "tf1-recordings", "layouts", "linear",
    "network", "optimizers",
)  # fmt: skip
"""The checks whose calls can reach the library's Numba loops."""
NUMPY_KERNEL_CHECKS = ("updates", "update-properties", "trajectory", "traces", "horizon")
"""Those that reach them from NumPy alone."""

CHECKS = {
    "outputs": Check("activation", ("fta",), most_cost=3),
    "jacobians": Check("activation", ("fta",), most_cost=3),
    "forward-mode": Check("activation", ("fta",), paper_level=False, most_cost=1),
    "guarantees": Check("guarantees", ("fta",)),
    "independent-rows": Check("guarantees", ("fta",)),
    "shapes": Check("guarantees", ("fta",), paper_level=False, most_cost=1),
    "tf1-recordings": Check("recordings"),
    "layouts": Check("layouts", most_cost=1),
    "toolkit": Check("toolkit", most_cost=1),
    "auto-bounds": Check("scale", most_cost=1),
    "linear": Check("dense", most_cost=1),
    "network": Check("dense", most_cost=1),
    "step-rules": Check("rules", RULES),
    "updates": Check("updates", UPDATES, most_cost=3),
    "update-gradients": Check("updates", UPDATES, paper_level=False),
    "update-properties": Check("properties", UPDATES),
    "trajectory": Check("trajectory", UPDATES, paper_level=False),
    "traces": Check("traces", ("td-lambda",), most_cost=1),
    "horizon": Check("horizon", most_cost=1),
    "optimizers": Check("optimizers", most_cost=1),
    "situations": Check("situations"),
}


def load(name: str) -> Callable[[Trial], None]:
    """Modules load late, so that checking a candidate never imports `fta`: the candidate may have that name."""
    module = importlib.import_module(f"{__name__}.{CHECKS[name].module}")
    function: Callable[[Trial], None] = getattr(module, name.replace("-", "_"))
    return function
