"""A few transitions of TD(λ) in a row, and their gradients, against the forward view.

A trace is never looked at, so a candidate may keep whatever it likes in it.
"""

from collections.abc import Callable
from decimal import Decimal, localcontext
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from fta_conformance._candidates.subjects import Candidate, library_rule
from fta_conformance._findings import Finding, Mismatch
from fta_conformance._modes.base import Function
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._reference.traces import Transition, forward_view
from fta_conformance._reference.updates import PRECISE
from fta_conformance._trials.probes import generator
from fta_conformance._trials.trial import Trial, check_shape, decimals, longdouble
from fta_conformance._trials.update_examples import FEATURES

_ULPS, _GRADIENT_ULPS, _PAPER_ULPS = 32, 64, 1024
_STEPS, _PER_STAGE = 5, 6
_STAGES = (
    "at λ = 0",
    "on policy, with one λ and one discount",
    "with a λ and a discount for each step, and episodes that end",
    "off policy, with importances",
    "where x is not the last x_next, as in Q(λ)",
    "with α from 1e-9 to 1e9, and features of 0",
)
"""Each stage adds one thing to the one before, so the first that fails says where to look."""


class Variant(NamedTuple):
    rule: str = "sliding"
    rates: bool = False
    sparse: bool = False

    def __str__(self) -> str:
        return f"{self.rule} rule" + ", with rates" * self.rates + ", sparse" * self.sparse


_VARIANTS = (Variant(), Variant(rates=True, sparse=True), Variant("capped", rates=True), Variant("implicit"))


class Runs(NamedTuple):
    """`w` and `rates` have shape (learners, features). In the others, the learners' axis is followed by the steps'."""

    w: Any
    rates: Any
    x: Any
    reward: Any
    discount: Any
    x_next: Any
    alpha: Any
    lam: Any
    rho: Any
    importance: Any


@cache
def _runs() -> Runs:
    random, learners = generator("traces"), len(_STAGES) * _PER_STAGE
    stage = np.arange(learners)[:, None] // _PER_STAGE

    def from_stage(first: int, choices: list[float], before: float) -> Any:
        return np.where(stage >= first, random.choice(choices, (learners, _STEPS)), before)

    states, others = random.integers(-8, 9, (2, learners, _STEPS + 1, FEATURES)) / 8
    states[-_PER_STAGE:, 2] = 0
    runs = Runs(
        w=random.integers(-8, 9, (learners, FEATURES)) / 8,
        rates=random.choice([0, 0.25, 1, 3], (learners, FEATURES)),
        x=states[:, :-1],
        reward=random.choice([-1, 0.5, 1], (learners, _STEPS)),
        discount=from_stage(2, [0, 0.5, 0.9, 1], 0.9),
        x_next=np.where(stage[..., None] >= 4, others[:, 1:], states[:, 1:]),
        alpha=random.choice([0.1, 0.5, 2], (learners, 1)) * from_stage(5, [1e-9, 1e-3, 1e3, 1e9], 1),
        lam=from_stage(2, [0, 0.5, 0.8, 1], 0.8) * (stage > 0),
        rho=from_stage(3, [0, 0.5, 1, 1.5, 2], 1),
        importance=from_stage(3, [0, 0.3, 1, 20], 1),
    )
    return Runs(*(np.asarray(field, np.float32) for field in runs))


def exact_weights(variant: Variant, runs: Runs) -> Any:
    """The weights after each step as Decimals, with shape (learners, steps, features)."""
    weights = []
    with localcontext(PRECISE):
        for w, rates, *fields in zip(*map(decimals, runs), strict=True):
            transitions = [Transition(*each) for each in zip(*fields, strict=True)]
            weights.append(forward_view(variant.rule, w, rates if variant.rates else 0 * rates + 1, transitions))
    return np.array(weights, object)


@cache
def _answers(variant: Variant) -> Any:
    return longdouble(exact_weights(variant, _runs()))


@cache
def _slopes() -> tuple[Any, Any]:
    """The slopes of the last weights' sum, as every log(alpha) rises and as every λ does, by central differences."""
    h, runs = Decimal("1e-20"), Runs(*map(decimals, _runs()))

    def slope(name: str, moved: Callable[[Decimal], Any]) -> Any:
        up, down = (exact_weights(Variant(), runs._replace(**{name: moved(by)})) for by in (h, -h))
        return longdouble((up - down)[:, -1].sum(axis=-1) / (2 * h))

    with localcontext(PRECISE):
        return slope("alpha", lambda by: runs.alpha * (1 + by)), slope("lam", lambda by: runs.lam + by)


def _library_update(variant: Variant, rates: Any, order: Any) -> Callable[..., Any]:
    import fta

    def features(x: Any) -> Any:
        return fta.Sparse(order, x) if variant.sparse else x

    options = {"rule": library_rule(variant.rule), "rates": rates if variant.rates else None}

    def update(w: Any, trace: Any, x: Any, reward: Any, discount: Any, x_next: Any, *numbers: Any) -> Any:
        named = dict(zip(("alpha", "lam", "rho", "importance"), numbers, strict=True))
        return fta.td_lambda_update(w, trace, features(x), reward, discount, features(x_next), **named, **options)

    return update


