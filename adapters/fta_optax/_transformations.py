"""The core's steps for networks, on pytrees."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from fta import step_rules
from fta._optimizer import (
    DEFAULT_EPS,
    DEFAULT_RATE,
    Group,
    History,
    TDHistory,
    check_settings,
    lists_of,
    network_step,
    network_td_step,
)
from fta._plumbing.arguments import check_range
from fta._rules import StepRule, check_rule
from fta_optax._state import SlidingState, first_state

_MOST_STEPS = 2**31 - 2  # One more still fits the int32 count.
_NO_LOSS = (
    "fta_optax.sliding needs the loss. Get it from jax.value_and_grad, and pass it as update(gradients, state, "
    "value=loss), or in Flax NNX as optimizer.update(model, gradients, value=loss). Linen's TrainState.apply_gradients "
    "passes nothing on, so call updates, opt_state = state.tx.update(gradients, state.opt_state, state.params, "
    "value=loss), and then state.replace(step=state.step + 1, params=optax.apply_updates(state.params, updates), "
    "opt_state=opt_state)."
)


class _Updates(Group):
    """Optax returns the weights' change, and leaves it to the caller to add it."""

    updates: Any

    def move_weights(self, gain: Any, shrink: Any) -> None:
        self.updates = self.lists.scale(self.mu, gain)
        if shrink is not None:
            self.updates = self.lists.add_scaled_into(self.updates, -shrink, self.weights)


def _for_each_leaf(name: str, setting: Any, params: Any) -> list[Any]:
    """A setting is one value for all parameters, or a pytree with a value for each of their subtrees."""
    containers: set[type] = set()
    jax.tree.leaves(params, is_leaf=lambda node: bool(containers.add(type(node))))  # type: ignore[func-returns-value]

    def is_value(node: Any) -> bool:
        # A schedule may be a pytree, and a tree of rates in the form of an Equinox model is callable.
        return node is None or (callable(node) and type(node) not in containers)

    prefix: Any
    try:
        values, prefix = jax.tree.flatten(setting, is_leaf=is_value)
        subtrees = prefix.flatten_up_to(params)
    except ValueError as error:
        raise ValueError(f"{name} must be one value, or a pytree that is a prefix of the parameters. {error}") from None
    for value in values:
        check_range(name, value)
    return [value for value, subtree in zip(values, subtrees, strict=True) for _ in jax.tree.leaves(subtree)]


def _advance(
    step: Callable[..., Any],
    rule: StepRule,
    gradients: Any,
    state: SlidingState,
    rate: Any,
    momentum: Any = 0.0,
    weight_decay: Any = None,
    eps: Any = DEFAULT_EPS,
    params: Any = None,
    unclipped: Any = None,
) -> tuple[Any, SlidingState]:
    """Flatten the trees, call one of the core's steps on them in groups of equal settings, and rebuild them."""
    tree: Any
    leaves, tree = jax.tree.flatten(gradients)
    if not leaves:
        return gradients, state
    lists, count = lists_of(jnp.asarray(state.count), rule), jnp.minimum(state.count, _MOST_STEPS)
    rates = _for_each_leaf("learning_rate", rate, gradients)
    decays = _for_each_leaf("weight_decay", weight_decay, gradients)
    members: dict[tuple[int, int], list[int]] = {}
    for index, settings in enumerate(zip(rates, decays, strict=True)):
        members.setdefault((id(settings[0]), id(settings[1])), []).append(index)

    mu = tree.flatten_up_to(state.memory)

    def group(indices: list[int]) -> _Updates:
        def own(values: Any) -> Any:
            if values is None:
                return None
            flat = tree.flatten_up_to(values)
            return [jnp.asarray(flat[index], mu[index].dtype) for index in indices]

        rate, decay = (
            each(state.count) if callable(each) else each for each in (rates[indices[0]], decays[indices[0]])
        )
        arrays = map(own, (None if decay is None else params, gradients, state.memory, state.squares))
        return _Updates(lists, *arrays, count, rate, momentum, decay, eps, own(unclipped))  # type: ignore[call-arg]

    groups = [group(indices) for indices in members.values()]
    history = step(lists.xp, groups, rule=rule)

    def gathered(name: str) -> Any:
        found: dict[int, Any] = {}
        for indices, each in zip(members.values(), groups, strict=True):
            found.update(zip(indices, getattr(each, name), strict=True))
        return tree.unflatten([found[index] for index in range(len(leaves))])

    nu = None if state.squares is None else gathered("nu")
    return gathered("updates"), SlidingState(groups[0].count, gathered("mu"), nu, jnp.stack(history))


