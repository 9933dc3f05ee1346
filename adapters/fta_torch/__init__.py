"""The Fuzzy Tiling Activation as PyTorch layers."""

from fta_plumbing import names as _names
from fta_torch._layers import FTA, AutoFTA, FTALinear

__all__ = ["FTA", "AutoFTA", "FTALinear"]

_names.publish(__name__)