@cache
def _subject(candidate: Candidate, variant: Variant) -> Function:
    """The weights after each step, from the fields of `Runs` with the steps' axis first, and any sparse indices."""

    def weights(w: Any, rates: Any, *fields: Any) -> tuple[Any, ...]:
        update = candidate or _library_update(variant, rates, fields[-1])
        history, trace = [w], None
        for t in range(_STEPS):
            result = update(history[-1], trace, *[field[t, ...] for field in fields[: len(Transition._fields)]])
            if not isinstance(result, tuple | list) or len(result) != 2:
                found = type(result).__name__
                raise Mismatch(Finding("The result is no pair.", "wrong type", None, "(w, trace)", found))
            history.append(result[0])
            trace = result[1]
        return tuple(history[1:])

    return weights


def _arguments(variant: Variant) -> list[Any]:
    runs, indices = _runs(), []
    if variant.sparse:  # Out of order, and with the first feature split between two entries.
        order, share = np.array([0, *range(FEATURES)[::-1]]), np.array([0.25, *[1] * (FEATURES - 1), 0.75], np.float32)
        runs = runs._replace(x=runs.x[..., order] * share, x_next=runs.x_next[..., order] * share)
        indices = [np.tile(order, (len(runs.w), 1))]
    return [*runs[:2], *(field.swapaxes(0, 1) for field in runs[2:]), *indices]


def _one_by_one(trial: Trial, dtype: Format) -> Any:
    """As `_weights`, through the library's loop for one learner, which takes numbers rather than arrays."""
    update = _library_update(Variant(), None, None)
    subject = _subject.__wrapped__(lambda w, trace, *now: update(w, trace, *[each[()] for each in now]), Variant())
    return np.array([trial.call(subject, row, dtype) for row in zip(*_runs(), strict=True)])


def _weights(trial: Trial, variant: Variant, dtype: Format) -> Any:
    """Shape (learners, steps, features). At the paper level a candidate gets one learner at a time."""
    subject = _subject(trial.candidate, variant)
    if trial.exact:
        found = trial.call(subject, _arguments(variant), dtype)
        check_shape("The new weights", {"w": _runs().w}, _runs().w, found[0])
        return np.stack(found, axis=1)
    rows = [trial.call(subject, row, dtype) for row in list(zip(*_runs(), strict=True))[:-_PER_STAGE]]
    check_shape("The new weights", {"w": _runs().w[0]}, _runs().w[0], rows[0][0])
    return np.array(rows)


def _cause(rows: slice, actual: Any, _wrong: Any) -> str | None:
    runs = Runs(*(field[rows] for field in _runs()))
    mistakes = [
        ("plain step", Variant("plain"), runs),
        *(("another rule", Variant(name), runs) for name in ("implicit", "capped")),
        ("importance ignored", Variant(), runs._replace(importance=np.ones_like(runs.importance))),
    ]
    for name, variant, wrong_runs in mistakes:
        if np.allclose(actual, exact_weights(variant, wrong_runs).astype(float), 1e-3, 1e-4):
            return name
    return None


def _sizes(variant: Variant) -> Any:
    """For each learner, its largest weight or reward, which rounding is measured against."""
    return np.maximum(np.abs(_answers(variant)).max(axis=(1, 2)), 1)


def _compare(trial: Trial, variant: Variant, dtype: Format, actual: Any) -> None:
    ulps = _ULPS if trial.exact else _PAPER_ULPS
    for first, stage in zip(range(0, len(actual), _PER_STAGE), _STAGES, strict=False):
        rows = slice(first, first + _PER_STAGE)
        given = {name: field[rows] for name, field in _runs()._asdict().items() if variant.rates or name != "rates"}
        cause = partial(_cause, rows, actual[rows]) if variant == Variant() else None
        what, bound = f"TD(λ) {stage} ({variant})", (ulps, _sizes(variant)[rows, None, None], dtype)
        trial.within(what, given, _answers(variant)[rows], actual[rows], bound, cause)


def _compare_gradients(trial: Trial, dtype: Format) -> None:
    runs = _runs()
    only_last = [np.full_like(runs.w, t == _STEPS - 1) for t in range(_STEPS)]
    _, (gradients,) = trial.pull(_subject(trial.candidate, Variant()), _arguments(Variant()), [only_last], dtype)
    found = Runs(*gradients)
    by_step = {"log(alpha)": found.alpha * runs.alpha.T, "lam": found.lam}
    for (name, terms), expected in zip(by_step.items(), _slopes(), strict=True):
        cause = None if terms.any() else "no gradient"
        bound = _GRADIENT_ULPS, np.maximum(FEATURES * _sizes(Variant()), np.abs(expected)), dtype
        what = f"The gradient of TD(λ) in {name}"
        trial.within(what, {"alpha": runs.alpha, "lam": runs.lam}, expected, terms.sum(axis=0), bound, cause)


def traces(trial: Trial) -> None:
    for dtype in trial.formats((FLOAT32, FLOAT64), 1, 1):
        for variant in trial.some(_VARIANTS, 2, 1) if trial.candidate is None else _VARIANTS[:1]:
            _compare(trial, variant, dtype, _weights(trial, variant, dtype))
        if trial.mode.name == "kernel":
            _compare(trial, Variant(), dtype, _one_by_one(trial, dtype))
        if trial.exact and trial.differentiates:
            _compare_gradients(trial, dtype)
