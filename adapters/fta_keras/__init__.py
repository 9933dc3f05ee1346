"""The Fuzzy Tiling Activation as Keras 3 layers. Importing this module lets Keras load models that hold them."""

from fta_keras._layers import FTA, AutoFTA, FTALinear
from fta_plumbing import names as _names

__all__ = ["FTA", "AutoFTA", "FTALinear"]

_names.publish(__name__)
