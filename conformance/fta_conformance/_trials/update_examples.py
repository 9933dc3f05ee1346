"""The examples that updates are checked on, one for each learner."""

from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fta_conformance._candidates import subjects
from fta_conformance._reference import updates as reference
from fta_conformance._reference.floats import FLOAT32, Format
from fta_conformance._trials.probes import generator
from fta_conformance._trials.trial import Trial, check_shape, longdouble

LEARNERS, FEATURES = 64, 5


class Batch(NamedTuple):
    """The fields of `reference.Example`, as arrays with a first axis of learners."""

    w: Any
    x: Any
    y: Any
    discount: Any
    x_next: Any
    alpha: Any
    importance: Any

    def exact(self) -> Iterator[reference.Example]:
        for row in zip(*(field.tolist() for field in self), strict=True):
            fields: list[Any] = [list(map(Decimal, each)) if isinstance(each, list) else Decimal(each) for each in row]
            yield reference.Example(*fields)

    def shown(self, variant: reference.Variant) -> dict[str, Any]:
        """The arguments of this update, under the names that it has for them."""
        if variant.method == "sgd":
            return {name: field for name, field in self._asdict().items() if name not in ("discount", "x_next")}
        return {name.replace("y", "reward"): field for name, field in self._asdict().items()}


def _single(batch: Batch) -> Batch:
    """Numbers that float32 holds, so that one exact answer serves both dtypes."""
    return Batch(*(np.asarray(field, np.float32) for field in batch))


@cache
def batch(name: str, learners: int = LEARNERS) -> Batch:
    """Targets are ±1, which suits every loss.

    "usual" has alpha * importance * q from about 0.01 to 100. "wide" has 1e-12 to 1e6, with zero weights in every
    other row, so that a small step is not lost beside them. "zero" has no features, and "extreme" crosses importances
    of 0, 1e-30 and 1e30 with features of 0, 1e-20 and 1e20.
    """
    random = generator("updates", name)
    w, x, x_next = np.round(random.standard_normal((3, learners, FEATURES)) / 2, 2)
    y, discount = random.choice([-1, 1], learners), random.choice([0, 0.5, 0.9, 0.99], learners)
    alpha, importance = random.choice([0.02, 0.1, 0.5, 2], learners), random.choice([0.3, 1, 2.5, 20], learners)
    if name == "wide":
        w[::2], importance = 0, 10 ** random.uniform(-10, 5, learners)
    elif name == "zero":
        x, x_next = 0 * x, 0 * x_next
    elif name == "extreme":
        importance, size = np.resize(list(product((0, 1e-30, 1, 1e30), (0, 1e-20, 1, 1e20))), (learners, 2)).T
        w[: learners // 2] = 0
        w, x, x_next = w / np.maximum(size, 1)[:, None], x * size[:, None], x_next * size[:, None]
    return _single(Batch(w, x, y, discount, x_next, alpha, importance))


@cache
def sparse_batch() -> tuple[Batch, list[Any]]:
    """Dense examples, and the same features as indices and values, with repeats and padding."""
    random, parts, dense = generator("sparse"), [], []
    for _ in range(2):
        indices, values = random.integers(FEATURES, size=(LEARNERS, 4)), random.integers(-8, 9, (LEARNERS, 4)) / 8
        parts += [indices, values.astype(np.float32)]
        dense.append(np.einsum("lm,lmn->ln", values, np.eye(FEATURES)[indices]))
    return _single(batch("wide")._replace(x=dense[0], x_next=dense[1])), parts


def answers(variant: reference.Variant, examples: Batch) -> tuple[Any, Any]:
    """The exact new weights, and for each learner the size that their rounding is measured against."""
    with localcontext(reference.PRECISE):
        exact = list(examples.exact())
        sizes = [[float(reference.largest_term(variant, example))] for example in exact]
        return longdouble([reference.updated(variant, example) for example in exact]), np.array(sizes)


def run(
    trial: Trial,
    variants: tuple[reference.Variant, ...],
    examples: Batch,
    dtype: Format = FLOAT32,
    parts: Sequence[Any] = (),
) -> list[Any]:
    """Each variant's new weights. At the paper level a candidate gets one learner at a time."""
    function = subjects.updates(trial.candidate, variants)
    if trial.exact:
        return trial.call(function, [*examples, *parts], dtype)
    rows = [trial.call(function, row, dtype)[0] for row in zip(*examples, strict=True)]
    check_shape("The new weights", {"w": examples.w[0]}, examples.w[0], rows[0])
    return [np.stack(rows)]
