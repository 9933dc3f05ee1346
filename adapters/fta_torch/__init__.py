"""The Fuzzy Tiling Activation as PyTorch layers."""

from fta_torch._layers import FTA, FTALinear

__all__ = ["FTA", "FTALinear"]

# Pickles name the public path, which stays.
FTA.__module__ = FTALinear.__module__ = __name__
