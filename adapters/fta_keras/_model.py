"""A model that tells the optimizer what Keras does not."""

from typing import Any

import keras

from fta_keras._optimizer import Pending, Sliding

_Functional: Any = next(each for each in keras.Model.__subclasses__() if each.__name__ == "Functional")
"""The class of `keras.Model(inputs, outputs)`, which has no public name."""


def _has_graph(args: Any, kwargs: Any) -> bool:
    return len(args) + len({"inputs", "outputs"} & kwargs.keys()) == 2


@keras.saving.register_keras_serializable(package="fuzzy_tiling")
class SlidingModel(keras.Model):  # type: ignore[misc]
    """A `keras.Model` that hands `Sliding` its loss, and the batch's mean weight as the importance.

    It is needed under the policy `mixed_float16`, where Keras hides the loss, and for weighted examples with
    `adaptive=False` and `kind="log"`, where a heavy example would look like a badly wrong one. Make it from inputs and
    outputs, or subclass it. The loss must have Keras's default reduction.

    Examples
    --------
    >>> import keras, fta_keras
    >>> inputs = keras.Input((4,))
    >>> model = fta_keras.SlidingModel(inputs, keras.layers.Dense(3, activation="softmax")(inputs))
    >>> model.compile(fta_keras.Sliding(), loss="sparse_categorical_crossentropy")
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(_FunctionalModel if cls is SlidingModel and _has_graph(args, kwargs) else cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Keras would change the bases of every class up to its own, and so make all later subclasses functional.
        if _has_graph(args, kwargs) and not isinstance(self, _Functional):
            type(self).__bases__ += (_Functional,)
        super().__init__(*args, **kwargs)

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
            optimizer._pending = Pending(keras.ops.stop_gradient(loss), weight_in_loss=weight)
        return loss


@keras.saving.register_keras_serializable(package="fuzzy_tiling", name="FunctionalSlidingModel")
class _FunctionalModel(SlidingModel, _Functional):  # type: ignore[misc]
    """What `SlidingModel(inputs, outputs)` makes."""


_FunctionalModel.__name__ = SlidingModel.__name__  # A file of weights keeps a nested model under its class's name.
