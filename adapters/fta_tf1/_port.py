"""The command `fta-port`."""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from fta_tf1._architecture import recognize
from fta_tf1._checkpoint import files_of, find_prefix, read_variables
from fta_tf1._comparison import compare
from fta_tf1._load import FRAMEWORKS, import_target, restore
from fta_tf1._numpy import Function
from fta_tf1._settings import Settings


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fta-port",
        description="Port a TensorFlow 1 checkpoint of the FTA authors' program, and check the result against NumPy.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("checkpoint", metavar="CHECKPOINT", help="its folder, its prefix, or its .index or .data file")
    add("--params", metavar="FILE", required=True, type=_path, help="the run's Params.json")
    add("--to", required=True, choices=FRAMEWORKS, help="torch writes safetensors, keras .keras, and flax msgpack")
    add("--out", metavar="FILE", required=True, type=_path, help="the file to write")
    add("--scope", help="the variable scope to take (default: the online network, or DDPG's actor)")
    add("--action-bound", metavar="B", type=float, nargs="+", help="the bound of DDPG's actor, or one for each action")
    add("--force", action="store_true", help="replace the file if it exists")
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"fta-port: warning: {message}", file=sys.stderr)
        try:
            _port(arguments)
        except (ValueError, TypeError, OSError, ImportError) as error:
            print(f"fta-port: error: {error}", file=sys.stderr)
            return 1
    return 0


def run() -> int:
    """`main` in a process of its own."""
    # A GPU multiplies float32 matrices at a lower precision, which would fail the comparison.
    os.environ.update(CUDA_VISIBLE_DEVICES="-1", JAX_PLATFORMS="cpu")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return main()


def _port(arguments: argparse.Namespace) -> None:
    out, to = arguments.out, arguments.to
    settings, prefix = Settings(arguments.params), find_prefix(arguments.checkpoint)
    sources = [arguments.params, *files_of(prefix), *prefix.parent.glob("checkpoint")]
    _check_destination(out, to, sources, force=arguments.force)
    target = import_target(to)
    scope, network, weights = recognize(read_variables(prefix), settings, arguments.scope, arguments.action_bound)

    # The file gets its name only when it is whole and checked.
    with tempfile.TemporaryDirectory(prefix=".fta-port-", dir=out.parent) as folder:
        draft = Path(folder, out.name)
        target.save(target.build(network, weights), network, draft)
        result = compare(Function(network, weights), partial(target.evaluate, restore(draft, to=to)))
        if not arguments.force:
            out.touch(exist_ok=False)  # Another process may have taken the name by now.
        draft.replace(out)

    print(f"Wrote the network in scope {scope!r} to {str(out)!r} ({target.FORMAT}).")
    print(
        f"Largest difference from the checkpoint in NumPy: {result.difference:.2g} "
        f"({result.inputs} random inputs, outputs up to {result.largest_output:.3g})."
    )
    print("Load it with:\n", *_loading_lines(out, to), sep="\n")


def _check_destination(out: Path, to: str, sources: list[Path], *, force: bool) -> None:
    if out.exists():
        if not out.is_file():
            raise ValueError(f"--out must name a regular file, but {out} is not one.")
        if any(out.samefile(source) for source in sources):
            raise ValueError(f"--out names {out}, which is one of the files to port. Choose another name.")
    if os.path.lexists(out) and not force:
        raise FileExistsError(f"{out} exists. Choose another name, or pass --force to replace it.")
    if not out.parent.is_dir():
        raise FileNotFoundError(f"The folder {out.parent} for --out does not exist.")
    if to == "keras" and out.suffix != ".keras":
        raise ValueError(f"Keras reads its format only from a name that ends in .keras, but --out is {out}.")


def _loading_lines(out: Path, to: str) -> list[str]:
    lines = ["import fta_tf1", f"network = fta_tf1.restore({str(out)!r}, to={to!r})"]
    # Left to itself Keras imports TensorFlow, which the file does not need.
    if to == "keras" and (backend := next(filter(find_spec, ("jax", "torch")), None)):
        return ["import os", f"os.environ.setdefault('KERAS_BACKEND', {backend!r})  # Any backend will do.", *lines]
    return lines
