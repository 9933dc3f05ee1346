"""Step rules and updates as they are printed, in decimal arithmetic with far more digits than any float."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal

PRECISE = Context(prec=70)
"""Everything here is to be called under `decimal.localcontext(PRECISE)`."""

SUBSTEPS, NORMALIZED_EPS, TAU = 5, 0.5, 0.25
_ZERO, _ONE = Decimal(0), Decimal(1)

Vector = Sequence[Decimal]


@dataclass(frozen=True)
class Example:
    """One learner's weights and one transition. For SGD, `y` is the target, and otherwise the reward."""

    w: Vector
    x: Vector
    y: Decimal
    discount: Decimal
    x_next: Vector
    alpha: Decimal
    importance: Decimal


@dataclass(frozen=True)
class Variant:
    """One of the updates: its method is "sgd", "td" or "residual-gradient"."""

    method: str
    rule: str = "sliding"
    loss: str = "squared"
    sparse: bool = False

    def __str__(self) -> str:
        return f"{self.method}, {self.rule} rule, {self.loss} loss" + (", sparse" if self.sparse else "")


def dot(a: Vector, b: Vector) -> Decimal:
    return sum((p * q for p, q in zip(a, b, strict=True)), _ZERO)


def _expm1(u: Decimal) -> Decimal:
    if abs(u) < Decimal("1e-15"):
        return u * (1 + u / 2 * (1 + u / 3 * (1 + u / 4)))
    return u.exp() - 1 if u > -1000 else -_ONE


def rule(name: str, a: Decimal, q: Decimal) -> Decimal:
    if name == "normalized":
        return a / (Decimal(NORMALIZED_EPS) + q)
    if name == "plain" or q == 0:
        return a
    if name == "sliding":
        return -_expm1(-a * q) / q
    if name == "implicit":
        return a / (1 + a * q)
    if name == "capped":
        return min(a, 1 / q)
    size = _ZERO
    for _ in range(SUBSTEPS):
        size += a / SUBSTEPS * (1 - size * q)
    return size


def _logistic_gain(margin: Decimal, budget: Decimal) -> Decimal:
    """The u with u + exp(margin) * (exp(u) - 1) = budget, by Newton's method from above."""
    odds = margin.exp()
    u = min(budget / (1 + odds), (2 + budget / odds).ln())
    while True:
        step = (u + odds * _expm1(u) - budget) / (1 + odds * u.exp())
        if step <= u * Decimal("1e-45"):
            return u
        u -= step


def size(variant: Variant, a: Decimal, q: Decimal, prediction: Decimal, y: Decimal) -> Decimal:
    """The multiple of the direction that is added to the weights."""
    if variant.loss == "squared":
        return rule(variant.rule, a, q) * (y - prediction)
    plain = variant.rule == "plain" or q == 0
    if variant.loss == "logistic":
        return y * (a / (1 + (y * prediction).exp()) if plain else _logistic_gain(y * prediction, a * q) / q)
    if variant.loss == "hinge":
        sign, slope, gap = y, _ONE, max(_ZERO, 1 - y * prediction)
    elif y > prediction:
        sign, slope, gap = _ONE, Decimal(TAU), y - prediction
    else:
        sign, slope, gap = -_ONE, 1 - Decimal(TAU), prediction - y
    return _ZERO if gap == 0 else sign * (a * slope if plain else min(a * slope, gap / q))


def difference(example: Example) -> Vector:
    return [x - example.discount * x_next for x, x_next in zip(example.x, example.x_next, strict=True)]


def change(variant: Variant, example: Example, prediction_error: Decimal = _ZERO) -> Vector:
    """What one update adds to the weights."""
    predicted = example.x if variant.method == "sgd" else difference(example)
    direction = predicted if variant.method == "residual-gradient" else example.x
    prediction = dot(example.w, predicted) + prediction_error
    multiple = size(variant, example.alpha * example.importance, dot(direction, direction), prediction, example.y)
    return [multiple * each for each in direction]


def updated(variant: Variant, example: Example) -> Vector:
    return [w + step for w, step in zip(example.w, change(variant, example), strict=True)]


def largest_term(variant: Variant, example: Example) -> Decimal:
    """The size that rounding is measured against: the largest weight or change, counting the prediction's terms.

    A prediction is a sum, so it is only as accurate as its terms, however small it turns out.
    """
    terms = dot([abs(w) for w in example.w], [abs(x) for x in example.x])
    if variant.method != "sgd":
        terms += example.discount * dot([abs(w) for w in example.w], [abs(x) for x in example.x_next])
    nudge = Decimal("1e-20")
    steps = zip(change(variant, example), change(variant, example, terms * nudge), strict=True)
    return max(*map(abs, example.w), *(abs(step) + abs(nudged - step) / nudge for step, nudged in steps))


def gradients(variant: Variant, example: Example, cotangent: Vector) -> tuple[Vector, Decimal]:
    """The gradients of cotangent · (new weights) in w and in alpha, by central differences."""
    h = Decimal("1e-20")

    def slope(ahead: Example, behind: Example, distance: Decimal) -> Decimal:
        return (dot(cotangent, change(variant, ahead)) - dot(cotangent, change(variant, behind))) / (2 * distance)

    def moved(i: int, by: Decimal) -> Example:
        return replace(example, w=[w + by * (i == j) for j, w in enumerate(example.w)])

    in_w = [direct + slope(moved(i, h), moved(i, -h), h) for i, direct in enumerate(cotangent)]
    alpha = example.alpha
    return in_w, slope(replace(example, alpha=alpha * (1 + h)), replace(example, alpha=alpha * (1 - h)), alpha * h)
