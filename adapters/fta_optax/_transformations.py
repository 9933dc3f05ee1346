"""The core's steps for networks, on pytrees."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from fta import step_rules
from fta._networks import Group, History, TDHistory, check_settings, lists_of, network_step, network_td_step
from fta._plumbing.arguments import check_range
from fta._rules import StepRule, check_rule

_MOST_STEPS = 2**31 - 2  # One more still fits the int32 count.


class SlidingState(NamedTuple):
    """The state of `sliding` and of `sliding_td`.

    Attributes
    ----------
    count : int32 array
        The steps taken, which is what a schedule is given. A refused step does not count.
    memory : pytree like the parameters
        The average step, or the trace.
    squares : pytree like the parameters, or None
        With `adaptive`, the average squared gradient.
    history : dict of numbers
        Running means for the whole network.

    Examples
    --------
    >>> import jax.numpy as jnp, fta_optax
    >>> fta_optax.sliding(0.1).init(jnp.ones(2)).memory
    Array([0., 0.], dtype=float32)
    """

    count: Any
    memory: Any
    squares: Any
    history: dict[str, Any]


def _start(params: Any, adaptive: bool, history: tuple[str, ...]) -> SlidingState:
    double = any(jnp.result_type(leaf) == jnp.float64 for leaf in jax.tree.leaves(params))
    return SlidingState(
        jnp.zeros((), jnp.int32),
        jax.tree.map(jnp.zeros_like, params),
        jax.tree.map(jnp.zeros_like, params) if adaptive else None,
        {name: jnp.zeros((), jnp.float64 if double else jnp.float32) for name in history},
    )


def _advance(
    step: Callable[..., Any], gradients: Any, state: SlidingState, rate: Any, momentum: Any, *arguments: Any
) -> tuple[Any, SlidingState]:
    """Flatten the trees, call one of the core's steps on them as a single group, and rebuild them."""
    tree: Any
    leaves, tree = jax.tree.flatten(gradients)
    if not leaves:
        return gradients, state
    memory, lists = tree.flatten_up_to(state.memory), lists_of(jnp.asarray(state.count))
    group = Group(
        [jnp.asarray(leaf, kept.dtype) for leaf, kept in zip(leaves, memory, strict=True)],
        memory,
        None if state.squares is None else tree.flatten_up_to(state.squares),
        jnp.minimum(state.count, _MOST_STEPS),
        rate(state.count) if callable(rate) else rate,
        momentum,
    )
    (group,), history, factor = step(lists, [group], *arguments)
    squares = None if group.squares is None else tree.unflatten(group.squares)
    updates = tree.unflatten(lists.scale_into(group.memory, factor))
    return updates, SlidingState(group.count, tree.unflatten(group.memory), squares, history._asdict())


def sliding(
    learning_rate: Any,
    *,
    kind: str = "squared",
    momentum: Any = 0.9,
    adaptive: bool = True,
    rule: StepRule | None = None,
) -> Any:
    """An optimizer whose steps stop short of the target, so that a learning rate that is too high does little harm.

    Call `update(gradients, state, value=loss, importance=1.0)`. With weighted examples, the loss is their weighted mean
    and `importance` is the mean weight. A loss that is negative, or a loss or gradient that is not finite, gives
    updates of zero and the same state.

    Parameters
    ----------
    learning_rate : float or schedule
        Small rates act as they do in Adam, or without `adaptive` as in SGD.
    kind : {"squared", "log"}
        The loss is a squared error, or a cross-entropy. Its least possible value must be 0.
    momentum : float
        From 0 to below 1: how much of the average step is kept.
    adaptive : bool
        Give each weight Adam's scale, and shorten the steps when the loss has stopped falling.
    rule : step rule, optional
        The default is `fta.step_rules.sliding`. With a rule, `optax.inject_hyperparams` needs `static_args="rule"`.

    Returns
    -------
    optax.GradientTransformationExtraArgs

    Examples
    --------
    >>> import jax, jax.numpy as jnp, optax, fta_optax
    >>> optimizer, w = fta_optax.sliding(1000.0, momentum=0.0), jnp.zeros(1)
    >>> loss, gradient = jax.value_and_grad(lambda w: jnp.sum((w - 3) ** 2))(w)
    >>> updates, state = optimizer.update(gradient, optimizer.init(w), value=loss)
    >>> round(float(optax.apply_updates(w, updates)[0]), 4)
    3.0
    """
    chosen = step_rules.sliding if rule is None else rule  # inject_hyperparams would call a default as a schedule.
    check_settings("learning_rate", learning_rate, kind, momentum, chosen)

    def update(
        updates: Any,
        state: SlidingState,
        params: Any = None,
        *,
        value: Any = None,
        importance: Any = 1.0,
        **others: Any,
    ) -> tuple[Any, SlidingState]:
        if value is None:
            raise ValueError(
                "fta_optax.sliding needs the loss. Get it from jax.value_and_grad, and pass it as "
                "update(gradients, state, value=loss), or in Flax as optimizer.update(model, gradients, value=loss)."
            )
        history = History(**state.history)
        return _advance(network_step, updates, state, learning_rate, momentum, history, value, importance, kind, chosen)

    return optax.GradientTransformationExtraArgs(lambda params: _start(params, adaptive, History._fields), update)


def sliding_td(alpha: Any = 0.1, *, adaptive: bool = True, rule: StepRule | None = None) -> Any:
    """TD(λ) for a network that learns from each transition once, with no replay and no target network.

    Call `update(gradients, state, error=error, decay=decay)`. The gradients are those of the prediction, and not of a
    loss. `error` is the target less the prediction, and is clipped to ±1, so scale the rewards. `decay` is γλ, or 0 to
    forget the earlier transitions: at the start of an episode, and in Q(λ) when this action was not greedy. An error or
    gradient that is not finite gives updates of zero and the same state.

    Parameters
    ----------
    alpha : float or schedule
        About the share of its error that a typical step removes.
    adaptive : bool
        Give each weight RMSProp's scale.
    rule : step rule, optional
        As in `sliding`.

    Returns
    -------
    optax.GradientTransformationExtraArgs

    Examples
    --------
    The first step removes 1 - exp(-alpha) of the error:

    >>> import jax.numpy as jnp, fta_optax
    >>> optimizer, x = fta_optax.sliding_td(0.1), jnp.array([3.0, 4.0])
    >>> updates, state = optimizer.update(x, optimizer.init(jnp.zeros(2)), error=1.0, decay=0.0)
    >>> round(float(updates @ x), 4)
    0.0952
    """
    chosen = step_rules.sliding if rule is None else rule
    check_range("alpha", alpha)
    check_rule(chosen)

    def update(
        updates: Any, state: SlidingState, params: Any = None, *, error: Any = None, decay: Any = None, **others: Any
    ) -> tuple[Any, SlidingState]:
        if error is None or decay is None:
            raise ValueError(
                "fta_optax.sliding_td needs the TD error and the trace's decay. Pass them as "
                "update(gradients, state, error=target - prediction, decay=gamma * lam)."
            )
        return _advance(network_td_step, updates, state, alpha, 0.0, TDHistory(**state.history), error, decay, chosen)

    return optax.GradientTransformationExtraArgs(lambda params: _start(params, adaptive, TDHistory._fields), update)
