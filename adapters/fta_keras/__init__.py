"""The Fuzzy Tiling Activation as Keras 3 layers. Importing this module lets Keras load models that hold them."""

from fta_keras._layers import FTA, AutoFTA, FTALinear

__all__ = ["FTA", "AutoFTA", "FTALinear"]

# Saved models name the public path, which stays.
FTA.__module__ = AutoFTA.__module__ = FTALinear.__module__ = __name__
