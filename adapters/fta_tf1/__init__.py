"""The FTA authors' TensorFlow 1 programs, class and checkpoints, on today's frameworks."""

from fta._plumbing import names as _names
from fta_tf1._activation import FTA
from fta_tf1._adam import AdamState
from fta_tf1._checkpoint import read_variables
from fta_tf1._load import load, load_adam, restore
from fta_tf1._numpy import NumpyNetwork

__all__ = ["FTA", "AdamState", "NumpyNetwork", "load", "load_adam", "read_variables", "restore"]

_names.publish(__name__)
