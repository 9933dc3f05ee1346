"""A saved graph that describes itself in plain data, as `fta_tf1.original` does.

Such a model is a function of NumPy arrays, in the order of its `input_names`. `list_layers()` gives a dict for each
layer, with its name, kind, weights and settings as layers.py has them. `trace_layers(*arrays)` gives the name, the
input and the output of each layer that ran.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fta_porting.networks import layers as kinds
from fta_porting.networks.base import Listener, Network
from fta_porting.networks.layers import Layer, Variable, Weight

_VIEWS: dict[str, kinds.View] = {kinds.PARAMETER: np.squeeze, kinds.LAYER_NORM: np.ravel, kinds.BATCH_NORM: np.ravel}


class GraphNetwork(Network):
    framework, has_layers = "numpy", True

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.declared_inputs = model.input_names

    def call(
        self,
        arguments: Sequence[Any],
        options: Mapping[str, Any],
        listener: Listener | None,
        values: Mapping[Variable, Any],
    ) -> Any:
        if listener:
            labels = {layer.name: layer.label for layer in self.layers}
            for name, given, outputs in self.model.trace_layers(*arguments):
                listener(name, labels[name], given, outputs)
        return self.model(*arguments)

    def _layers(self) -> Iterator[Layer]:
        for each in self.model.list_layers():
            name, kind, settings = each["name"], each["kind"], dict(each.get("settings", {}))
            weights = {
                role: Weight(Variable(partial(np.asarray, array), None, True), _VIEWS.get(kind, kinds.same))
                for role, array in each["weights"].items()
            }
            if kind == kinds.CONVOLUTION and {"strides", "padding"} <= settings.keys():
                window = each["weights"]["kernel"].shape[:-2]
                shape = settings["strides"], settings.get("dilation"), settings["padding"]
                settings |= kinds.convolution_settings(window, *shape)
            if "epsilon" in settings:  # A graph stores it in float32, and the user wrote the decimal.
                settings["epsilon"] = float(str(np.float32(settings["epsilon"])))
            yield Layer(name, f"{kind} {name!r}", kind, weights, settings, [name])

    def keeps_order(self, layers: Sequence[Layer]) -> bool:
        return False
