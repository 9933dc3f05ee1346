"""Sliding steps for Optax."""

from fta._plumbing import names as _names
from fta_optax._transformations import SlidingState, sliding, sliding_td

__all__ = ["SlidingState", "sliding", "sliding_td"]

_names.publish(__name__)
