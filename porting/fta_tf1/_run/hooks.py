"""Stepping in when one of the program's own files imports a library or defines the class FTA."""

import atexit
import builtins
import json
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from fta._plumbing.extras import needing
from fta_tf1._activation import FTA
from fta_tf1._run import old_keras, old_numpy, old_tensorflow, one_element
from fta_tf1._run.stand_in import MAKERS, StandIn, submodule

_HANDED_DOWN = "FTA_RUN_TF1"


class ProgramFiles:
    """The files in the program's folder, those that it reaches by adding to `sys.path`, and the packages named."""

    def __init__(self, folder: Path, libraries: Iterable[str], packages: Iterable[str]) -> None:
        self._folder = folder
        searched = {Path(entry).resolve() for entry in libraries}
        installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
        ours = [sys.modules[package].__path__[0] for package in ("fta", "fta_tf1")]
        self._is_programs = (
            {root: folder.is_relative_to(root) for root in searched}  # PYTHONPATH often names the program's project.
            | {Path(root).resolve(): False for root in (*installed, *ours)}
            | {Path(place).resolve(): True for place in packages}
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
        folder, name = os.path.split(file)
        folders = _folders_around(folder)
        places = (folders[0] / name, *folders)
        return next((self._is_programs[each] for each in places if each in self._is_programs), True)


@cache
def _folders_around(folder: str) -> Sequence[Path]:
    path = Path(folder).resolve()
    return (path, *path.parents)


def places_of(package: str) -> list[str]:
    """The folders of an installed package, or the file of a single module. It is not imported."""
    spec = find_spec(package.partition(".")[0])
    if spec is None:
        raise ModuleNotFoundError(f"there is no module named {package!r}")
    return list(spec.submodule_search_locations or [str(spec.origin)])


def _gym() -> StandIn:
    from fta_tf1._run import old_gym

    return old_gym.gym()


MAKERS.update(gym=_gym, keras=old_keras.keras, numpy=old_numpy.numpy, tensorflow=old_tensorflow.tensorflow)


def install(folder: str, libraries: list[str], packages: list[str], swap_fta: bool, *, first: bool = True) -> None:
    """Step in here, and in each Python that the program starts, where startup/sitecustomize.py calls this again."""
    files = ProgramFiles(Path(folder), libraries, packages)
    if files.have_module("fta"):
        del sys.modules["fta"]  # The program has a module of that name. Ours is loaded by now.
    _hand_out_stand_ins(files)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(files))
    if swap_fta:
        _swap_fta_class(files, warn=first)
    if first:
        os.environ[_HANDED_DOWN] = json.dumps([folder, libraries, packages, swap_fta])
        searched = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, searched))


def install_as_the_parent_did() -> None:
    install(*json.loads(os.environ[_HANDED_DOWN]), first=False)


def _hand_out_stand_ins(files: ProgramFiles) -> None:
    """Replace the import statement's function. `sys.modules` keeps the real libraries."""
    real_import = builtins.__import__
    replaced = {package for package in MAKERS if not files.have_module(package)}

    def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        package = name.partition(".")[0]
        if level or package not in replaced or not files.include(globals):
            return real_import(name, globals, locals, fromlist, level)
        with needing("tf1", f"Running a program that imports {package}"):
            top = MAKERS[package]()
        if package == "numpy" or name.startswith(old_tensorflow.UNCHANGED):
            found = real_import(name, globals, locals, fromlist, level)
            return top if name == package or not fromlist else found
        found = submodule(top, name, fromlist or ())
        return found if fromlist else top

    builtins.__import__ = import_


class _Finder:
    """Python's own search for a module, with our loader for the program's files."""

    def __init__(self, files: ProgramFiles) -> None:
        self._files = files

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and self._files.include({"__file__": spec.origin}):
            spec.loader = _Loader(name, str(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """It neither reads nor writes `__pycache__`, which plain Python shares."""
        return one_element.compile_leniently(self.get_data(self.path), self.path)


def _swap_fta_class(files: ProgramFiles, *, warn: bool) -> None:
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
        if warn and not swapped:
            print("fta-run-tf1: warning: --swap-fta had no effect: the program defined no class FTA.", file=sys.stderr)

    builtins.__build_class__ = build_class  # type: ignore[assignment]
