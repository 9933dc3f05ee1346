"""Test vectors as a JSON file, for checking a port to another language. docs/conformance.md gives the format."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fta_conformance import _modes
from fta_conformance._candidates.given import read_setting
from fta_conformance._cases import Result
from fta_conformance._checks import RULES, UPDATES, rules, updates
from fta_conformance._findings import Mismatch
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._reference.updates import Variant
from fta_conformance._reporting.report import Report
from fta_conformance._trials import update_examples
from fta_conformance._trials.causes import slope_cause, value_cause
from fta_conformance._trials.probes import HARD, PLAIN, Probe, probe_at, special_probe
from fta_conformance._trials.trial import Trial

_FORMAT, _VERSION = "fuzzy-tiling-vectors", 1
_DTYPES = {dtype.name: dtype for dtype in (FLOAT32, FLOAT64)}
_MOST_BYTES, _MOST_OUTPUTS = 100_000_000, 10_000_000

Entry = dict[str, Any]
Judge = Callable[[Trial], None]
"""Checks the answers of a case that has been read."""


def _encode(values: Any, dtype: Format) -> str:
    """Bit patterns in hexadecimal, which every language reads exactly."""
    array = np.asarray(values, np.dtype(dtype.name).newbyteorder(">"))
    return array.tobytes().hex(" ", array.itemsize)


def _decode(entry: Entry, key: str, *shape: int) -> Any:
    dtype = np.dtype(_DTYPES[entry["dtype"]].name)
    words = str(entry[key]).split()
    if not words or any(len(word) != 2 * dtype.itemsize for word in words):
        raise ValueError(f"{key!r} must hold words of {2 * dtype.itemsize} hexadecimal digits")
    if shape and len(words) != np.prod(shape):
        raise ValueError(f"{key!r} must hold {np.prod(shape)} words, but it has {len(words)}")
    return np.frombuffer(bytes.fromhex("".join(words)), dtype.newbyteorder(">")).astype(dtype).reshape(shape or -1)


def _inputs(entry: Entry, key: str, *shape: int) -> Any:
    """Numbers for which an update or a step is defined."""
    values, signed = _decode(entry, key, *shape), key in ("w", "x", "x_next", "y")
    if (bad := ~np.isfinite(values) | ((values < 0) & (not signed))).any():
        raise ValueError(
            f"{key!r} must hold finite numbers{'' if signed else ' of 0 or more'}, but has {values[bad][0]}"
        )
    return values


def _among(entry: Entry, key: str, known: tuple[str, ...]) -> str:
    if entry[key] not in known:
        raise ValueError(f"{key!r} must be one of {', '.join(known)}, but it is {entry[key]!r}")
    return str(entry[key])


def _entries() -> Iterator[tuple[str, Entry]]:
    for dtype in _DTYPES.values():
        for tiling in (*PLAIN[:4], PLAIN[7], *HARD[:1], *HARD[2:6]):
            case = special_probe(tiling, dtype)
            exact = {"low": str(tiling.low), "high": str(tiling.high), "tiles": tiling.tiles, "eta": str(tiling.eta)}
            arrays = {"z": case.z, "output": case.values, "derivative": case.slopes}
            yield "activation", {"dtype": dtype.name, **exact, "ramp": tiling.ramp} | _encoded(arrays, dtype)
        a, q = rules.arguments(dtype, 200)
        q[-1] = 0
        for name in RULES:
            arrays = {"a": a, "q": q, "step": rules.exact_steps(name, a, q)}
            yield "step-rules", {"dtype": dtype.name, "rule": name} | _encoded(arrays, dtype)
        for method in UPDATES:
            examples = update_examples.batch("wide")
            arrays = examples._asdict() | {"w_next": update_examples.answers(Variant(method), examples)[0]}
            yield "updates", {"dtype": dtype.name, "method": method} | _encoded(arrays, dtype)


def _encoded(arrays: Entry, dtype: Format) -> Entry:
    return {name: _encode(values, dtype) for name, values in arrays.items()}


def vectors() -> str:
    entries = [{"check": name, **entry} for name, entry in _entries()]
    return json.dumps({"format": _FORMAT, "version": _VERSION, "cases": entries}, indent=1)


def _cause(find: Callable[..., str | None], case: Probe, actual: Any, wrong: Any) -> str | None:
    return find(case, actual[:, None], wrong[:, None])  # A file's inputs are the rows of one unit.


def _read_activation(entry: Entry, dtype: Format) -> Judge:
    tiles, ramp, z = entry["tiles"], _among(entry, "ramp", ("paper", "continuous")), _decode(entry, "z")
    if not isinstance(tiles, int | float):
        raise ValueError(f"'tiles' must be a whole number, but it is {tiles!r}")
    tiling = read_setting(entry["low"], entry["high"], tiles, entry["eta"], ramp)
    if z.size * tiling.tiles > _MOST_OUTPUTS:
        raise ValueError(f"it has more than {_MOST_OUTPUTS:,} outputs, which is the limit")
    output, slopes = (_decode(entry, key, z.size, tiling.tiles) for key in ("output", "derivative"))

    def judge(trial: Trial) -> None:
        case = probe_at(z[:, None], tiling, dtype)
        of_output, of_slopes = partial(_cause, value_cause, case, output), partial(_cause, slope_cause, case, slopes)
        trial.identical(f"With {case}, the output", {"z": z}, case.values[:, 0], output, of_output)
        trial.identical(f"With {case}, the derivative", {"z": z}, case.slopes[:, 0], slopes + 0, of_slopes)

    return judge


def _read_rule(entry: Entry, dtype: Format) -> Judge:
    name, a = _among(entry, "rule", RULES), _inputs(entry, "a")
    q, step = _inputs(entry, "q", a.size), _decode(entry, "step", a.size)

    def judge(trial: Trial) -> None:
        expected = rules.exact_steps(name, a, q)
        trial.within(f"The {name} step", {"a": a, "q": q}, expected, step, (rules.ULPS, expected, dtype))

    return judge


def _read_update(entry: Entry, dtype: Format) -> Judge:
    variant, learners = Variant(_among(entry, "method", UPDATES)), _decode(entry, "y").size
    wide = learners, _decode(entry, "w").size // learners
    shapes = {key: wide if key in ("w", "x", "x_next") else wide[:1] for key in update_examples.Batch._fields}
    examples = update_examples.Batch(*(_inputs(entry, key, *shape) for key, shape in shapes.items()))
    w_next = _decode(entry, "w_next", *wide)

    def judge(trial: Trial) -> None:
        expected, size = update_examples.answers(variant, examples)
        trial.within(f"The update ({variant})", examples.shown(variant), expected, w_next, (updates.ULPS, size, dtype))

    return judge


_READERS = {"activation": _read_activation, "step-rules": _read_rule, "updates": _read_update}


@contextmanager
def _reading(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"Case {number} of {path} cannot be read: {problem}.") from None
    except ArithmeticError:
        raise ValueError(f"Case {number} of {path} has numbers too large or too small for its dtype.") from None


def _read(path: Path) -> list[Entry]:
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {_MOST_BYTES // 1_000_000} MB.")
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}.") from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to be a file of test vectors.") from None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise ValueError(f"{path} is not a file of test vectors. Start from one that --write-vectors makes.")
    if content.get("version") != _VERSION:
        raise ValueError(f"{path} has format version {content.get('version')!r}, but this release reads {_VERSION}.")
    if not isinstance(content.get("cases"), list) or not content["cases"]:
        raise ValueError(f"{path} holds no cases.")
    if not all(isinstance(entry, dict) for entry in content["cases"]):
        raise ValueError(f"{path} has a case that is no JSON object.")
    return list(content["cases"])


def _result(path: Path, name: str, judges: dict[int, Judge]) -> Result:
    """The outcome of one check's cases, with the first failure among them."""
    trial, failures = Trial(_modes.load("numpy", "eager", "cpu"), None, "fta", True, False), []
    for number, judge in judges.items():
        try:
            with _reading(path, number), np.errstate(all="ignore"):
                judge(trial)
        except Mismatch as mismatch:
            failures.append(replace(mismatch.finding, message=f"Case {number}. {mismatch.finding.message}"))
    status = "fail" if failures else "pass"
    return Result(name, "file", "", status, tuple(failures[:1]), trial.compared, trial.largest_error)


def check_vectors(path: Path) -> Report:
    """Judge the answers in a file. The right ones are worked out again from its inputs."""
    # Exact answers are slow, so every case is read before the first is judged.
    judges: dict[str, dict[int, Judge]] = {}
    for number, entry in enumerate(_read(path)):
        with _reading(path, number):
            judges.setdefault(entry["check"], {})[number] = _READERS[entry["check"]](entry, _DTYPES[entry["dtype"]])
    return Report(path.name, "exact", "none", False, tuple(_result(path, *each) for each in judges.items()))
