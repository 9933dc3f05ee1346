"""What is printed when the program ends with an exception."""

import re
import sys
from pathlib import Path
from types import TracebackType

from fta_tf1._run.stand_in import REAL_LIBRARY

_OF_ONE_ELEMENT = "only 0-dimensional arrays can be converted to Python scalars"
_OF_PYTHON_2 = re.compile(
    "Missing parentheses|must be parenthesized|cannot be parenthesized|invalid (syntax|decimal)|leading zeros|of tabs|"
    "name '(basestring|execfile|long|raw_input|reduce|unichr|unicode|xrange)'|'(has_key|iter(items|keys|values))'|"
    "named '(__builtin__|ConfigParser|cPickle|c?StringIO|Queue|Tkinter|urllib2)'"
)


def show(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    """Print what `python` would, without the frames of this command, and then what to try."""
    start = traceback
    while start and not _is_ours(start):
        start = start.tb_next
    error.__traceback__ = start or traceback
    chain, seen = [error], set()
    while chain:
        if id(each := chain.pop()) not in seen:
            seen.add(id(each))
            each.__traceback__ = _without_our_frames(each.__traceback__)
            chain += [linked for linked in (each.__cause__, each.__context__) if linked is not None]
    if isinstance(error, Exception) and (advice := _advice(error)):
        error.add_note(f"fta-run-tf1: {advice}")
    sys.__excepthook__(kind, error, error.__traceback__)


def _advice(error: Exception) -> str | None:
    if REAL_LIBRARY in str(error) or "pip install" in str(error):
        return None
    if _OF_ONE_ELEMENT in f"{error} {error.__cause__}":
        return (
            "before version 2.4, NumPy took an array of one element for a number. If this is one, add .item() to it, "
            "or run the program unedited after `pip install 'numpy<2.4'`."
        )
    if _OF_PYTHON_2.search(str(error)):
        return f"this looks like Python 2, which `2to3` converts. {REAL_LIBRARY} That has `2to3` too."
    moved = isinstance(error, ImportError) and (error.path or "." in (error.name or ""))
    if moved or sys.modules.get("tensorflow") or sys.modules.get("gymnasium"):
        return f"today's libraries may be the cause. {REAL_LIBRARY}"
    return None


def _is_ours(entry: TracebackType) -> bool:
    return Path(entry.tb_frame.f_code.co_filename).is_relative_to(Path(__file__).parent)


def _without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    entries = []
    while traceback:
        if not _is_ours(traceback):
            entries.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(entries):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
