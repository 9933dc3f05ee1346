"""The step rules, from the smallest steps to the largest."""

from dataclasses import replace
from decimal import Decimal, localcontext
from functools import cache, partial
from typing import Any

import numpy as np

from fta_conformance._candidates import subjects
from fta_conformance._findings import Curve, Mismatch
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._reference.updates import PRECISE, rule
from fta_conformance._trials.probes import generator
from fta_conformance._trials.trial import Trial, check_shape, longdouble

ULPS = 4
NAMES = ("sliding", "implicit", "capped", "normalized")
_PAPER_ULPS = 16  # Of max(step, 1 / q), which leaves room for 1 - exp(-u) typed as it stands.


def arguments(dtype: Format, count: int, *, extreme: bool = True) -> tuple[Any, Any]:
    """a and q. Half of the products are near 1, where methods change over, and the others from 1e-30 to 1e30."""
    random = generator("rules", dtype.name)
    decades = np.where(np.arange(count) % 2 & extreme, 30, 1.5)
    u, q = 10 ** (decades * random.uniform(-1, 1, count)), 10 ** random.uniform(-1, 1, count)
    if extreme:
        q = q**6
        u[:4], q[:4] = (1e-30, 1e30, 1, 0.5), 1
    return (u / q).astype(dtype.name), q.astype(dtype.name)


def exact_steps(name: str, a: Any, q: Any) -> Any:
    with localcontext(PRECISE):
        return longdouble([rule(name, Decimal(x), Decimal(y)) for x, y in zip(a.tolist(), q.tolist(), strict=True)])


@cache
def _case(name: str, dtype: Format, count: int, extreme: bool) -> tuple[Any, Any, Any]:
    a, q = arguments(dtype, count, extreme=extreme)
    return a, q, exact_steps(name, a, q)


def _cause(name: str, a: Any, q: Any, expected: Any, actual: Any, wrong: Any) -> str | None:
    u = a.astype(float) * q
    mistakes = {
        "plain step": [a],
        "not divided by q": [expected * q],
        "factor of two": [exact_steps(name, 2 * a, q)],
        "wrong sign": [-expected],
        "another rule": [exact_steps(other, a, q) for other in NAMES if other != name],
    }
    usual = (u > 0.01) & (u < 100)
    for cause, steps in mistakes.items():
        if any(np.allclose(actual[usual], each[usual], 1e-3, 0) for each in steps):
            return cause
    return "cancellation" if np.all(u[wrong] < 1) else "overflow" if np.all(u[wrong] > 1e15) else None


def _ratios(a: Any, q: Any, expected: Any, actual: Any) -> Curve:
    u = a.astype(float) * q
    order = np.argsort(u)[:: 1 + len(u) // 400]
    ratio = (actual / expected)[order].astype(float).tolist()
    return Curve("log10(a q)", "step / exact step", np.log10(u[order]).tolist(), [1.0] * len(order), ratio)


def _at_zero(trial: Trial, names: tuple[str, ...], dtype: Format, a: Any) -> None:
    """The limit at q = 0, which the thesis leaves undefined. So it is only noted at the paper level."""
    q = np.zeros_like(a)
    try:
        for name, actual in zip(names, trial.call(subjects.rules(trial.candidate, names), [a, q], dtype), strict=True):
            expected = exact_steps(name, a, q)
            trial.within(f"The {name} step at q = 0", {"a": a, "q": q}, expected, actual, (ULPS, expected, dtype))
    except Mismatch as mismatch:
        finding = replace(mismatch.finding, cause="division by zero")
        if trial.exact:
            raise Mismatch(finding) from None
        trial.note(finding)


def step_rules(trial: Trial) -> None:
    names = NAMES if trial.candidate is None else (trial.kind,)
    count = 20_000 if trial.thorough else 1000
    for dtype in trial.formats((FLOAT32, FLOAT64), 2, 1):
        a, q, _ = _case(names[0], dtype, count, trial.exact)
        for name, actual in zip(names, trial.call(subjects.rules(trial.candidate, names), [a, q], dtype), strict=True):
            expected = _case(name, dtype, count, trial.exact)[2]
            bound = (ULPS, expected, dtype) if trial.exact else (_PAPER_ULPS, np.maximum(expected, 1 / q), dtype)
            cause = partial(_cause, name, a, q, expected, actual)
            check_shape(f"The {name} step", {"a": a, "q": q}, expected, actual)
            try:
                trial.within(f"The {name} step", {"a": a, "q": q}, expected, actual, bound, cause)
            except Mismatch as mismatch:
                raise Mismatch(replace(mismatch.finding, curve=_ratios(a, q, expected, actual))) from None
        _at_zero(trial if trial.exact else replace(trial, largest_error=0.0), names, dtype, a)
