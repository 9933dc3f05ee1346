"""The command `fta-conform`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from fta_conformance import _vectors, _workers
from fta_conformance._candidates import loading
from fta_conformance._candidates.activations import RAMPS
from fta_conformance._cases import LEVELS, Result, cases, raised
from fta_conformance._checks import CHECKS, KINDS
from fta_conformance._modes import MODES
from fta_conformance._reporting.report import Report, report


def _output(text: str) -> Path:
    """Refuse a bad path now, and not after the run."""
    path = Path(text)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write a file at {text!r}")
    return path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fta-conform",
        description="Check fuzzy-tiling, or your own FTA or sliding-step code, against an exact reference.",
        epilog="The exit status is 0 for a pass, 1 for a failure, and 2 for a wrong call.",
    )
    add, instead = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--backends", metavar="NAME,...", help=f"from {', '.join(MODES)}; the default is all that are installed")
    add("--checks", metavar="NAME,...", help=f"only these, from {', '.join(CHECKS)}")
    add("--device", default="cpu", help="such as cuda or cuda:1; the default is cpu")
    add("--thorough", action="store_true", help="every case in every mode, and every float16 and bfloat16 value")
    instead(
        "--candidate",
        metavar="MODULE:NAME",
        help="check your function, layer class or layer; MODULE may be a file's path",
    )
    add(
        "--kind",
        choices=KINDS,
        default="fta",
        help="what the candidate is: f(z, low, high, tiles, eta), the default; a step rule f(a, q); "
        "f(w, x, y, alpha, importance) for sgd; f(w, x, reward, discount, x_next, alpha, importance) for td and "
        "residual-gradient; or f(w, trace, x, reward, discount, x_next, alpha, lam, rho, importance) for td-lambda",
    )
    add("--ramp", choices=RAMPS, help="the candidate's ramp: paper, the default, is 1 - d; continuous is 1 - d / eta")
    add(
        "--tiling", metavar="LOW,HIGH,TILES,ETA", help="of a layer that lacks those attributes, as --tiling=-20,20,20,2"
    )
    add(
        "--level",
        choices=LEVELS,
        help="paper, a candidate's default: float32, right to rounding; exact: as the library",
    )
    add("--json", type=_output, metavar="FILE", help="also write the report as JSON")
    add("--html", type=_output, metavar="FILE", help="also write the report as one page, with plots")
    instead("--write-vectors", type=_output, metavar="FILE", help="write test vectors, for a port to another language")
    instead(
        "--check-vectors", type=Path, metavar="FILE", help="check a file of test vectors that holds a port's answers"
    )
    return parser


def _run(options: argparse.Namespace) -> Report:
    if options.check_vectors:
        return _vectors.check_vectors(options.check_vectors)
    names = "backends", "kind", "level", "checks", "device", "thorough", "ramp", "tiling"
    choices = {name: getattr(options, name) for name in names}
    # Any function stands in for the candidate here, so that a wrong call is refused before its code is run.
    chosen = cases(None if options.candidate is None else print, **choices)
    if options.candidate is not None:
        try:
            chosen = cases(loading.load(options.candidate), **choices)
        except loading.BrokenModule as broken:
            failure = Result("import", chosen[0].backend, chosen[0].mode, "fail", (raised(broken.__cause__ or broken),))
            return report(chosen, [failure], options.candidate)
    return report(chosen, _workers.run(chosen), options.candidate)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The console may not be UTF-8.
    parser = _parser()
    options = parser.parse_args(arguments)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        if options.write_vectors:
            options.write_vectors.write_text(_vectors.vectors(), encoding="utf-8")
            print(f"Wrote {options.write_vectors}.")
            return 0
        found = _run(options)
        print(found)
        for path, text in ((options.json, found.to_json), (options.html, found.to_html)):
            if path:
                path.write_text(text(), encoding="utf-8", errors="backslashreplace")
    except (ValueError, OSError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return 130
    return 0 if found.passed else 1
