"""The core's step for networks, as a Keras optimizer.

Keras gives `apply` no loss. But every backend's `train_step` first passes the loss through `scale_loss`, so the
optimizer keeps it from there until the `apply` of the same step.
"""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from fta import step_rules
from fta._arrays import namespace_of
from fta._arrays.private_names import require
from fta._optimizer import (
    DEFAULT_EPS,
    DEFAULT_RATE,
    FORMER_FIELDS,
    Group,
    History,
    check_dtypes,
    check_settings,
    from_former_history,
    lists_of,
    network_step,
    ratio,
)
from fta._rules import StepRule
from fta._stored import parse_rule, spell_rule

_NO_LOSS = (
    "Sliding needs the loss. In your own training step, call optimizer.apply(gradients, variables, loss=loss). "
    "Under mixed_float16, make the model a fta_keras.SlidingModel, since Keras's LossScaleOptimizer hides the loss. "
    "Sliding cannot be used in a keras.optimizers.MultiOptimizer, where it would see the whole loss but only a part of "
    "the gradient. Use one Sliding for the whole model."
)


@dataclass
class Pending:
    """What the next step will use. Keras does not track the fields of this class as state."""

    loss: Any = None
    importance: Any = None
    weight_in_loss: Any = None
    """The mean sample weight, by which Keras has multiplied the loss and its gradients."""
    unclipped: Any = None


def _replicas() -> int:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return int(tf.distribute.get_strategy().num_replicas_in_sync)
    if keras.backend.backend() == "torch":
        from torch import distributed

        return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1
    return 1  # JAX computes one loss for all devices.


def _values(variables: Any) -> list[Any]:
    """Variables or gradients as dense tensors. In PyTorch they share the variables' memory."""
    tensors = [each.value if isinstance(each, keras.Variable) else each for each in variables]
    tensors = [keras.ops.convert_to_tensor(each, sparse=False) for each in tensors]
    xp = namespace_of(tensors[0])
    return [each.detach() if xp.name == "PyTorch" else xp.as_array(each) for each in tensors]


def _rule_config(rule: StepRule) -> Any:
    """A built-in rule as text, and any other as Keras stores functions."""
    return spell_rule(rule) or keras.saving.serialize_keras_object(rule)


def _rule_from_config(config: Any, custom_objects: Any) -> Any:
    if isinstance(config, str):
        return parse_rule(config)
    if "step_rule" in config:  # Version 0.1.0 stored the name and the arguments apart.
        return parse_rule(f"{config['step_rule']}({', '.join(map(repr, config['arguments']))})")
    return keras.saving.deserialize_keras_object(config, custom_objects)


