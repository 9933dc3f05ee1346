"""`td_lambda_step` against the forward view.

Until the horizon is reached the two are equal but for rounding. After that, if the trace fades by a factor of at most g
a step, the steps that it has dropped may be worth g ** horizon / (1 - g) of the largest weight.
"""

from functools import cache
from typing import Any

import numpy as np

from fta_conformance._checks.traces import Runs, Variant, exact_weights
from fta_conformance._reference.floats import FLOAT32, FLOAT64
from fta_conformance._reference.traces import Transition
from fta_conformance._trials.probes import generator
from fta_conformance._trials.trial import Trial, longdouble

_ULPS = 32
_LEARNERS, _FEATURES, _ACTIVE, _HORIZON, _STEPS = 12, 7, 3, 8, 20


@cache
def _stream() -> dict[str, Any]:
    """Each array has an axis of learners. All but `rates` have one of steps before it. Indices repeat."""
    random, shape = generator("horizon"), (_STEPS, _LEARNERS)
    indices = random.integers(_FEATURES, size=(_STEPS + 1, _LEARNERS, _ACTIVE))
    values = random.integers(-2, 9, indices.shape) / 8
    is_off_policy = np.arange(_LEARNERS) % 2
    floats = {
        "rates": random.choice([0.25, 1, 3], (_LEARNERS, _FEATURES)),
        "x": values[:-1],
        "x_next": values[1:],
        "reward": random.choice([-1, 0.5, 1], shape),
        "discount": random.choice([0, 0.5, 0.75], shape, p=[0.05, 0.15, 0.8]),
        "alpha": np.broadcast_to(np.repeat([0.02, 0.3, 2, 1e9], _LEARNERS // 4), shape),
        "lam": np.broadcast_to(np.resize([0.25, 0.5, 0.75], _LEARNERS), shape),
        "rho": np.where(is_off_policy, random.choice([0.5, 1, 1.25], shape), 1),
        "importance": np.where(is_off_policy, random.choice([0, 0.3, 1, 20], shape), 1),
    }
    return {name: each.astype(np.float32) for name, each in floats.items()} | {"at": indices[:-1], "to": indices[1:]}


@cache
def _answers() -> Any:
    """The weights after each step, with shape (learners, steps, features)."""
    stream, hot = _stream(), np.eye(_FEATURES)
    dense = {x: np.einsum("tlm,tlmn->tln", stream[x], hot[stream[at]]) for x, at in (("x", "at"), ("x_next", "to"))}
    by_learner = ((stream | dense)[name].swapaxes(0, 1) for name in Transition._fields)
    runs = Runs(np.zeros((_LEARNERS, _FEATURES)), stream["rates"], *by_learner)
    return longdouble(exact_weights(Variant(rates=True), runs))


def _step(w: Any, *arrays: Any) -> tuple[Any, ...]:
    import fta

    trace, now = fta.SparseTrace(*arrays[:4]), dict(zip(_stream(), arrays[4:], strict=True))
    x, x_next = fta.Sparse(now.pop("at"), now.pop("x")), fta.Sparse(now.pop("to"), now.pop("x_next"))
    step, trace = fta.td_lambda_step(w, trace, x=x, x_next=x_next, horizon=_HORIZON, **now)
    return fta.add_step(w * 1, step), *trace


def horizon(trial: Trial) -> None:
    stream, expected, shape = _stream(), _answers(), (_LEARNERS, _HORIZON, _ACTIVE)
    size = np.maximum(np.abs(expected).max(axis=(1, 2), keepdims=True), 1)
    fading = (stream["discount"] * stream["lam"] * stream["rho"]).max(axis=0)[:, None, None]
    dropped = size * (np.arange(_STEPS)[:, None] >= _HORIZON) * fading**_HORIZON / (1 - fading)
    for dtype in trial.formats((FLOAT32, FLOAT64), 1, 1):
        trace = [np.zeros(shape, int), np.zeros(shape), np.zeros(shape[:2]), np.zeros(shape[0])]
        states = [[np.zeros((_LEARNERS, _FEATURES)), *trace]]
        for t in range(_STEPS):
            now = [each if name == "rates" else each[t] for name, each in stream.items()]
            states.append(trial.call(_step, [*states[-1], *now], dtype))
        actual = np.stack([state[0] for state in states[1:]], axis=1)
        nearest = np.clip(np.nan_to_num(actual), expected - dropped, expected + dropped)  # The rest is rounding.
        given = {name: stream[name].T for name in ("alpha", "discount", "lam", "rho")}
        trial.within(f"TD(λ) over a horizon of {_HORIZON}", given, nearest, actual, (_ULPS, size, dtype))
