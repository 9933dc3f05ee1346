"""The Fuzzy Tiling Activation as PyTorch layers."""

from fta_torch._layers import FTA, AutoFTA, FTALinear

__all__ = ["FTA", "AutoFTA", "FTALinear"]

# Pickles name the public path, which stays.
FTA.__module__ = AutoFTA.__module__ = FTALinear.__module__ = __name__
