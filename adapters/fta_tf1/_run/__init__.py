"""The command `fta-run-tf1`, which runs a program that was written for TensorFlow 1 and the old Gym.

The program runs in this process as `__main__`. When one of its own files imports a library, hooks.py hands it a
stand-in (stand_in.py), made by old_tensorflow.py, old_gym.py or old_numpy.py. Every other file gets the real library.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType, TracebackType

from fta_tf1._run import hooks


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fta-run-tf1",
        description="Run a program for TensorFlow 1 and the old Gym, unedited, on today's TensorFlow and Gymnasium.",
        usage="%(prog)s [-h] [--swap-fta] PROGRAM.py [ARGS ...]",
        allow_abbrev=False,
    )
    parser.add_argument("--swap-fta", action="store_true", help="use fta_tf1.FTA in place of the program's class FTA")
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
    program = Path(arguments.command[0]).absolute()
    try:
        source = program.read_bytes()
    except OSError as error:
        parser.error(f"cannot open {arguments.command[0]!r}: {error.strerror}")

    os.environ["TF_USE_LEGACY_KERAS"] = "1"  # Only tf_keras still has tf.layers.
    folder = program.resolve().parent
    if not sys.flags.safe_path:
        del sys.path[0]  # It is this command's folder, where `python` would put the program's.
    files = hooks.ProgramFiles(folder, libraries=sys.path)
    sys.path.insert(0, str(folder))
    if files.have_module("fta"):
        del sys.modules["fta"]  # The program has a module of that name. Ours is loaded by now.
    hooks.hand_out_stand_ins(files)
    if arguments.swap_fta:
        hooks.swap_fta_class(files)

    sys.argv, sys.excepthook = arguments.command, _show_error
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(program)
    exec(compile(source, program, "exec", dont_inherit=True), vars(module))


def _show_error(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    """Print what `python` would: nothing of how the program was started, or of the stand-ins."""
    start = traceback
    while start and start.tb_frame.f_code is not main.__code__:
        start = start.tb_next
    error.__traceback__ = start or traceback
    chain, seen = [error], set()
    while chain:
        if id(each := chain.pop()) not in seen:
            seen.add(id(each))
            each.__traceback__ = _without_our_frames(each.__traceback__)
            chain += [linked for linked in (each.__cause__, each.__context__) if linked is not None]
    sys.__excepthook__(kind, error, error.__traceback__)


def _without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    entries = []
    while traceback:
        if Path(traceback.tb_frame.f_code.co_filename).parent != Path(__file__).parent:
            entries.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(entries):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
