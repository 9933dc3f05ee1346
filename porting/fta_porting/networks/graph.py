"""The saved graph of a TensorFlow 1 program, as `fta_tf1.original` describes it in plain data."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fta_porting.networks import layers as kinds
from fta_porting.networks.base import Listener, Network, Options, Values
from fta_porting.networks.layers import Layer, Variable, Weight


class GraphNetwork(Network):
    framework, has_layers = "numpy", True

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.declared_inputs, self.evaluation_advice = model.input_names, model.advice
        self._variables = {
            name: Variable(partial(np.asarray, value), None, trainable)
            for name, (value, trainable) in model.list_variables().items()
        }

    def call(self, arguments: Sequence[Any], options: Options, listener: Listener | None, values: Values) -> Any:
        if listener:
            labels = {layer.name: layer.label for layer in self.layers}
            for name, given, outputs in self.model.trace_layers(*arguments):
                listener(name, labels[name], given, outputs)
        return self.model(*arguments)

    def gradients(self, arguments: Sequence[Any], cotangents: Sequence[Any], variables: Sequence[Variable]) -> Any:
        names = {variable: name for name, variable in self._variables.items()}
        return self.model.gradients(arguments, cotangents, [names[each] for each in variables])

    def _layers(self) -> Iterator[Layer]:
        for name, kind, roles, settings in self.model.list_layers():
            weights = {role: Weight(self._variables[variable], view) for role, (variable, view) in roles.items()}
            if kind == kinds.CONVOLUTION and "padding" in settings:
                shape = settings["strides"], settings["dilation"], settings["padding"]
                settings |= kinds.convolution_settings(weights["kernel"].read().shape[:-2], *shape)
            yield Layer(name, f"{kind} {name!r}", kind, weights, settings, [name])

    def keeps_order(self, layers: Sequence[Layer]) -> bool:
        return False
