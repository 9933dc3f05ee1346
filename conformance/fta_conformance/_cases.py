"""Choosing the checks to run, and running one."""

import os
import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from fta_conformance import _checks, _modes
from fta_conformance._candidates.activations import RAMPS, adapt
from fta_conformance._checks import CHECKS, KINDS
from fta_conformance._findings import Finding, Mismatch, Skip
from fta_conformance._modes import MODES
from fta_conformance._trials.trial import Trial

LEVELS = ("paper", "exact")


@dataclass(frozen=True)
class Result:
    """One check in one mode. Its status is "pass", "note", "skip" or "fail"."""

    check: str
    backend: str
    mode: str
    status: str
    findings: tuple[Finding, ...] = ()
    compared: int = 0
    largest_error: float = 0.0
    shortcuts: tuple[str, ...] = ()


def raised(error: BaseException) -> Finding:
    """An exception as a finding, with the last line of the code under test that it passed through."""
    ours = Path(__file__).parent
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if ours not in Path(frame.filename).parents]
    frames = [frame for frame in frames if "site-packages" not in frame.filename and frame.line] or frames
    where = f" (at {Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return Finding(f"{type(error).__name__}: {str(error).strip()[:1000]}{where}", "raises")


@dataclass(frozen=True)
class Case:
    """One check in one mode, ready to run."""

    check: str
    backend: str
    mode: str
    candidate: Callable[..., Any] | None
    kind: str
    level: str
    device: str
    thorough: bool

    def __str__(self) -> str:
        return f"{self.backend}-{self.mode}-{self.check}"

    def result(self, status: str, *findings: Finding, **measured: Any) -> Result:
        return Result(self.check, self.backend, self.mode, status, findings, **measured)

    def run(self) -> Result:
        try:
            mode = _modes.load(self.backend, self.mode, self.device)
        except Exception as error:
            problem = (
                f"cannot run on {self.device!r}: {error}" if _modes.installed(self.backend) else "is not installed."
            )
            return self.result("fail", Finding(f"The backend {self.backend} {problem}"))
        trial = Trial(mode, self.candidate, self.kind, self.level == "exact", self.thorough)
        kernels = mock.patch.dict(os.environ, FTA_KERNELS="1" if self.mode == "kernel" else "0")
        try:
            if mode.cost > CHECKS[self.check].most_cost and not self.thorough:
                raise Skip("This mode compiles slowly, and runs this check in a thorough run.")
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), kernels:
                _checks.load(self.check)(trial)
            status, findings = "note" if trial.notes else "pass", trial.notes
        except Skip as skip:
            status, findings = "skip", [Finding(str(skip))]
        except Mismatch as mismatch:
            status, findings = "fail", [mismatch.finding]
        except (Exception, SystemExit) as error:
            status, findings = "fail", [raised(error)]
        shortcuts = tuple(mode.shortcuts().values())
        return self.result(
            status, *findings, compared=trial.compared, largest_error=trial.largest_error, shortcuts=shortcuts
        )

    def verify(self) -> None:
        """Run as a test: raise AssertionError on a failure, and `unittest.SkipTest` where the check does not apply."""
        result = self.run()
        if result.status in ("fail", "skip"):
            raise (Skip if result.status == "skip" else AssertionError)(str(result.findings[0]))


def _choose(name: str, chosen: str | Iterable[str], known: Sequence[str]) -> list[str]:
    names = [each.strip() for each in chosen.split(",")] if isinstance(chosen, str) else list(chosen)
    if not names or any(each not in known for each in names):
        raise ValueError(f"{name} must be among {', '.join(known)}, but got {name}={chosen!r}.")
    return [each for each in known if each in names]


def cases(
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
) -> list[Case]:
    """The suite as separate cases, for a test runner. Each has a name, `str(case)`, and a method `verify()`.

    The arguments are those of `check`.

    Examples
    --------
    >>> from fta_conformance import cases
    >>> for case in cases(backends="numpy", checks="step-rules"):
    ...     case.verify()
    ...     print(case)
    numpy-eager-step-rules
    """
    level = level or ("exact" if candidate is None else "paper")
    _choose("kind", [kind], KINDS), _choose("level", [level], LEVELS)
    if candidate is None and (kind, level) != ("fta", "exact"):
        raise ValueError("A kind or the paper level needs a candidate. The library is checked whole, and exactly.")
    if candidate is not None and not callable(candidate):
        raise ValueError(f"The candidate must be a function or a layer, but it is a {type(candidate).__name__}.")
    if candidate is not None and backends is None:
        raise ValueError(f"A candidate needs the backend that it is written for, from {', '.join(MODES)}.")
    _choose("ramp", [ramp or "paper"], RAMPS)
    if candidate is not None and kind == "fta":
        candidate = adapt(candidate, ramp, tiling, device)
    elif ramp is not None or tiling is not None:
        raise ValueError("A ramp or a tiling describes a candidate of the kind fta, and needs one.")
    applicable = [
        name
        for name, check in CHECKS.items()
        if candidate is None or (kind in check.kinds and (check.paper_level or level == "exact"))
    ]
    chosen = filter(_modes.installed, MODES) if backends is None else _choose("backends", backends, list(MODES))
    return [
        Case(check, backend, mode, candidate, kind, level, device, thorough)
        for backend in chosen
        for mode in _modes.modes_of(backend, library=candidate is None)[: None if level == "exact" else 1]
        for check in (applicable if checks is None else _choose("checks", checks, applicable))
        if mode != "kernel" or backend in CHECKS[check].kernels
    ]
