"""The command `fta-run-tf1`, which runs a program that was written for TensorFlow 1 and the old Gym.

The program runs in this process as `__main__`. When one of its own files imports a library, hooks.py hands it a
stand-in (stand_in.py), made by the old_*.py file of that name. Every other file gets the real library.
old_contrib.py and old_mnist.py are the parts of TensorFlow 1 that `tf.compat.v1` lacks, and one_element.py undoes a
change in NumPy's arrays. Add no stand-ins: for whatever is missing, errors.py points to the real library.
"""

import argparse
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from fta_tf1._run import errors, hooks, one_element


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fta-run-tf1",
        description="Run a program for TensorFlow 1 and the old Gym, unedited, on today's TensorFlow and Gymnasium.",
        usage="%(prog)s [-h] [--swap-fta] [--also PACKAGE] (PROGRAM.py | -m MODULE) [ARGS ...]",
        allow_abbrev=False,
    )
    parser.add_argument("--swap-fta", action="store_true", help="use fta_tf1.FTA in place of the program's class FTA")
    parser.add_argument(
        "--also",
        metavar="PACKAGE",
        action="append",
        default=[],
        help="an installed package that was written for TensorFlow 1 or the old Gym too; may be repeated",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module, as in python -m")
    parser.add_argument(
        "command", metavar="PROGRAM.py [ARGS ...]", nargs=argparse.REMAINDER, help="as you would give them to python"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Become the program. Whatever it raises, SystemExit included, goes on to the interpreter."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    if not arguments.command:
        parser.error("give the program to run")
    name = arguments.command[0]
    program = Path(name).absolute()
    folder = Path.cwd().resolve() if arguments.is_module else program.resolve().parent
    if not sys.flags.safe_path:
        del sys.path[0]  # It is this command's folder, where `python` would put the program's.
    libraries = list(sys.path)
    sys.path.insert(0, str(folder))
    try:
        source = b"" if arguments.is_module else program.read_bytes()
        packages = [*arguments.also, name] if arguments.is_module else arguments.also
        places = [place for package in packages for place in hooks.places_of(package)]
    except OSError as error:
        parser.error(f"cannot open {name!r}: {error.strerror}")
    except (ImportError, ValueError) as error:
        parser.error(str(error))

    os.environ["TF_USE_LEGACY_KERAS"] = "1"  # Only tf_keras still has tf.layers.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Or else a machine without a GPU logs errors about CUDA.
    hooks.install(str(folder), libraries, places, arguments.swap_fta)

    sys.argv, sys.excepthook = arguments.command, errors.show
    if arguments.is_module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        module = sys.modules["__main__"] = ModuleType("__main__")
        module.__file__ = str(program)
        exec(one_element.compile_leniently(source, str(program)), vars(module))
