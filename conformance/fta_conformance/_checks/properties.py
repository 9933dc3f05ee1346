"""What the thesis claims of a sliding step, checked on the code's own results."""

from typing import Any

import numpy as np

from fta_conformance._checks.updates import require_right_updates, variants_of
from fta_conformance._reference.floats import FLOAT32
from fta_conformance._reference.updates import SUBSTEPS, Variant
from fta_conformance._trials.trial import Trial
from fta_conformance._trials.update_examples import Batch, answers, batch, run


def _error(variant: Variant, examples: Batch, w: Any) -> Any:
    """The target minus the prediction at `w`. TD's target stays that of the old weights."""
    bootstrap = {"sgd": 0 * w, "td": examples.w, "residual-gradient": w}[variant.method].astype(float)
    target = examples.y + examples.discount * np.vecdot(bootstrap, examples.x_next)
    return target - np.vecdot(w.astype(float), examples.x)


def update_properties(trial: Trial) -> None:
    require_right_updates(trial)
    variants, examples = variants_of(trial), batch("usual")
    ulps = 32 if trial.exact else 2048

    def after(**changes: Any) -> dict[Variant, Any]:
        return dict(zip(variants, run(trial, variants, examples._replace(**changes)), strict=True))

    def holds(claim: str, variant: Variant, expected: Any, actual: Any, size: Any) -> None:
        trial.within(f"{claim} ({variant})", examples.shown(variant), expected, actual, (ulps, size, FLOAT32))

    once, huge = after(), after(importance=examples.importance * 1e6)
    small = after(w=0 * examples.w, alpha=examples.alpha * 2.0**-40) if trial.exact else {}
    first = after(importance=examples.importance / 4)
    for variant in (each for each in variants if each.rule == "sliding"):
        size = answers(variant, examples)[1]
        if variant.loss == "squared":
            before = _error(variant, examples, examples.w)
            for w in (once[variant], huge[variant]):
                past = np.minimum(_error(variant, examples, w) * np.sign(before), 0)
                terms = 1 + (np.abs(w) + np.abs(examples.w)).max(axis=1) * np.abs([examples.x, examples.x_next]).sum(
                    (0, 2)
                )
                holds("The distance past the target", variant, 0 * past, past, terms)
        if small:
            tiny = examples._replace(w=0 * examples.w, alpha=examples.alpha * 2.0**-40)
            plain, plain_size = answers(Variant(variant.method, "plain", variant.loss), tiny)
            holds("A tiny step beside a plain one", variant, plain, small[variant], plain_size)
        if variant.method != "td":
            twice = after(w=first[variant].astype(np.float32), importance=examples.importance * 0.75)[variant]
            holds("Two updates beside one with their summed importance", variant, once[variant], twice, size)

    if Variant("sgd", "substeps") in variants:
        # Sub-steps that overshoot magnify each other's rounding, so keep each of them short of the target.
        alpha = np.minimum(examples.alpha, 1 / (examples.importance * np.vecdot(examples.x, examples.x)))
        w, variant = examples.w, Variant("sgd", "substeps")
        for _ in range(SUBSTEPS):
            w = after(w=w, alpha=alpha / SUBSTEPS)[Variant("sgd", "plain")]
        size = answers(variant, examples._replace(alpha=alpha))[1]
        holds(f"{SUBSTEPS} real sub-steps", variant, w, after(alpha=alpha)[variant], size)
