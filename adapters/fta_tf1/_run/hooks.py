"""Stepping in when one of the program's own files imports a library or defines the class FTA."""

import atexit
import builtins
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import FunctionType
from typing import Any

from fta._plumbing.extras import needing
from fta_tf1._activation import FTA
from fta_tf1._run import old_numpy, old_tensorflow
from fta_tf1._run.stand_in import StandIn, submodule


class ProgramFiles:
    """The files in the program's folder, and those that it reaches by adding to `sys.path`, but no installed one."""

    def __init__(self, folder: Path, libraries: Iterable[str]) -> None:
        self._folder = folder
        searched = {Path(entry).resolve() for entry in libraries}
        installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
        ours = [sys.modules[package].__path__[0] for package in ("fta", "fta_tf1")]
        self._is_programs = (
            {root: folder.is_relative_to(root) for root in searched}  # PYTHONPATH often names the program's project.
            | {Path(root).resolve(): False for root in (*installed, *ours)}
            | {folder: True}
        )

    def have_module(self, name: str) -> bool:
        """Whether the program brings its own. A plain folder of that name, such as one of results, is none."""
        spec = PathFinder.find_spec(name, [str(self._folder)])
        return spec is not None and spec.loader is not None

    def include(self, module_globals: Mapping[str, Any] | None) -> bool:
        """The nearest known folder decides, so a virtual environment inside the program's folder is no part of it."""
        if not (file := (module_globals or {}).get("__file__")):
            return False
        return next((self._is_programs[each] for each in _folders_of(file) if each in self._is_programs), True)


@cache
def _folders_of(file: str) -> Sequence[Path]:
    return tuple(Path(file).resolve().parents)


def _gym() -> StandIn:
    from fta_tf1._run import old_gym

    return old_gym.gym()


_MAKERS: dict[str, Callable[[], StandIn]] = {
    "gym": _gym,
    "keras": old_tensorflow.keras,
    "numpy": old_numpy.numpy,
    "tensorflow": old_tensorflow.tensorflow,
}


def hand_out_stand_ins(files: ProgramFiles) -> None:
    """Replace the import statement's function. `sys.modules` keeps the real libraries."""
    real_import = builtins.__import__
    replaced = {package for package in _MAKERS if not files.have_module(package)}

    def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        package = name.partition(".")[0]
        if level or package not in replaced or not files.include(globals):
            return real_import(name, globals, locals, fromlist, level)
        old_tensorflow.refuse_contrib(name, fromlist or ())
        with needing("tf1", f"Running a program that imports {package}"):
            top = _MAKERS[package]()
        if package == "numpy" or name.startswith(old_tensorflow.UNCHANGED):
            found = real_import(name, globals, locals, fromlist, level)
            return top if name == package or not fromlist else found
        found = submodule(top, name, fromlist or ())
        return found if fromlist else top

    builtins.__import__ = import_


def swap_fta_class(files: ProgramFiles) -> None:
    """Replace the class statement's function, so that the program's `class FTA` binds ours, wherever it stands."""
    real_build, swapped = builtins.__build_class__, False

    def build_class(body: FunctionType, name: str, /, *bases: Any, **keywords: Any) -> Any:
        nonlocal swapped
        if name == "FTA" and files.include(body.__globals__):
            swapped = True
            return FTA
        return real_build(body, name, *bases, **keywords)

    @atexit.register
    def warn_if_unused() -> None:
        if not swapped:
            print("fta-run-tf1: warning: --swap-fta had no effect: the program defined no class FTA.", file=sys.stderr)

    builtins.__build_class__ = build_class  # type: ignore[assignment]
