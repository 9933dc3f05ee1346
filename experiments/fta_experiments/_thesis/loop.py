"""The one loop behind every learning curve of the thesis."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

import fta
from fta_experiments._compile import jit_linear, jit_network
from fta_experiments._thesis.problem import Floats, Outcomes, Problem, StepRule, error_norm

_BLOCK = 2**15
# From this many features on, the RMSVE is a matrix product that is worth a library call.
_MANY = 64


class Method(NamedTuple):
    update: str
    rule: StepRule
    decays: bool


class _Inputs(NamedTuple):
    outcomes: Outcomes
    features: Any
    band_start: Any
    band: Any
    error_factor: Any
    alpha: Any
    tau: Any
    kappa: Any


class _Learners(NamedTuple):
    w: Any
    emphasis: Any
    visits: Any


@jit_linear
def _walk(thresholds: Any, successor: Any, state: Any, uniforms: Any) -> Any:
    def step(state: Any, uniform: Any) -> tuple[Any, Any]:
        outcome = jnp.searchsorted(thresholds[state], uniform, side="right", method="compare_all")
        return successor[state, outcome], (state * successor.shape[1] + outcome).astype(jnp.int32)

    return jax.lax.scan(step, state, uniforms)


def sample(
    problem: Problem, length: int, seed: int, *, by_step: bool = False
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Moves as flat indices into the outcomes, and where each of the first `length` episodes or steps stops."""
    outcomes, rng = problem._outcomes, np.random.default_rng([seed, 1])
    tables = jnp.asarray(np.cumsum(outcomes.probability, axis=1)[:, :-1]), jnp.asarray(outcomes.successor)
    stops = (outcomes.discount.ravel() == 0) | (by_step or not problem._episodic)
    state, blocks, found = np.int64(rng.choice(len(problem._start), p=problem._start)), [], 0
    while found < length:
        state, block = _walk(*tables, state, rng.random(_BLOCK))
        blocks.append(np.asarray(block))
        found += int(stops[blocks[-1]].sum())
    moves = np.concatenate(blocks)
    return moves, np.flatnonzero(stops[moves])[:length] + 1


def _band(problem: Problem) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each state's band starts, and a range as long as the bands: the features that its moves can involve.

    With tile coding, updating the band alone is faster than a dense or a `fta.Sparse` update.
    """
    used, n = problem.features != 0, problem.features.shape[1]
    own = np.arange(len(used))[:, None]
    states = np.hstack([own, np.where(problem._outcomes.discount > 0, problem._outcomes.successor, own)])
    start = used.argmax(axis=1)[states].min(axis=1)
    stop = n - used[:, ::-1].argmax(axis=1)[states].min(axis=1)
    width = (stop - start).max()
    return np.minimum(start, n - width), np.arange(width)


def rejected_q(x: Any, discount: Any, x_next: Any) -> Any:
    """What equations 3.11 and 3.12 put in the place of x · x. It can be negative."""
    return ((x - discount * x_next) * x).sum(axis=-1)


def _step(method: Method, inputs: _Inputs, learners: _Learners, t: Any, move: Any) -> _Learners:
    w, emphasis, visits = learners
    state = move // inputs.outcomes.rho.shape[1]
    _, rho, successor, reward, discount = (field.ravel()[move] for field in inputs.outcomes)
    tabular = method.update == "tabular"
    alpha = (
        fta.decayed_alpha(inputs.alpha, visits[state] if tabular else t, inputs.tau) if method.decays else inputs.alpha
    )
    if tabular:
        w = fta.tabular_td_update(
            w, state, reward, discount, successor, alpha=alpha * rho, kappa=inputs.kappa, rule=method.rule
        )
        return _Learners(w, emphasis, visits.at[state].add(1))
    update = fta.residual_gradient_update if method.update in ("residual", "3.12") else fta.td_update
    start = inputs.band_start[state]
    near, x, x_next = (
        jax.lax.dynamic_slice_in_dim(each, start, len(inputs.band), axis=-1)
        for each in (w, inputs.features[state], inputs.features[successor])
    )
    rejected = method.update in ("3.11", "3.12")
    rule = (lambda a, _: method.rule(a, rejected_q(x, discount, x_next))) if rejected else method.rule
    near = update(near, x, reward, discount, x_next, alpha=alpha, importance=emphasis * rho, rule=rule)
    w = jax.lax.dynamic_update_slice_in_dim(w, near, start, axis=-1)
    return _Learners(w, fta.follow_on(emphasis, rho, discount) if method.update == "emphatic" else emphasis, visits)


def _initial(inputs: _Inputs) -> _Learners:
    states, n = inputs.features.shape
    return _Learners(jnp.zeros((len(inputs.alpha), n)), jnp.ones(()), jnp.zeros(states))


@partial(jit_linear, static_argnums=0)
def _by_step(method: Method, inputs: _Inputs, moves: Any) -> Any:
    """Moves (seeds, points, window) give mean errors (seeds, points, learners)."""

    def step(carry: tuple[_Learners, Any], now: Any) -> tuple[tuple[_Learners, Any], None]:
        learners = _step(method, inputs, carry[0], *now)
        return (learners, carry[1] + error_norm(inputs.error_factor, learners.w)), None

    def window(learners: _Learners, span: Any) -> tuple[_Learners, Any]:
        (learners, total), _ = jax.lax.scan(step, (learners, jnp.zeros_like(inputs.alpha)), span)
        return learners, total / moves.shape[-1]

    times = jnp.arange(moves[0].size, dtype=float).reshape(moves.shape[1:])
    return jax.vmap(lambda moves: jax.lax.scan(window, _initial(inputs), (times, moves))[1])(moves)


def _by_episode(method: Method, inputs: _Inputs, moves: Any, stops: Any) -> Any:
    """The errors (episodes, learners) of one seed. In a batch of seeds, all would wait for the longest episode."""

    def episode(learners: _Learners, span: Any) -> tuple[_Learners, Any]:
        first, stop = span
        learners = jax.lax.fori_loop(
            first, stop, lambda t, old: _step(method, inputs, old, t * 1.0, moves[t]), learners
        )
        return learners, error_norm(inputs.error_factor, learners.w)

    return jax.lax.scan(episode, _initial(inputs), (jnp.append(0, stops[:-1]), stops))[1]


_WITH_FEW, _WITH_MANY = (jit(_by_episode, static_argnums=0) for jit in (jit_linear, jit_network))


def errors(
    problem: Problem,
    method: Method,
    alpha: Floats,
    tau: Floats,
    kappa: Floats,
    length: int,
    window: int,
    seeds: Sequence[int],
) -> Floats:
    """Mean RMSVE over each window, with shape (seeds, points, learners)."""
    with jax.enable_x64():
        inputs = _Inputs(problem._outcomes, problem.features, *_band(problem), problem._error_factor, alpha, tau, kappa)
        streams = (sample(problem, length, seed) for seed in seeds)
        if not problem._episodic:
            return np.asarray(_by_step(method, inputs, np.stack([m[:length].reshape(-1, window) for m, _ in streams])))
        # Padding to a power of two lets most seeds share one compilation.
        padded = ((np.resize(moves, 1 << len(moves).bit_length()), stops) for moves, stops in streams)
        by_episode = _WITH_FEW if problem.features.shape[1] < _MANY else _WITH_MANY
        each = np.stack([np.asarray(by_episode(method, inputs, *stream)) for stream in padded])
    with np.errstate(over="ignore"):
        return np.asarray(each.reshape(len(seeds), -1, window, len(alpha)).mean(axis=2))
