"""The outcome of a run."""

import json
import math
import platform
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Any

from fta_conformance._cases import Case, Result, cases
from fta_conformance._findings import Finding
from fta_conformance._reporting import page

_FORMAT_VERSION = 1
_PACKAGES = "fuzzy-tiling numpy array-api-compat array-api-strict torch jax flax tensorflow tensorflow-cpu keras mlx"


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    for name in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True, repr=False)
class Report:
    """What `check` found. Print it for the matrix and the findings.

    Attributes
    ----------
    results : tuple
        One for each check in each mode, with `check`, `backend`, `mode`, `status` and `findings`.

    Examples
    --------
    >>> from fta_conformance import check
    >>> report = check(lambda a, q: a, backends="numpy", kind="sliding")
    >>> report.passed, report.causes
    (False, ['plain step'])
    """

    subject: str
    level: str
    device: str
    thorough: bool
    results: tuple[Result, ...]

    @property
    def passed(self) -> bool:
        return all(result.status != "fail" for result in self.results)

    @property
    def causes(self) -> list[str]:
        """The likely causes of the failures, each once."""
        return list(dict.fromkeys(finding.cause for finding, _ in self._findings("fail") if finding.cause))

    def _findings(self, status: str) -> list[tuple[Finding, str]]:
        """Each distinct finding, and the checks and modes that made it."""
        found: dict[str, tuple[Finding, list[Result]]] = {}
        for result in (each for each in self.results if each.status == status):
            for finding in result.findings:
                found.setdefault(str(finding), (finding, []))[1].append(result)
        return [(finding, self._cells(results)) for finding, results in found.values()]

    def _cells(self, results: Sequence[Result]) -> str:
        """Exactly these cells of the matrix, in words. A backend stands for all of its modes."""
        modes = Counter(backend for backend, _ in self._matrix()[0])
        checks_at: dict[str, list[str]] = {}
        for check in dict.fromkeys(result.check for result in results):
            columns = dict.fromkeys((result.backend, result.mode) for result in results if result.check == check)
            found = Counter(backend for backend, _ in columns)
            names = [backend if found[backend] == modes[backend] else f"{backend} {mode}" for backend, mode in columns]
            checks_at.setdefault(", ".join(dict.fromkeys(names)), []).append(check)
        return "; ".join(f"{', '.join(checks)} on {place}" for place, checks in checks_at.items())

    def _matrix(self) -> tuple[list[tuple[str, str]], dict[str, list[Result]]]:
        """The columns, and each check's row. Where a check has no result in a mode, it counts as skipped."""
        found = {(result.check, result.backend, result.mode): result for result in self.results}
        columns = list(dict.fromkeys(cell[1:] for cell in found))
        return columns, {
            check: [found.get((check, *column), Result(check, *column, "skip")) for column in columns]
            for check in dict.fromkeys(cell[0] for cell in found)
        }

    def _remarks(self) -> list[str]:
        """What the run was, beside its results."""
        remarks = [f"Level: {self.level}. Device: {self.device}." + (" Thorough." if self.thorough else "")]
        for setting in dict.fromkeys(setting for result in self.results for setting in result.shortcuts):
            under = [result for result in self.results if setting in result.shortcuts]
            changed = ", ".join(dict.fromkeys(r.check for r in under if r.status in ("fail", "note")))
            remarks.append(
                f"{setting} trades accuracy for speed. " + (f"See: {changed}." if changed else "It changed no result.")
            )
        return remarks + [f"Skipped: {where}. {reason}" for reason, where in self._findings("skip")]

    def _verdict(self) -> str:
        count = Counter(result.status for result in self.results)
        ran, compared = len(self.results) - count["skip"], sum(result.compared for result in self.results)
        if not self.passed:
            causes = f" Likely cause: {', '.join(self.causes)}." if self.causes else ""
            return f"FAILED: {count['fail']} of {ran} checks.{causes}"
        return f"PASSED: {ran} checks of {compared:,} numbers" + (
            f", {count['note']} with notes." if count["note"] else "."
        )

    def __repr__(self) -> str:
        columns, rows = self._matrix()
        groups = [backend if i == 0 or columns[i - 1][0] != backend else "" for i, (backend, _) in enumerate(columns)]
        widths = [max(len(mode), 6 if backend == "strict" else 4) + 2 for backend, mode in columns]
        marks = {"pass": "ok", "note": "note", "skip": "-", "fail": "FAIL"}

        def line(label: str, cells: Sequence[str]) -> str:
            text = f"{label:19}"
            for i, cell in enumerate(cells):
                text = text.ljust(19 + sum(widths[:i])) + cell
            return text.rstrip()

        lines = [self.subject, "", line("", groups), line("", [mode for _, mode in columns])]
        lines += [line(name, [marks[result.status] for result in results]) for name, results in rows.items()]
        lines += ["", *self._remarks()]
        for status, label in (("note", "NOTE"), ("fail", "FAIL")):
            for finding, where in self._findings(status):
                lines += ["", f"{label} {where}", *(f"  {text}" for text in str(finding).splitlines())]
        return "\n".join([*lines, "", self._verdict()])

    def to_json(self) -> str:
        header = {"format": "fuzzy-tiling-report", "version": _FORMAT_VERSION, "passed": self.passed}
        return json.dumps(header | {"causes": self.causes, "versions": _versions()} | _plain(asdict(self)), indent=1)

    def to_html(self) -> str:
        """One page that needs no other file."""
        findings = {"Failures": self._findings("fail"), "Notes": self._findings("note")}
        return page.page(self.subject, self._verdict(), self._remarks(), self._matrix(), findings, _versions())


