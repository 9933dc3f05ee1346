"""The methods that run in JAX, for many learners at once."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import fta
from fta_experiments._compile import jit_linear
from fta_experiments._studies.traces.streams import Stream


class Learners(NamedTuple):
    """Only the self-tuning method changes the rates. For the others, each learner's are all its α."""

    w: Any
    trace: fta.Trace
    tuned: fta.TunedRates


class Transition(NamedTuple):
    x: Any
    reward: Any
    discount: Any
    x_next: Any


def start(alphas: Any, n: int) -> Learners:
    """A learner with n weights of 0 for each α."""
    w = jnp.zeros((*alphas.shape, n))
    return Learners(w, fta.Trace.start(w), fta.TunedRates.start(w, alphas[..., None]))


def _accumulating(learners: Learners, transition: Transition, lam: Any) -> Learners:
    """Ordinary TD(λ), as in Sutton and Barto 2018, section 12.2."""
    w, trace, tuned = learners
    eligibility = fta.add_step(lam * trace.eligibility, transition.x)
    w = w + (tuned.rates[..., 0] * fta.td_error(w, *transition))[..., None] * eligibility
    return Learners(w, trace._replace(eligibility=transition.discount[..., None] * eligibility), tuned)


def _with_rule(rule: Any, learners: Learners, transition: Transition, lam: Any) -> Learners:
    w, trace, tuned = learners
    return Learners(*fta.td_lambda_update(w, trace, *transition, alpha=tuned.rates[..., 0], lam=lam, rule=rule), tuned)


def _self_tuning(learners: Learners, transition: Transition, lam: Any) -> Learners:
    w, trace, tuned = learners
    tuned = fta.tune_rates(tuned, transition.x, fta.td_error(w, *transition), trace=trace, lam=lam)
    return Learners(*fta.td_lambda_update(w, trace, *transition, alpha=1.0, lam=lam, rates=tuned.rates), tuned)


METHODS: dict[str, Callable[[Learners, Transition, Any], Learners]] = {
    "accumulating": _accumulating,
    "true-online": partial(_with_rule, fta.step_rules.plain),
    "sliding": partial(_with_rule, fta.step_rules.sliding),
    "self-tuning": _self_tuning,
}


@partial(jit_linear, static_argnums=0)
def predictions(method: str, stream: Stream, alphas: Any, lam: float) -> Any:
    """What is predicted at each step before learning from it, with shape (steps, alphas, predictions)."""

    def step(learners: Learners, transition: Transition) -> tuple[Learners, Any]:
        return METHODS[method](learners, transition, lam), fta.predict(learners.w, transition.x)

    first = start(jnp.broadcast_to(alphas[:, None], (len(alphas), stream.reward.shape[1])), stream.x.shape[1])
    return jax.lax.scan(step, first, Transition(stream.x[:-1], stream.reward, stream.discount, stream.x[1:]))[1]
