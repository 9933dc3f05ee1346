"""The Fuzzy Tiling Activation as Keras 3 layers. Importing this module lets Keras load models that hold them."""

from fta_keras._layers import FTA, FTALinear

__all__ = ["FTA", "FTALinear"]

# Saved models name the public path, which stays.
FTA.__module__ = FTALinear.__module__ = __name__
