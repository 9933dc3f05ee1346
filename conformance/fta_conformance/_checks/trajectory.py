"""Ten thousand updates in a row, where a bias too small to see in one step would add up."""

from dataclasses import replace
from decimal import Context, localcontext
from functools import cache
from typing import Any

import numpy as np

from fta_conformance._candidates import subjects
from fta_conformance._checks.updates import require_right_updates
from fta_conformance._reference.floats import FLOAT32, FLOAT64
from fta_conformance._reference.updates import Variant, updated
from fta_conformance._trials.trial import Trial, longdouble
from fta_conformance._trials.update_examples import Batch, batch

_STEPS, _SEGMENTS, _ULPS = 10_000, 100, 64


@cache
def _stream() -> Batch:
    stream = batch("usual", _STEPS)
    return stream._replace(alpha=stream.alpha / 16)


@cache
def _exact_weights(variant: Variant) -> Any:
    """The weights at the start, and at the end of each segment."""
    with localcontext(Context(prec=40)):
        examples = list(_stream().exact())
        weights = [examples[0].w]
        for example in examples:
            weights.append(updated(variant, replace(example, w=weights[-1])))
    return longdouble(weights[:: _STEPS // _SEGMENTS])


def trajectory(trial: Trial) -> None:
    require_right_updates(trial)
    variant = Variant("td" if trial.candidate is None else trial.kind)
    exact, step = _exact_weights(variant), subjects.updates(trial.candidate, (variant,))
    for dtype in trial.formats((FLOAT32, FLOAT64), 1, 1):
        if trial.thorough or trial.mode.loops_quickly:
            start, stream, expected = exact[0], list(_stream()[1:]), exact[-1]
        else:  # Segments of the run form one batch, each starting from the exact weights.
            start, expected = exact[:-1], exact[1:]
            stream = [field.reshape(_SEGMENTS, -1, *field.shape[1:]).swapaxes(0, 1) for field in _stream()[1:]]
        start = start.astype(dtype.name)
        actual = np.atleast_2d(trial.loop(step, start, stream, dtype))
        bound = _ULPS, np.abs(exact).max(), dtype
        trial.within(f"{_STEPS:,} updates ({variant})", {"w": start}, np.atleast_2d(expected), actual, bound)
