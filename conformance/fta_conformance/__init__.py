"""The conformance suite: checks this library, or your own FTA or sliding-step code, against an exact reference.

`compare` and `copy_weights` are for a whole model of your own that moves between frameworks.
"""

from fta_conformance import _stored
from fta_conformance._cases import cases
from fta_conformance._models.compare.comparison import compare
from fta_conformance._models.weights.copying import copy_weights
from fta_conformance._reporting.report import Report, check

__all__ = ["Report", "cases", "check", "compare", "copy_weights"]

# The suite imports `fta` only to check it, because a user's own module may have that name.
for _name in __all__:
    globals()[_name].__module__ = __name__  # Pickles store this.
_stored.keep_former_modules()
