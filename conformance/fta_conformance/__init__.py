"""The conformance suite: checks this library, or your own FTA or sliding-step code, against an exact reference."""

from fta_conformance._cases import cases
from fta_conformance._report import Report, check
from fta_plumbing import names as _names

__all__ = ["Report", "cases", "check"]

_names.publish(__name__)
