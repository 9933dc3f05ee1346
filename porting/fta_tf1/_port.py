"""The command `fta-port`."""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fta._plumbing.console import escape_unencodable
from fta._plumbing.files import write_whole
from fta_porting.compare.comparison import compare
from fta_tf1._checkpoint import files_of, find_prefix
from fta_tf1._load import FRAMEWORKS, import_target, read_network, restore
from fta_tf1._numpy import NumpyNetwork
from fta_tf1._settings import Settings

_INPUTS = 192  # The size of the comparison's own batches, so that JAX compiles for one shape.


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fta-port",
        description="Port a TensorFlow 1 checkpoint of the FTA authors' program, and check it against the saved graph.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("checkpoint", metavar="CHECKPOINT", help="its folder, its prefix, or its .index or .data file")
    add("--params", metavar="FILE", type=_path, help="the run's Params.json (default: what the .meta file shows)")
    add("--to", required=True, choices=FRAMEWORKS, help="torch writes safetensors, keras .keras, and flax msgpack")
    add("--out", metavar="FILE", required=True, type=_path, help="the file to write")
    add("--scope", help="the variable scope to take (default: the online network, or DDPG's actor)")
    add("--action-bound", metavar="B", type=float, nargs="+", help="the bound of DDPG's actor, or one for each action")
    add("--names", metavar="NAME=OWN", type=_pair, nargs="+", help="the checkpoint's own names, as dense=fc1 kernel=w")
    add("--force", action="store_true", help="replace the file if it exists")
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _pair(text: str) -> tuple[str, str]:
    name, equals, own = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"each must be a pair such as dense=fc1, but got {text!r}")
    return name, own


def main(argv: Sequence[str] | None = None) -> int:
    escape_unencodable()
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
    os.environ.setdefault("FTA_KERNELS", "0")  # Compiling them would take longer than the whole check.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return main()


def _port(arguments: argparse.Namespace) -> None:
    out, to = arguments.out, arguments.to
    settings, prefix = Settings(arguments.params), find_prefix(arguments.checkpoint)
    sources = [*filter(None, [arguments.params]), *files_of(prefix), *prefix.parent.glob("checkpoint")]
    _check_destination(out, to, sources, force=arguments.force)
    target = import_target(to)
    names = dict(arguments.names or ())
    scope, network, weights, original = read_network(prefix, settings, arguments.scope, arguments.action_bound, names)
    content = target.serialize(target.build(network, weights), network)
    with tempfile.TemporaryDirectory() as folder:
        (draft := Path(folder, f"draft.{to}")).write_bytes(content)
        figures = check(original or NumpyNetwork(network, weights), restore(draft, to=to), network.input_sizes)
    write_whole(out, content, replace=arguments.force)

    print(f"Wrote the network in scope {scope!r} to {str(out)!r} ({target.FORMAT}).")
    if original:
        print(f"Largest difference from {original.output_names[0]!r} in the saved graph: {figures}.")
    else:
        print(f"Largest difference from the checkpoint in NumPy: {figures}.")
        print(f"The tiling and activations were not checked: that needs the run's graph, in {prefix.name}.meta.")
    print("Load it with:\n", *_loading_lines(out, to), sep="\n")


def check(reference: Any, ported: Any, sizes: list[int]) -> str:
    """Compare both on standard normal inputs, and say how they agree. A difference beyond rounding is an error."""
    generator = np.random.default_rng(0)
    inputs = tuple(generator.standard_normal((_INPUTS, size), np.float32) for size in sizes)
    outputs = reference(*inputs)
    if not np.isfinite(outputs).all():
        raise ValueError("The checkpoint's network gives NaN or infinite outputs: the run has diverged.")
    result = compare(reference.__call__, ported, inputs)  # The file holds weights, and nothing of how they are trained.
    if not result.passed:
        raise ValueError(f"The ported network (b) differs from the checkpoint (a) by more than rounding.\n{result}")
    rows = _INPUTS - len(result.jump_rows)
    return f"{result.largest:.2g} ({rows} random inputs, outputs up to {np.abs(outputs).max():.3g})"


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