def sliding(
    learning_rate: Any = DEFAULT_RATE,
    *,
    eps: Any = None,
    kind: str = "squared",
    momentum: Any = 0.9,
    adaptive: bool = True,
    rule: StepRule | None = None,
    weight_decay: Any = None,
) -> Any:
    """Adam with a brake: steps stop short of overshooting, so on an error a rate that is too high does little harm.

    Call `update(gradients, state, params, value=loss)`. `importance=` multiplies the batch's weight, and after a clip
    in a chain, `grad=` gives the gradients from before it. A loss or gradient that is not finite gives updates of zero,
    and changes nothing in the state but `dropped`.

    Parameters
    ----------
    learning_rate : float or schedule, or a pytree of them
        At the default or less it acts as in Adam, until a step would overshoot. For a policy, choose it as for Adam.
        A pytree that is a prefix of the parameters gives each part its own rate under one brake.
    eps : float, optional
        Adam's ε. The default is 1e-8.
    kind : {"squared", "log"}
        Only without `adaptive`: whether the loss is a squared error or a cross-entropy.
    momentum : float
        From 0 to below 1: how much of the average step is kept.
    adaptive : bool
        Give each weight Adam's scale, and take the rate from earlier batches. False gives the thesis's exact step.
    rule : step rule, optional
        The default is `fta.step_rules.sliding`. With a rule, `optax.inject_hyperparams` needs `static_args="rule"`.
    weight_decay : float or a pytree of floats, optional
        As in AdamW, at the braked rate. `update` then needs `params`.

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
    # inject_hyperparams would call a default rule as a schedule, and look for a default eps in stored states.
    chosen, epsilon = step_rules.sliding if rule is None else rule, DEFAULT_EPS if eps is None else eps
    for rate in jax.tree.leaves(learning_rate, is_leaf=callable):
        for decay in jax.tree.leaves(weight_decay) or [None]:
            check_settings("learning_rate", rate, kind, momentum, chosen, decay, epsilon)

    def update(
        updates: Any,
        state: SlidingState,
        params: Any = None,
        *,
        value: Any = None,
        importance: Any = 1.0,
        grad: Any = None,
        **others: Any,
    ) -> tuple[Any, SlidingState]:
        if value is None:
            raise ValueError(_NO_LOSS)
        decay = None if isinstance(weight_decay, int | float) and not weight_decay else weight_decay
        if decay is not None and params is None:
            raise ValueError("weight_decay needs the parameters. Call update(gradients, state, params, value=loss).")
        history = History(*jnp.asarray(state.history))
        step = partial(network_step, history=history, loss=value, importance=importance, kind=kind)
        return _advance(step, chosen, updates, state, learning_rate, momentum, decay, epsilon, params, grad)

    return optax.GradientTransformationExtraArgs(partial(first_state, adaptive, len(History._fields)), update)


def sliding_td(alpha: Any = 0.1, *, adaptive: bool = True, rule: StepRule | None = None) -> Any:
    """TD(λ) for a network that learns from each transition once, with no replay and no target network.

    Call `update(gradients, state, error=error, decay=decay)`. The gradients are those of the prediction, and not of a
    loss. `error` is the target less the prediction, and `decay` is γλ, or 0 to forget the earlier transitions: at the
    start of an episode, and in Q(λ) when this action was not greedy. Off-policy, multiply `decay` by the previous
    step's importance ratio, and `error` by this step's. An error or gradient that is not finite gives updates of zero,
    and changes nothing in the state but `dropped`.

    Parameters
    ----------
    alpha : float or schedule
        About the fraction of its error that a typical step removes.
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
        history = TDHistory(*jnp.asarray(state.history))
        step = partial(network_td_step, history=history, error=error, decay=decay)
        return _advance(step, chosen, updates, state, alpha)

    return optax.GradientTransformationExtraArgs(partial(first_state, adaptive, len(TDHistory._fields)), update)
