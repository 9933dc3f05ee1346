"""The Fuzzy Tiling Activation as Flax NNX layers. The Linen ones are in `fta_flax.linen`."""

from fta_flax import linen
from fta_flax._nnx import FTA, AutoFTA, FTALinear

__all__ = ["FTA", "AutoFTA", "FTALinear", "linen"]

# Pickles name the public path, which stays.
FTA.__module__ = AutoFTA.__module__ = FTALinear.__module__ = __name__
