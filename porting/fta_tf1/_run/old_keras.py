"""The separate Keras 2.2.4, from tf_keras. It had its own optimizers, hinge losses and names of layers."""

from functools import cache, partial, partialmethod, wraps
from typing import Any

from fta._arrays.private_names import require
from fta_tf1._run.old_tensorflow import tensorflow
from fta_tf1._run.stand_in import REAL_LIBRARY, StandIn, no_stand_in

_OPTIMIZERS = {
    "SGD": ("momentum decay nesterov", {}),
    "RMSprop": ("rho epsilon decay", {}),
    "Adagrad": ("epsilon decay", {"learning_rate": 0.01, "initial_accumulator_value": 0.0}),
    "Adadelta": ("rho epsilon decay", {"learning_rate": 1.0}),
    "Adam": ("beta_1 beta_2 epsilon decay amsgrad", {}),
    "Adamax": ("beta_1 beta_2 epsilon decay", {"learning_rate": 0.002}),
    "Nadam": ("beta_1 beta_2 epsilon schedule_decay", {"learning_rate": 0.002}),
}
"""The order of the arguments after the rate, and the defaults that have changed."""


class _Keras(StandIn):
    def _find(self, name: str) -> Any:
        # Many programs for tf.keras take only data sets or preprocessing from here, and keep their own conventions.
        if name in ("Input", "Model", "Sequential", "applications", "layers", "models"):
            _build_models_as_it_did()
        return super()._find(name)


@cache
def keras() -> StandIn:
    real = tensorflow().keras
    optimizers = {alias: _optimizer(name) for name in _OPTIMIZERS for alias in (name, name.lower())}
    losses = StandIn("keras.losses", real.losses, hinge=hinge, squared_hinge=squared_hinge)
    return _Keras("keras", real, losses=losses, optimizers=StandIn("keras.optimizers", real.optimizers, **optimizers))


def hinge(y_true: Any, y_pred: Any, power: int = 1) -> Any:
    """Today's turns a label of 0 into -1."""
    tf = tensorflow()
    return tf.reduce_mean(tf.maximum(1.0 - y_true * y_pred, 0.0) ** power, axis=-1)


def squared_hinge(y_true: Any, y_pred: Any) -> Any:
    return hinge(y_true, y_pred, 2)


@cache
def _optimizer(name: str) -> type:
    today, (order, defaults) = getattr(tensorflow().keras.optimizers, name), _OPTIMIZERS[name]

    def initialize(self: Any, *arguments: Any, **options: Any) -> None:
        by_name = dict(zip(["learning_rate", *order.split()][: len(arguments)], arguments, strict=True))
        today.__init__(self, **defaults | by_name | options)

    return type(name, (today,), {"__init__": initialize})


@cache
def _build_models_as_it_did() -> None:
    """`compile("adadelta")` finds the old optimizer, and the first dense layer is dense_1."""
    real = tensorflow().keras
    # Given a class, Keras would call its `from_config`, which fills in today's defaults.
    by_name = {name.lower(): partial(_optimizer(name)) for name in _OPTIMIZERS}
    real.utils.get_custom_objects().update(by_name, hinge=hinge, squared_hinge=squared_hinge)
    require("numbering Keras's layers from 1", REAL_LIBRARY)
    from tf_keras.src.engine.base_layer_v1 import Layer

    Layer._init_set_name = partialmethod(Layer._init_set_name, zero_based=False)
    for name in "Conv2D", "Conv2DTranspose", "Conv3D", "SeparableConv2D":
        _refuse_keras_1_call(getattr(real.layers, name))


def _refuse_keras_1_call(layer: Any) -> None:
    """`Conv2D(32, 3, 3)` had a window of 3 by 3. Today the last number would be the stride."""

    @wraps(initialize := layer.__init__)
    def checked(self: Any, *arguments: Any, **options: Any) -> None:
        if [type(each) for each in arguments[1:3]] == [int, int]:
            raise TypeError(no_stand_in(f"Keras 1's form {layer.__name__}{arguments}"))
        initialize(self, *arguments, **options)

    layer.__init__ = checked
