"""The FTA authors' TensorFlow 1 class, settings and checkpoints, on today's frameworks."""

from fta_plumbing import names as _names
from fta_tf1._activation import FTA
from fta_tf1._checkpoint import read_variables
from fta_tf1._load import load, restore

__all__ = ["FTA", "load", "read_variables", "restore"]

_names.publish(__name__)
