"""The tiling that a state dict was saved with.

It goes in the state dict's metadata, beside each module's version. A key of its own would stop strict loading from
trading weights with a dense layer, and safetensors takes nothing but tensors.
"""

import reprlib
import warnings
from typing import Any

from fta._stored import tiling_to_json
from fta._tiles import Tilings, each_tiling

_KEY = "tilings"


def record_tiling(state_dict: dict[str, Any], prefix: str, tiling: Tilings) -> None:
    metadata = getattr(state_dict, "_metadata", {}).get(prefix[:-1])
    if metadata is not None:
        metadata[_KEY] = tiling_to_json(each_tiling(tiling))


def warn_of_another_tiling(metadata: dict[str, Any], prefix: str, tiling: Tilings) -> None:
    own = tiling_to_json(each_tiling(tiling))
    stored = metadata.get(_KEY, own)
    if stored != own:
        layer = f'layer "{prefix[:-1]}"' if prefix else "this layer"
        warnings.warn(
            f"The state dict was saved with another tiling: it has {_describe(stored)}, but {layer} has "
            f"{_describe(own)}. The weights that follow were trained for other tiles. Make the layer with the stored "
            "settings.",
            stacklevel=2,
        )


def _describe(tilings: list[dict[str, Any]]) -> str:
    return " and ".join(
        "(" + ", ".join(f"{name}={reprlib.repr(value)}" for name, value in settings.items()) + ")"
        for settings in tilings
    )
