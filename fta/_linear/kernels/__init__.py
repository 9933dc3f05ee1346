"""Numba loops for NumPy arrays, equal to the definitions in `fta._linear` but for rounding.

They take the ordinary case. Anything else, such as a bad argument or a q that overflows, they decline before changing
anything. The definition then takes the step or raises the error, so each message and each guard is written once.

- calls.py has a function for each public one, which returns None to decline. arrays.py flattens its arguments.
- loops.py has the loops over the learners.
- shared.py has the arithmetic of one learner, which the streaming package uses too. sizes.py has the rules and losses.
"""

from functools import cache
from typing import Any

import numpy as np

from fta._arrays import kernels_enabled


@cache
def _calls() -> Any:
    from fta._linear.kernels import calls

    return calls


def kernels_for(array: Any) -> Any:
    """The module `calls` if this is a NumPy array and the loops are on, or else None."""
    return _calls() if type(array) is np.ndarray and kernels_enabled() else None
