"""Importing a framework when it is first needed."""

import importlib
from types import ModuleType


def import_from_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        missing = str(error.name).partition(".")[0]
        advice = ""
        if extra == "keras" and missing in ("tensorflow", "jax", "torch"):
            extra, advice = missing, " Or set KERAS_BACKEND to a framework that is installed."
        raise ModuleNotFoundError(
            f"{purpose} needs {missing}, from the extra '{extra}'. "
            f"In the project's folder, run `pip install '.[{extra}]'`.{advice}",
            name=missing,
        ) from error
