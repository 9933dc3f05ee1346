"""A ported network in Keras 3, and its .keras file."""

import json
import tempfile
from pathlib import Path
from typing import Any

import keras

import fta_keras
from fta._tiles import feature_count
from fta_tf1._adam import BETAS, EPSILON, AdamState, check_shapes
from fta_tf1._steps import (
    Dense,
    Elementwise,
    Network,
    Radial,
    Scale,
    Tile,
    Weightless,
    Weights,
    step_from_json,
    step_to_json,
)

FORMAT = "Keras archive"


@keras.saving.register_keras_serializable(package="fuzzy_tiling")
class Apply(keras.layers.Layer):  # type: ignore[misc]
    """A step for which Keras has no layer. It comes as JSON, so that a saved model holds no code."""

    def __init__(self, step: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.step = step_from_json(json.loads(step))

    def call(self, inputs: Any) -> Any:
        return self.step(keras.ops.convert_to_tensor(inputs))

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        if isinstance(self.step, Radial):
            return (*input_shape[:-1], feature_count(self.step.tiling, input_shape[-1]))
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "step": json.dumps(step_to_json(self.step))}


def layer_for(step: Dense | Weightless) -> Any:
    if isinstance(step, Dense):
        return keras.layers.Dense(step.outputs)
    if isinstance(step, Tile):
        return fta_keras.FTA.from_tiling(step.tiling, penalty=step.penalty)
    if isinstance(step, Scale):
        return keras.layers.Rescaling(list(step.factors))
    if isinstance(step, Elementwise) and step.function != "sin":
        return keras.layers.Activation(step.function)
    return Apply(json.dumps(step_to_json(step)))


def build(network: Network, weights: Weights) -> Any:
    state, *action = (keras.Input((size,)) for size in network.input_sizes)
    branches = [list(map(layer_for, steps)) for steps in network.branches]
    if action:
        joined = keras.layers.Concatenate()([keras.Sequential(branches[0], name="encoder")(state), *action])
        model = keras.Model([state, *action], keras.Sequential(branches[1], name="head")(joined))
    else:
        model = keras.Sequential([state, *branches[0]])
    model.set_weights([array for pair in weights for array in pair])
    return model


def serialize(model: Any, network: Network) -> bytes:
    with tempfile.TemporaryDirectory() as folder:  # Keras saves only to a path.
        model.save(file := Path(folder, "network.keras"))
        return file.read_bytes()


def restore(path: Path) -> Any:
    return keras.saving.load_model(path)


def adam(model: Any, state: AdamState) -> Any:
    check_shapes(state, [tuple(weight.shape) for weight in model.trainable_weights])
    optimizer = keras.optimizers.Adam(state.learning_rate, *BETAS, EPSILON)  # It places epsilon as TensorFlow 1 does.
    optimizer.build(model.trainable_weights)
    optimizer.iterations.assign(state.steps)
    for kind, arrays in ("momentum", state.mean), ("velocity", state.square):
        slots = [slot for slot in optimizer.variables if slot.name.endswith(kind)]
        for slot, array in zip(slots, arrays, strict=True):
            slot.assign(array)
    return optimizer
