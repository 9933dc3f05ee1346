"""Single updates and their gradients, against the high-precision reference."""

from dataclasses import replace
from decimal import Decimal, localcontext
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from fta_conformance._candidates import subjects
from fta_conformance._findings import Mismatch, Skip
from fta_conformance._reference import updates as reference
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._reference.updates import Variant
from fta_conformance._trials.probes import generator
from fta_conformance._trials.trial import Trial, longdouble
from fta_conformance._trials.update_causes import update_cause
from fta_conformance._trials.update_examples import FEATURES, LEARNERS, Batch, answers, batch, run, sparse_batch

ULPS, _GRADIENT_ULPS, _PAPER_ULPS = 16, 32, 1024

METHODS = tuple(Variant(method) for method in ("sgd", "td", "residual-gradient"))
_LOSSES = tuple(
    Variant("sgd", rule, loss) for rule in ("sliding", "plain") for loss in ("logistic", "hinge", "quantile")
)
_RULES = tuple(Variant("sgd", rule) for rule in ("substeps", "plain", "implicit", "capped", "normalized"))
_SPARSE = tuple(replace(variant, sparse=True) for variant in reversed(METHODS))


def variants_of(trial: Trial) -> tuple[Variant, ...]:
    return (
        (Variant(trial.kind),) if trial.candidate is not None else tuple(trial.some(METHODS + _LOSSES + _RULES, 6, 2))
    )


def _applies(variant: Variant, name: str) -> bool:
    """Plain steps and sub-steps overshoot, and then overflow, by design."""
    return name in ("usual", "zero") or (variant.rule != "substeps" and (name, variant.rule) != ("extreme", "plain"))


@cache
def _answers(variant: Variant, name: str) -> tuple[Any, Any]:
    return answers(variant, sparse_batch()[0] if variant.sparse else batch(name))


def _one_by_one(trial: Trial, variants: tuple[Variant, ...], arrays: list[Any], dtype: Format) -> Any:
    """One learner has loops of its own, and in a batch a single extreme row takes all the others off the loops."""
    function = subjects.updates(None, variants)

    def each_alone(*fields: Any) -> list[Any]:
        return list(np.stack([function(*row) for row in zip(*fields, strict=True)], axis=1))

    return trial.call(each_alone, arrays, dtype)


def _compare(trial: Trial, variants: tuple[Variant, ...], name: str, dtype: Format) -> None:
    examples, parts = sparse_batch() if variants[0].sparse else (batch(name), [])
    results = list(zip(variants, run(trial, variants, examples, dtype, parts), strict=True))
    if trial.mode.name == "kernel":
        results += zip(variants, _one_by_one(trial, variants, [*examples, *parts], dtype), strict=True)
    for variant, actual in results:
        if not _applies(variant, name):
            continue
        expected, size = _answers(variant, name)
        bound = ULPS if trial.exact else _PAPER_ULPS, size, dtype
        cause = partial(update_cause, variant, name, examples, actual)
        trial.within(f"The update ({variant})", examples.shown(variant), expected, actual, bound, cause)


def require_right_updates(trial: Trial) -> None:
    if trial.candidate is not None:
        try:
            _compare(replace(trial, notes=[]), variants_of(trial), "usual", FLOAT32)
        except Mismatch:
            raise Skip("The updates are wrong.") from None


