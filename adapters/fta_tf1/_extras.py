"""Importing a framework when it is first needed."""

import importlib
from types import ModuleType

from fta_plumbing.extras import missing_extra


def import_from_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        missing = str(error.name).partition(".")[0]
        advice = ""
        if extra == "keras" and missing in ("tensorflow", "jax", "torch"):
            extra, advice = missing, "Or set KERAS_BACKEND to a framework that is installed."
        raise missing_extra(purpose, missing, extra, advice) from error
