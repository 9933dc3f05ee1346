"""Sliding steps for Optax."""

from fta_optax._accumulate import accumulate
from fta_optax._state import SlidingState
from fta_optax._transformations import sliding, sliding_td

__all__ = ["SlidingState", "accumulate", "sliding", "sliding_td"]
