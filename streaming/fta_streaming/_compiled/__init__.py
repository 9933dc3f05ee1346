"""Numba loops that take the learners' steps, equal to their NumPy definitions but for rounding.

They are imported only when `kernels_enabled()`, and each compiles on its first use. The plain functions of numbers that
are listed here serve the definitions and the loops alike.
"""

from typing import Any

from numba.extending import register_jitable

from fta._linear.kernels.shared import INNER
from fta_streaming import _moments
from fta_streaming._auto import blend, ranges, state, targets

_SHARED: list[Any] = [_moments.update, _moments.ranked, _moments.review, _moments.include, _moments.weighted_mean]
_SHARED += [ranges.is_far, ranges.is_too_wide, ranges.has_moved, ranges.means_absent, ranges.is_settling]
_SHARED += [ranges.place, ranges.observe]
_SHARED += [targets.relative_importance, targets.first_goal, targets.has_frame, targets.later_goal]
_SHARED += [targets.surprise, targets.is_shifting, targets.is_new_level, state.is_presence]
_SHARED += [blend.recent, blend.clue_limit, blend.level]

for _function in _SHARED:
    register_jitable(**INNER)(_function)
