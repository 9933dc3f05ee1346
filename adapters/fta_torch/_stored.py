"""The names by which files of `torch.save` from before version 0.3.0 know the layers."""

import torch

import fta
from fta_torch._layers import FTA, AutoFTA, FTALinear


def allow_former_names() -> None:
    """`torch.load(weights_only=True)` allows a class by its module's name, and those files name the package instead."""
    layers = [(layer, f"fta_torch.{layer.__name__}") for layer in (FTA, AutoFTA, FTALinear)]
    torch.serialization.add_safe_globals([*layers, (fta.Tiling, "fta.Tiling")])
