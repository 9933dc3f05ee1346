"""Naming what is wrong with an update from the weights that it gives."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal, localcontext
from typing import Any

import numpy as np

from fta_conformance._reference import updates as reference
from fta_conformance._reference.updates import Example, Variant, Vector, change, difference, dot
from fta_conformance._trials.update_examples import Batch


def _mistakes(variant: Variant, example: Example) -> Iterator[tuple[str, Vector]]:
    """The change that each well-known mistake would make."""
    right, one = change(variant, example), Decimal(1)
    a = example.alpha * example.importance
    direction = difference(example) if variant.method == "residual-gradient" else example.x
    q = dot(direction, direction)

    def times(factor: Decimal) -> Vector:
        return [factor * each for each in right]

    def with_q(other: Decimal) -> Vector:
        return times(reference.rule("sliding", a, other) / reference.rule("sliding", a, q))

    unweighted = change(variant, replace(example, importance=one))
    yield "plain step", change(replace(variant, rule="plain"), example)
    yield from (("another rule", change(replace(variant, rule=name), example)) for name in ("implicit", "capped"))
    yield "importance ignored", unweighted
    yield "importance outside the rule", [example.importance * each for each in unweighted]
    yield "factor of two", change(variant, replace(example, alpha=2 * example.alpha))
    yield "wrong sign", times(-one)
    yield "not divided by q", times(q)
    yield "norm not squared", with_q(q.sqrt())
    if variant.method != "sgd":
        other = "td" if variant.method == "residual-gradient" else "residual-gradient"
        yield "missing discount", change(variant, replace(example, discount=one))
        yield "rejected q", with_q(dot(difference(example), example.x))
        yield "wrong direction", change(replace(variant, method=other), example)


def update_cause(variant: Variant, name: str, examples: Batch, actual: Any, _wrong: Any) -> str | None:
    """`name` is the batch's. Batches are checked in order, so the earlier ones passed."""
    if variant.rule != "sliding" or variant.loss != "squared":
        return None
    if name != "usual":
        return {"wide": "cancellation", "zero": "division by zero", "extreme": "overflow"}.get(name)
    with localcontext(reference.PRECISE):
        mistakes = [list(_mistakes(variant, example)) for example in examples.exact()]
    for mistake in zip(*mistakes, strict=True):
        weights = examples.w + np.array([steps for _, steps in mistake], float)
        # A wrong formula may be numerically unstable, so a few rows need not match it.
        if np.isclose(actual, weights, 1e-3, 1e-4).all(axis=1).mean() > 0.9:
            return str(mistake[0][0])
    return None
