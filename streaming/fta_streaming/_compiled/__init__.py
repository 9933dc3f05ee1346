"""Numba loops that take the learners' steps, equal to their NumPy definitions but for rounding.

They are imported only when `kernels_enabled()`, and each compiles on its first use. The functions of the modules that
are listed here serve the definitions and the loops alike.
"""

import inspect

from numba.extending import register_jitable

from fta._linear.kernels.shared import INNER
from fta_streaming import _moments
from fta_streaming._auto import ensemble, excess, ranges, state, targets

register_jitable(**INNER)(state.is_indicator)
for _module in (_moments, ensemble, excess, ranges, targets):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(**INNER)(_function)
