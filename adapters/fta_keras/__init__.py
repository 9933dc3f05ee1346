"""The Fuzzy Tiling Activation as Keras 3 layers, and sliding steps as an optimizer.

Importing this module lets Keras load models that hold them.
"""

from fta_keras._layers import FTA, AutoFTA, FTALinear
from fta_keras._model import SlidingModel
from fta_keras._optimizer import Sliding

__all__ = ["FTA", "AutoFTA", "FTALinear", "Sliding", "SlidingModel"]
