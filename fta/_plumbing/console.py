"""Printing to a console or a pipe that is not UTF-8."""

import io
import sys


def escape_unencodable() -> None:
    """Print a character that standard output cannot encode as an escape, as standard error does. Commands call it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
