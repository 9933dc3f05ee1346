"""Numba loops for NumPy arrays, equal to the definitions in `fta._linear` but for rounding.

They take the ordinary case. Anything else, such as a bad argument or a q that overflows, they decline before changing
anything. The definition then takes the step or raises the error, so each message and each guard is written once.

- calls.py has a function for each public one, which returns None to decline. arrays.py flattens its arguments.
- loops.py has the loops over the learners, and vectors.py their parts. single.py is a fast path for one dense learner.
- shared.py has the arithmetic of one learner, which the streaming package uses too. sizes.py has the rules and losses.
- tiles.py has the tile coder's loop.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any

from numpy import ndarray

from fta._arrays import kernels_enabled


@cache
def _functions() -> Any:
    from fta._linear.kernels import calls, single, tiles

    return SimpleNamespace(
        predict=calls.predict,
        add_step=calls.add_step,
        one_step=single.one_step,
        td_lambda_update=single.td_lambda_update,
        td_lambda_step=calls.td_lambda_step,
        code_tiles=tiles.code_tiles,
    )


def kernels_for(array: Any) -> Any:
    """The functions that run the loops if this is a NumPy array and the loops are on, or else None."""
    return _functions() if type(array) is ndarray and kernels_enabled() else None