def report(chosen: Sequence[Case], results: Iterable[Result], name: str | None = None) -> Report:
    first = chosen[0]
    subject = "fuzzy-tiling"
    if first.candidate is not None:
        subject = name or getattr(first.candidate, "__qualname__", type(first.candidate).__name__)
        subject += "" if first.kind == "fta" else f" ({first.kind})"
    return Report(subject, first.level, first.device, first.thorough, tuple(results))


def check(
    candidate: Callable[..., Any] | None = None,
    *,
    backends: str | Iterable[str] | None = None,
    kind: str = "fta",
    level: str | None = None,
    checks: str | Iterable[str] | None = None,
    device: str = "cpu",
    thorough: bool = False,
    ramp: str | None = None,
    tiling: str | Sequence[float] | None = None,
) -> Report:
    """Run the suite in this process, on the library or on a function or layer of your own.

    Parameters
    ----------
    candidate : function, layer class or layer, optional
    backends : names, as a list or with commas
        From "numpy", "strict", "torch", "jax", "tensorflow" and "mlx". A candidate needs them. For the library, the
        default is all that are installed.
    kind : str
        What the candidate is. "fta" is f(z, low, high, tiles, eta). "sliding", "implicit" and "capped" are f(a, q).
        "sgd" is f(w, x, y, alpha, importance). "td" and "residual-gradient" are
        f(w, x, reward, discount, x_next, alpha, importance).
    level : {"paper", "exact"}
        The default for a candidate is "paper": float32, and right to rounding. "exact" asks what the library meets.
    checks : names, optional
        Only these rows of the matrix.
    device : str
        Such as "cpu", "cuda" or "cuda:1".
    thorough : bool
        Every case in every mode, and every float16 and bfloat16 value.
    ramp : {"paper", "continuous"}
        The candidate's ramp. The default is a layer's own, or else the paper's.
    tiling : (low, high, tiles, eta), optional
        The tiling of a layer that does not have these as attributes.

    Examples
    --------
    >>> import numpy as np
    >>> from fta_conformance import check
    >>> check(lambda a, q: np.minimum(a, 1 / q), backends="numpy", kind="capped").passed
    True
    """
    chosen = cases(
        candidate,
        backends=backends,
        kind=kind,
        level=level,
        checks=checks,
        device=device,
        thorough=thorough,
        ramp=ramp,
        tiling=tiling,
    )
    return report(chosen, (case.run() for case in chosen))
