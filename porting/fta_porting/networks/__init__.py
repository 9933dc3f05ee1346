"""Every framework's models behind one interface, which is `Network` in base.py.

layers.py has the one form that their layers take. Each other file translates a framework into it.
"""

from typing import Any

from fta_porting.arrays import is_a
from fta_porting.networks.base import Network
from fta_porting.networks.exported import open_exported
from fta_porting.networks.flax import LinenNetwork, NNXNetwork
from fta_porting.networks.graph import GraphNetwork
from fta_porting.networks.keras import KerasNetwork
from fta_porting.networks.torch import TorchNetwork


def network_of(name: str, model: Any) -> Network:
    if exported := open_exported(model):
        return exported
    if is_a(model, "torch.export", "ExportedProgram"):
        model = model.module()
    if is_a(model, "keras", "Layer"):  # On Keras's PyTorch backend, it is a Module too.
        return KerasNetwork(model)
    if is_a(model, "torch.nn", "Module"):
        return TorchNetwork(model)
    if is_a(model, "flax.nnx", "Module"):
        return NNXNetwork(model)
    if is_a(model, "flax.linen", "Module"):
        if model.scope is None:
            raise ValueError(f"{name} is a Linen module without its variables. Pass module.bind(variables).")
        return LinenNetwork(model)
    if hasattr(model, "list_layers"):
        return GraphNetwork(model)
    if not callable(model):
        raise TypeError(
            f"{name} must be a model, a function or an exported model's path, but it is a {type(model).__name__}."
        )
    return Network(model)
