"""Test vectors as a JSON file, for checking a port to another language. docs/conformance.md gives the format."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fta_conformance import _examples, _modes
from fta_conformance._cases import Result
from fta_conformance._causes import slope_cause, value_cause
from fta_conformance._checks import RULES, UPDATES, rules, updates
from fta_conformance._findings import Mismatch
from fta_conformance._probes import HARD, PLAIN, probe_at, special_probe
from fta_conformance._reference.activation import setting
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._reference.updates import Variant
from fta_conformance._report import Report
from fta_conformance._trial import Trial, same_bits

_FORMAT, _VERSION = "fuzzy-tiling-vectors", 1
_DTYPES = {dtype.name: dtype for dtype in (FLOAT32, FLOAT64)}
_MOST_BYTES, _MOST_OUTPUTS = 100_000_000, 10_000_000

Entry = dict[str, Any]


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
            examples = _examples.batch("wide")
            arrays = examples._asdict() | {"w_next": _examples.answers(Variant(method), examples)[0]}
            yield "updates", {"dtype": dtype.name, "method": method} | _encoded(arrays, dtype)


def _encoded(arrays: Entry, dtype: Format) -> Entry:
    return {name: _encode(values, dtype) for name, values in arrays.items()}


def vectors() -> str:
    entries = [{"check": name, **entry} for name, entry in _entries()]
    return json.dumps({"format": _FORMAT, "version": _VERSION, "cases": entries}, indent=1)


def _check_activation(trial: Trial, entry: Entry, dtype: Format) -> None:
    tiles, ramp, z = entry["tiles"], _among(entry, "ramp", ("paper", "continuous")), _decode(entry, "z")
    if not isinstance(tiles, int | float) or tiles % 1 != 0:
        raise ValueError(f"'tiles' must be a whole number, but it is {tiles!r}")
    tiling = setting(entry["low"], entry["high"], int(tiles), entry["eta"], ramp)
    if not (0 < z.size * tiling.tiles <= _MOST_OUTPUTS and tiling.width > 0 and tiling.eta >= 0):
        raise ValueError(f"{tiling} is no tiling, or has more than {_MOST_OUTPUTS:,} outputs")
    found = {key: _decode(entry, key, z.size, tiling.tiles) for key in ("output", "derivative")}
    case = probe_at(z[:, None], tiling, dtype)
    for key, expected, cause in (("output", case.values, value_cause), ("derivative", case.slopes, slope_cause)):
        actual = found[key] + 0 if key == "derivative" else found[key]
        try:
            trial.identical(f"With {case}, the {key}", {"z": z}, expected[:, 0], actual)
        except Mismatch as mismatch:
            named = cause(case, actual[:, None], ~same_bits(expected, actual[:, None]))
            raise Mismatch(replace(mismatch.finding, cause=named)) from None


def _check_rule(trial: Trial, entry: Entry, dtype: Format) -> None:
    a = _decode(entry, "a")
    q, step = (_decode(entry, key, a.size) for key in ("q", "step"))
    expected = rules.exact_steps(_among(entry, "rule", RULES), a, q)
    trial.within(f"The {entry['rule']} step", {"a": a, "q": q}, expected, step, (rules.ULPS, expected, dtype))


def _check_update(trial: Trial, entry: Entry, dtype: Format) -> None:
    variant, learners = Variant(_among(entry, "method", UPDATES)), _decode(entry, "y").size
    wide = learners, _decode(entry, "w").size // learners
    shapes = {key: wide if key in ("w", "x", "x_next") else wide[:1] for key in _examples.Batch._fields}
    examples = _examples.Batch(*(_decode(entry, key, *shape) for key, shape in shapes.items()))
    expected, size = _examples.answers(variant, examples)
    bound = updates.ULPS, size, dtype
    trial.within(f"The update ({variant})", examples.shown(variant), expected, _decode(entry, "w_next", *wide), bound)


_CHECKERS: dict[str, Callable[[Trial, Entry, Format], None]] = {
    "activation": _check_activation,
    "step-rules": _check_rule,
    "updates": _check_update,
}


def _read(path: Path) -> list[Entry]:
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {_MOST_BYTES // 1_000_000} MB.")
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}.") from None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise ValueError(f"{path} is not a file of test vectors. Start from one that --write-vectors makes.")
    if content.get("version") != _VERSION:
        raise ValueError(f"{path} has format version {content.get('version')!r}, but this release reads {_VERSION}.")
    if not isinstance(content.get("cases"), list) or not content["cases"]:
        raise ValueError(f"{path} holds no cases.")
    return list(content["cases"])


def check_vectors(path: Path) -> Report:
    """Judge the answers in a file. The right ones are worked out again from its inputs."""
    trials: dict[str, Trial] = {}
    failures: dict[str, list[Any]] = {}
    for number, entry in enumerate(_read(path)):
        try:
            trial = trials.setdefault(
                entry["check"], Trial(_modes.load("numpy", "eager", "cpu"), None, "fta", True, False)
            )
            with np.errstate(all="ignore"):
                _CHECKERS[entry["check"]](trial, entry, _DTYPES[entry["dtype"]])
        except Mismatch as mismatch:
            finding = replace(mismatch.finding, message=f"Case {number}. {mismatch.finding.message}")
            failures.setdefault(entry["check"], [finding])
        except (KeyError, TypeError, ValueError, ArithmeticError) as error:
            problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
            raise ValueError(f"Case {number} of {path} cannot be read: {problem}.") from None
    results = [
        Result(
            name,
            "file",
            "",
            "fail" if name in failures else "pass",
            (*failures.get(name, ()),),
            t.compared,
            t.largest_error,
        )
        for name, t in trials.items()
    ]
    return Report(path.name, "exact", "none", False, tuple(results))
