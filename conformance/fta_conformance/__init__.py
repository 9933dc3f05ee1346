"""The conformance suite: checks this library, or your own FTA or sliding-step code, against an exact reference.

`compare` and `copy_weights` are for a whole model of your own that moves between frameworks.
"""

from fta_conformance._cases import cases
from fta_conformance._compare.comparison import compare
from fta_conformance._report import Report, check
from fta_conformance._weights.copying import copy_weights
from fta_plumbing import names as _names

__all__ = ["Report", "cases", "check", "compare", "copy_weights"]

_names.publish(__name__)