@keras.saving.register_keras_serializable(package="fuzzy_tiling")
class Sliding(keras.optimizers.Optimizer):  # type: ignore[misc]
    """Adam with a brake: steps stop short of overshooting, so on an error a rate that is too high does little harm.

    It works with `model.fit` on every backend. A loss or gradient that is not finite changes nothing, and is counted in
    `dropped`.

    Parameters
    ----------
    learning_rate : float or LearningRateSchedule
        At the default or less it acts as in Adam, until a step would overshoot. For a policy, choose it as for Adam.
    epsilon : float
        Adam's ε.
    kind : {"squared", "log"}
        Only without `adaptive`: whether the loss is a squared error or a cross-entropy.
    momentum : float
        From 0 to below 1: how much of the average step is kept.
    adaptive : bool
        Give each weight Adam's scale, and take the rate from earlier batches. False gives the thesis's exact step.
    rule : step rule
        One of `fta.step_rules`, or your own. To save your own, register it with Keras.
    **options
        Those of every Keras optimizer, except `gradient_accumulation_steps`. `weight_decay` acts at the braked rate.

    Examples
    --------
    >>> import keras, numpy as np, fta_keras
    >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    >>> model.compile(fta_keras.Sliding(1000.0, momentum=0.0), loss="mse")
    >>> _ = model.train_on_batch(np.ones((1, 1)), np.array([30.0]))
    >>> round(float(model.predict_on_batch(np.ones((1, 1)))[0, 0]))
    30
    """

    def __init__(
        self,
        learning_rate: Any = DEFAULT_RATE,
        *,
        epsilon: float = DEFAULT_EPS,
        kind: str = "squared",
        momentum: float = 0.9,
        adaptive: bool = True,
        rule: StepRule = step_rules.sliding,
        **options: Any,
    ) -> None:
        check_settings("learning_rate", learning_rate, kind, momentum, rule, options.get("weight_decay"), epsilon)
        require("a Keras optimizer that sees all variables", "Use a Keras that fuzzy-tiling supports.")
        if options.get("gradient_accumulation_steps"):
            raise ValueError("Sliding takes one batch's loss, so it cannot accumulate gradients. Use a larger batch.")
        super().__init__(float(learning_rate) if isinstance(learning_rate, int) else learning_rate, **options)
        self.epsilon, self.kind, self.momentum, self.adaptive, self.rule = epsilon, kind, momentum, adaptive, rule
        self._pending = Pending()

    def build(self, variables: Any) -> None:
        if self.built:
            return
        super().build(variables)
        self._mu = self.add_optimizer_variables(variables, "memory")
        self._nu = self.add_optimizer_variables(variables, "squares") if self.adaptive else None
        kinds = {keras.backend.standardize_dtype(each.dtype) for each in variables}
        check_dtypes(kinds)
        dtype = "float64" if "float64" in kinds else "float32"
        self._history = self.add_variable((len(History._fields),), dtype=dtype, name="history")

    @property
    def dropped(self) -> int:
        """How many steps changed nothing because of NaN or inf."""
        return int(self._history.numpy()[0]) if self.built else 0

    @property
    def rate(self) -> float:
        """The rate that the last step took."""
        return max(0.0, -float(History(*self._history.numpy()).negative_rate)) if self.built else 0.0

    def load_own_variables(self, store: Any) -> None:
        """Set the state, which may be that of version 0.1.0."""
        last = len(self.variables) - 1
        if self.built and len(store.keys()) == last + len(FORMER_FIELDS):
            former = {name: store[str(last + index)][()] for index, name in enumerate(FORMER_FIELDS)}
            store = {str(index): store[str(index)] for index in range(last)}
            store[str(last)] = np.array(from_former_history(former))
        super().load_own_variables(store)

    def scale_loss(self, loss: Any) -> Any:
        """Keep the loss for the coming step, and scale it as any Keras optimizer does."""
        self._pending.loss = keras.ops.stop_gradient(loss)
        return super().scale_loss(loss)

    def apply(self, grads: Any, trainable_variables: Any = None, *, loss: Any = None, importance: Any = None) -> None:
        """Take one step. `importance` is a weight for the whole batch, which `loss` does not have in it."""
        if loss is not None:
            self._pending = Pending(loss)
        self._pending.importance = importance
        try:
            if self._pending.loss is None:
                raise ValueError(_NO_LOSS)
            if _replicas() > 1:
                raise ValueError(
                    "fta_keras.Sliding cannot share the loss between replicas. Use one, or the JAX backend."
                )
            super().apply(grads, trainable_variables)
        finally:
            self._pending = Pending()

    def stateless_apply(
        self, optimizer_variables: Any, grads: Any, trainable_variables: Any, *, loss: Any = None
    ) -> Any:
        """`apply` for a training step in JAX."""
        if loss is not None:
            self._pending = Pending(loss)
        return super().stateless_apply(optimizer_variables, grads, trainable_variables)

    def _clip_gradients(self, grads: Any) -> Any:
        clipped = super()._clip_gradients(grads)
        self._pending.unclipped = None if clipped is grads else grads
        return clipped

    def _apply_weight_decay(self, variables: Any) -> None:
        """The step does this, once it knows the braked rate."""

    def _group(self, lists: Any, members: list[Any], decayed: bool, count: Any, rate: Any, weight: Any) -> Any:
        """The core's group for these (variable, gradient, unclipped gradient), and the variables that it changes."""
        variables, *gradients = zip(*members, strict=True)
        places = list(map(self._get_variable_index, variables))
        kept = [variables, *([each[place] for place in places] for each in (self._mu, self._nu) if each)]
        weights, mu, *nu = map(_values, kept)

        def plain(given: Any) -> Any:
            found = [namespace_of(m).like(g, m) for g, m in zip(_values(given), mu, strict=True)]
            return found if weight is None else lists.scale(found, ratio(lists.xp, lists.xp.like(1.0, weight), weight))

        arrays = weights, plain(gradients[0]), mu, nu[0] if nu else None
        decay, unclipped = self.weight_decay if decayed else None, self._pending.unclipped and plain(gradients[1])
        return Group(lists, *arrays, count, rate, self.momentum, decay, self.epsilon, unclipped), kept

    def _backend_update_step(self, grads: Any, trainable_variables: Any, learning_rate: Any) -> None:
        # One size serves the whole network, so Keras's `update_step`, which sees one variable, cannot take this step.
        pending = self._pending
        count, rate, numbers = _values([self.iterations, learning_rate, self._history])
        lists, framework = lists_of(numbers, self.rule), namespace_of(numbers)
        on_host, loss = lists.xp.values_are_readable, framework.stop_gradient(framework.like(pending.loss, numbers))
        history = History(*(numbers.tolist() if on_host else keras.ops.unstack(numbers)))
        count = int(count) if on_host else count
        importance, weight = 1.0 if pending.importance is None else pending.importance, None
        if pending.weight_in_loss is not None:
            importance = weight = lists.xp.like(pending.weight_in_loss, history.count)
            loss = loss / weight

        parts: dict[bool, list[Any]] = {}
        for each in zip(trainable_variables, grads, pending.unclipped or grads, strict=True):
            parts.setdefault(bool(self.weight_decay) and self._use_weight_decay(each[0]), []).append(each)
        found = [self._group(lists, members, decayed, count, rate, weight) for decayed, members in parts.items()]
        groups = [group for group, _ in found]
        history = network_step(lists.xp, groups, history, loss, importance, self.kind, self.rule)

        if framework.name != "PyTorch":  # That has changed its tensors in place.
            for group, kept in found:
                for variables, results in zip(kept, (group.weights, group.mu, group.nu), strict=False):
                    for variable, result in zip(variables, results, strict=True):
                        self.assign(variable, result)
        self.assign(self._history, numbers.new_tensor(history) if on_host else keras.ops.stack(list(history)))
        self.assign(self.iterations, groups[0].count - 1)  # Keras adds 1, whether or not the step was taken.

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("epsilon", "kind", "momentum", "adaptive")}
        return {**super().get_config(), **own, "rule": _rule_config(self.rule)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        return super().from_config(config | {"rule": _rule_from_config(config["rule"], custom_objects)}, custom_objects)
