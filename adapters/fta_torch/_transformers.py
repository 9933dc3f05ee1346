"""Initial values for a new layer in a model that Hugging Face's transformers loads.

`from_pretrained` makes the model on the meta device, and gives uninitialized memory to each tensor that the checkpoint
lacks. It then initializes the kinds of module that it knows, and has no hook for others. So such a tensor is filled
with NaN when it arrives. When transformers marks its module as done, it gets initial values, unless the model's own
`_init_weights` has given it some. The tensors arrive in no fixed order, but the modules are marked in one, so a seed
gives the same values each time.
"""

import math
import traceback
from typing import Any

import torch
from torch import Tensor, nn


def _is_allocating_missing_keys() -> bool:
    names = (frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
    return any(name.startswith("_move_missing_keys_from_meta") for name in names)


class InitializedWhenMissing(nn.Module):
    def _initialize(self, tensor: Tensor) -> None:
        """Give one of the layer's own parameters or buffers its initial values."""
        nn.init.zeros_(tensor)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if isinstance(value, Tensor) and not torch.compiler.is_compiling() and _is_allocating_missing_keys():
            nn.init.constant_(value, math.nan)
        elif name == "_is_hf_initialized":
            for tensor in *self.parameters(recurse=False), *self.buffers(recurse=False):
                if not tensor.is_meta and tensor.isnan().all():
                    self._initialize(tensor)
