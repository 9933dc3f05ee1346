"""Learn from one example at a time, with FTA features, a linear head and sliding steps. It needs only NumPy."""

from fta_plumbing import names as _names
from fta_streaming._regressor import Regressor
from fta_streaming._td import TDPredictor

__all__ = ["Regressor", "TDPredictor"]

_names.publish(__name__)
