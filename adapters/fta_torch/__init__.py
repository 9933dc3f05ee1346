"""The Fuzzy Tiling Activation as PyTorch layers, and sliding steps as optimizers."""

from fta_torch import _stored
from fta_torch._layers import FTA, AutoFTA, FTALinear
from fta_torch._optimizers import Sliding, SlidingTD

__all__ = ["FTA", "AutoFTA", "FTALinear", "Sliding", "SlidingTD"]

_stored.allow_former_names()
