"""The core's step for networks, as a Keras optimizer.

Keras gives `apply` no loss. But every backend's `train_step` first passes the loss through `scale_loss`, so the
optimizer keeps it from there until the `apply` of the same step.
"""

from dataclasses import dataclass
from typing import Any

import keras

from fta import step_rules
from fta._networks import Group, History, check_settings, lists_of, network_step
from fta._rules import StepRule
from fta._stored import parse_rule, spell_rule

_NO_LOSS = (
    "Sliding needs the loss. In your own training step, call optimizer.apply(gradients, variables, loss=loss). "
    "Under mixed_float16, make the model a fta_keras.SlidingModel, since Keras's LossScaleOptimizer hides the loss."
)


@dataclass
class _Pending:
    """What the next step will use. Keras does not track the fields of this class as state."""

    loss: Any = None
    importance: Any = None
    weight_in_loss: Any = None
    """The mean sample weight, by which Keras has multiplied the loss and its gradients."""


def _replicas() -> int:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return int(tf.distribute.get_strategy().num_replicas_in_sync)
    if keras.backend.backend() == "torch":
        from torch import distributed

        return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1
    return 1  # JAX computes one loss for all devices.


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
    """An optimizer whose steps stop short of the target, so that a learning rate that is too high does little harm.

    It works with `model.fit` on every backend. With `sample_weight`, see `SlidingModel`. A loss that is negative, or a
    loss or gradient that is not finite, changes nothing.

    Parameters
    ----------
    learning_rate : float or LearningRateSchedule
        Small rates act as they do in Adam, or without `adaptive` as in SGD.
    kind : {"squared", "log"}
        The loss is a squared error, or a cross-entropy. Its least possible value must be 0.
    momentum : float
        From 0 to below 1: how much of the average step is kept.
    adaptive : bool
        Give each weight Adam's scale, and shorten the steps when the loss has stopped falling.
    rule : step rule
        One of `fta.step_rules`, or your own. To save your own, register it with Keras.
    **options
        Those of every Keras optimizer, except `gradient_accumulation_steps`.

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
        learning_rate: Any,
        *,
        kind: str = "squared",
        momentum: float = 0.9,
        adaptive: bool = True,
        rule: StepRule = step_rules.sliding,
        **options: Any,
    ) -> None:
        check_settings("learning_rate", learning_rate, kind, momentum, rule)
        if options.get("gradient_accumulation_steps"):
            raise ValueError("Sliding takes one batch's loss, so it cannot accumulate gradients. Use a larger batch.")
        super().__init__(float(learning_rate) if isinstance(learning_rate, int) else learning_rate, **options)
        self.kind, self.momentum, self.adaptive, self.rule = kind, momentum, adaptive, rule
        self._pending = _Pending()

    def build(self, variables: Any) -> None:
        if self.built:
            return
        super().build(variables)
        self._memory = self.add_optimizer_variables(variables, "memory")
        self._squares = self.add_optimizer_variables(variables, "squares") if self.adaptive else None
        dtype = (
            "float64" if any(keras.backend.standardize_dtype(v.dtype) == "float64" for v in variables) else "float32"
        )
        self._history = [self.add_variable((), dtype=dtype, name=name) for name in History._fields]

    def scale_loss(self, loss: Any) -> Any:
        """Keep the loss for the coming step, and scale it as any Keras optimizer does."""
        self._pending.loss = keras.ops.stop_gradient(loss)
        return super().scale_loss(loss)

    def apply(self, grads: Any, trainable_variables: Any = None, *, loss: Any = None, importance: Any = None) -> None:
        """Take one step. With weighted examples, `loss` is their weighted mean and `importance` the mean weight."""
        if loss is not None:
            self._pending = _Pending(loss)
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
            self._pending = _Pending()

    def stateless_apply(
        self, optimizer_variables: Any, grads: Any, trainable_variables: Any, *, loss: Any = None
    ) -> Any:
        """`apply` for a training step in JAX."""
        if loss is not None:
            self._pending = _Pending(loss)
        return super().stateless_apply(optimizer_variables, grads, trainable_variables)

    def _backend_update_step(self, grads: Any, trainable_variables: Any, learning_rate: Any) -> None:
        # One size serves the whole network, so Keras's `update_step`, which sees one variable, cannot take this step.
        lists = lists_of(self._history[0].value)

        def values(variables: Any) -> list[Any]:
            return [lists.xp.as_array(each.value if isinstance(each, keras.Variable) else each) for each in variables]

        indices = [self._get_variable_index(each) for each in trainable_variables]
        memory = [self._memory[index] for index in indices]
        squares = [self._squares[index] for index in indices] if self._squares else []
        history, pending = History(*values(self._history)), self._pending
        gradients = [
            lists.xp.like(keras.ops.convert_to_tensor(g, sparse=False), m)
            for g, m in zip(grads, values(memory), strict=True)
        ]
        loss, importance = pending.loss, 1.0 if pending.importance is None else pending.importance
        if pending.weight_in_loss is not None:
            importance = lists.xp.like(pending.weight_in_loss, history.count)
            loss = lists.xp.like(loss, importance) / importance
            gradients = [each / lists.xp.like(importance, each) for each in gradients]

        count, rate = values([self.iterations, learning_rate])
        group = Group(gradients, values(memory), values(squares) or None, count, rate, self.momentum)
        (group,), history, factor = network_step(lists, [group], history, loss, importance, self.kind, self.rule)
        before = [lists.xp.stop_gradient(each) for each in values(trainable_variables)]
        weights = lists.add_scaled_into(before, factor, group.memory)
        results = [*weights, *group.memory, *(group.squares or []), *history]
        for variable, value in zip([*trainable_variables, *memory, *squares, *self._history], results, strict=True):
            if value is not getattr(variable, "value", None):  # PyTorch has changed its tensors in place.
                self.assign(variable, value)
        self.assign(self.iterations, group.count - 1)  # Keras adds 1, whether or not the step was taken.

    def get_config(self) -> dict[str, Any]:
        own = {"kind": self.kind, "momentum": self.momentum, "adaptive": self.adaptive, "rule": _rule_config(self.rule)}
        return {**super().get_config(), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        return super().from_config(config | {"rule": _rule_from_config(config["rule"], custom_objects)}, custom_objects)


@keras.saving.register_keras_serializable(package="fuzzy_tiling")
class SlidingModel(keras.Model):  # type: ignore[misc]
    """A `keras.Model` that tells `Sliding` the mean of `sample_weight` or `class_weight`, as its importance.

    In any other model, Keras multiplies the weights into the loss before the optimizer sees it. For a squared error
    that comes to much the same, but with `kind="log"` a heavy example then looks like a badly wrong one, and gets too
    short a step. Make it from inputs and outputs, or subclass it. The loss must have Keras's default reduction.

    Examples
    --------
    >>> import keras, fta_keras
    >>> inputs = keras.Input((4,))
    >>> model = fta_keras.SlidingModel(inputs, keras.layers.Dense(3, activation="softmax")(inputs))
    >>> model.compile(fta_keras.Sliding(0.1, kind="log"), loss="sparse_categorical_crossentropy")
    """

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Any:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        optimizer = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        if training and isinstance(optimizer, Sliding):
            # With several outputs, each may have its own weights, and those that have none count as 1.
            means = [
                1.0 if each is None else keras.ops.mean(keras.ops.cast(each, loss.dtype))
                for each in keras.tree.flatten(sample_weight)
            ]
            weight = None if sample_weight is None else sum(means) / len(means)
            optimizer._pending = _Pending(keras.ops.stop_gradient(loss), weight_in_loss=weight)
        return loss
