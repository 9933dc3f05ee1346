"""The conformance suite: checks this library, or your own FTA or sliding-step code, against an exact reference.

`compare` and `copy_weights` are for a whole model of your own that moves between frameworks.
"""

# The suite imports `fta` only to check it, because a user's own module may have that name.

from fta_conformance import _stored
from fta_conformance._cases import cases
from fta_conformance._reporting.report import Report, check
from fta_porting.compare.comparison import compare
from fta_porting.weights.copying import copy_weights

__all__ = ["Report", "cases", "check", "compare", "copy_weights"]

_stored.keep_former_modules()
