"""Running some of the suite's situations by themselves."""

import importlib

from fta_conformance import _modes
from fta_conformance._checks.situations import compare
from fta_conformance._trials.trial import Trial


def assert_situations_hold(library, *, slow, named=""):
    """None may be passed over because the built-in layers fail in it."""
    trial = Trial(_modes.load("numpy", "eager", "cpu"), None, "fta", True, slow)
    for situation in importlib.import_module(f"fta_conformance._trials.situations.{library}").SITUATIONS:
        if situation.slow == slow and named in situation.name:
            compare(trial, situation)
    assert trial.compared
    assert trial.notes == []
