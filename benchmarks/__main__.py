"""Print the tables of docs/results/performance.md: `python -m benchmarks [NAME ...] [--device cuda]`."""

import argparse
import importlib
import os
from unittest import mock

from benchmarks.timing import use_one_core
from fta._plumbing.console import escape_unencodable

NAMES = ("activation", "linear", "updates", "traces", "optimizer", "streaming", "dqn")

parser = argparse.ArgumentParser("python -m benchmarks", description="Time the library beside its rivals, on one core.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"from {', '.join(NAMES)}; the default is all")
parser.add_argument("--device", default="cpu", help="cpu or cuda")
escape_unencodable()
options = parser.parse_args()
if not set(options.names) <= set(NAMES):
    parser.error(f"NAME must be among {', '.join(NAMES)}")
if options.device == "cpu":
    use_one_core()
for name in options.names or NAMES:
    with mock.patch.dict(os.environ):  # A benchmark that switches the kernel off must not do so for the next.
        importlib.import_module(f"benchmarks.{name}").main(options.device)
