"""Finding the function or layer that MODULE:NAME names."""

import importlib
import importlib.machinery
import importlib.util
import operator
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any


class BrokenModule(Exception):
    """The candidate's module exists, but importing it raises. The cause is chained."""


def _run_file(path: Path) -> ModuleType:
    # The file may be called fta.py or torch.py. It takes its own name only if that is free.
    name = "fta_conformance_candidate" if path.stem in sys.modules else path.stem
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = sys.modules[name] = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader))
    module.__file__ = str(path)
    loader.exec_module(module)
    return module


def load(reference: str) -> Callable[..., Any]:
    """Raises ValueError if there is no such function."""
    where, _, name = reference.rpartition(":")
    if not where or not name:
        raise ValueError(
            f"--candidate takes MODULE:FUNCTION or MODULE:LAYER, such as my_fta.py:fta, but got {reference!r}."
        )
    path = next((each.resolve() for each in (Path(where), Path(f"{where}.py")) if each.is_file()), None)
    if path is None and (where.endswith(".py") or not all(part.isidentifier() for part in where.split("."))):
        raise ValueError(f"There is no file {where!r}.")
    sys.path.insert(0, str(path.parent if path else Path.cwd()))
    try:
        module = _run_file(path) if path else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        if not path and isinstance(error, ModuleNotFoundError) and f"{where}.".startswith(f"{error.name}."):
            raise ValueError(f"There is no module {where!r}, in this folder or installed.") from None
        raise BrokenModule from error
    try:
        function: Callable[..., Any] = operator.attrgetter(name)(module)
    except AttributeError:
        raise ValueError(f"{where} has nothing called {name!r}.") from None
    return function