def _tabular_and_emphatic(trial: Trial, dtype: Format) -> None:
    """Both are linear TD: on one-hot features with q = kappa, and with the follow-on trace as the importance."""
    import fta

    examples, random = batch("wide"), generator("tabular")
    state, state_next = random.integers(FEATURES, size=(2, LEARNERS))
    kappa, trace = random.choice([0.25, 1, 4], FEATURES), random.choice([0.5, 2, 64], LEARNERS)

    def both(w: Any, x: Any, y: Any, discount: Any, x_next: Any, alpha: Any, rho: Any, *rest: Any) -> Any:
        state, state_next, kappa, trace = rest
        table = fta.tabular_td_update(w, state, y, discount, state_next, alpha=alpha * rho, kappa=kappa)
        importance = fta.follow_on(trace, rho, discount) * rho
        return table, fta.td_update(w, x, y, discount, x_next, alpha=alpha, importance=importance)

    table, emphatic = trial.call(both, [*examples, state, state_next, kappa, trace], dtype)
    # Features of length sqrt(kappa), on weights divided by it, change the weights by sqrt(kappa) times too much.
    root, hot = np.sqrt(kappa[state])[:, None], np.eye(FEATURES)
    expected, size = answers(
        METHODS[1], examples._replace(w=examples.w / root, x=hot[state] * root, x_next=hot[state_next] * root)
    )
    expected = examples.w + (expected - examples.w / root) / root
    given = examples.shown(METHODS[1]) | {"state": state, "state_next": state_next, "kappa": kappa}
    trial.within("Tabular TD", given, expected, table, (ULPS, size * np.maximum(root, 1 / root), dtype))
    rho = examples.importance.astype(float)
    expected, size = answers(METHODS[1], examples._replace(importance=(examples.discount * rho * trace + 1) * rho))
    trial.within("Emphatic TD", examples.shown(METHODS[1]) | {"trace": trace}, expected, emphatic, (ULPS, size, dtype))


def updates(trial: Trial) -> None:
    variants = variants_of(trial)
    if not trial.exact:
        _compare(trial, variants, "usual", FLOAT32)
        try:
            _compare(replace(trial), variants, "zero", FLOAT32)
        except Mismatch as mismatch:  # The thesis leaves the step undefined there.
            trial.note(mismatch.finding)
        return
    for dtype in trial.formats((FLOAT32, FLOAT64), 1, 1):
        for name in ("usual", "wide", "zero", "extreme"):
            _compare(trial, variants, name, dtype)
        if trial.candidate is None and (trial.thorough or trial.mode.cost < 2):
            _compare(trial, tuple(trial.some(_SPARSE, 1)), "wide", dtype)
            _tabular_and_emphatic(trial, dtype)


@cache
def _cotangent() -> Any:
    return generator("cotangent").integers(-8, 9, (LEARNERS, FEATURES)) / 4


@cache
def _gradients(variant: Variant, name: str) -> tuple[Any, Any]:
    with localcontext(reference.PRECISE):
        pairs = zip(batch(name).exact(), _cotangent().tolist(), strict=True)
        both = [reference.gradients(variant, example, list(map(Decimal, row))) for example, row in pairs]
    return longdouble([in_w for in_w, _ in both]), longdouble([in_alpha for _, in_alpha in both])


def _compare_gradients(trial: Trial, variant: Variant, name: str, dtype: Format, found: Batch) -> None:
    examples, (in_w, in_alpha) = batch(name), _gradients(variant, name)
    terms = np.abs(_cotangent()).sum(axis=1)
    missing = name == "usual" and not found.alpha.any()
    cause = "no gradient" if missing else "division by zero" if name == "zero" else None
    given, what = examples.shown(variant), f"The gradient of the update ({variant}) in"
    w_size = np.maximum(terms, np.abs(in_w).max(axis=1))[:, None]
    trial.within(f"{what} w", given, in_w, found.w, (_GRADIENT_ULPS, w_size, dtype), cause)
    alpha_size = terms * _answers(variant, name)[1][:, 0] / examples.alpha
    trial.within(f"{what} alpha", given, in_alpha, found.alpha, (_GRADIENT_ULPS, alpha_size, dtype), cause)


def update_gradients(trial: Trial) -> None:
    trial.autodiff()
    require_right_updates(trial)
    variants = variants_of(trial)
    if trial.candidate is None:
        variants = tuple(trial.some([*METHODS, *_LOSSES[:3], *_RULES[2:]], 2, 1))
    for dtype, variant, name in product(trial.formats((FLOAT32, FLOAT64), 1, 1), variants, ("usual", "wide", "zero")):
        _, (found,) = trial.pull(subjects.updates(trial.candidate, (variant,)), batch(name), [[_cotangent()]], dtype)
        _compare_gradients(trial, variant, name, dtype, Batch(*found))
