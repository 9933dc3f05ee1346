"""Learn from one example at a time, with FTA features, a linear head and sliding steps. It needs only NumPy."""

from fta_streaming._regressor import Regressor
from fta_streaming._td import TDPredictor

__all__ = ["Regressor", "TDPredictor"]

# Pickles name the public path, which stays.
Regressor.__module__ = TDPredictor.__module__ = __name__
