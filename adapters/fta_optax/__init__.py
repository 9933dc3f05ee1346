"""Sliding steps for Optax."""

from fta_optax._transformations import SlidingState, sliding, sliding_td
from fta_plumbing import names as _names

__all__ = ["SlidingState", "sliding", "sliding_td"]

_names.publish(__name__)
