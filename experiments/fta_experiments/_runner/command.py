"""What `fta-reproduce` and `fta-sweep` share: options, and how they end."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from fta._plumbing.console import escape_unencodable
from fta._plumbing.extras import MissingExtra


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, but got {text!r}")
    return int(text)


def add_shared_options(parser: argparse.ArgumentParser, default_folder: str) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"the folder for results (default: {default_folder})")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=count, metavar="N", help="local processes (default: one a core, or one on a GPU)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://HOST:8786")


def chosen_jobs(index: int | None, jobs: int) -> range:
    if index is None:
        return range(jobs)
    if not 0 <= index < jobs:
        raise ValueError(f"There is no job {index}. The {jobs} jobs are numbered from 0 to {jobs - 1}.")
    return range(index, index + 1)


def run_command(
    parser: argparse.ArgumentParser, command: Callable[[argparse.Namespace], None], arguments: Sequence[str] | None
) -> int:
    """The command's exit status. What the user can put right gets a message, and no traceback."""
    escape_unencodable()
    try:
        command(parser.parse_intermixed_args(arguments))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python flushes once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, MissingExtra) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"{parser.prog}: stopped. Finished jobs are saved, and the same command continues.", file=sys.stderr)
        return 130
    return 0
