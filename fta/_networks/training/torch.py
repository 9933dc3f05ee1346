"""PyTorch's DistributedDataParallel, and `torch.utils.checkpoint`."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch.utils.module_tracker import ModuleTracker

from fta._arrays import Array, private_names
from fta._arrays.torch import TORCH, _is_exporting, may_be_transformed
from fta._networks.training.loop import Loop

_TRACKER = ModuleTracker()
_FINDING = "finding the running DistributedDataParallel"
_FINDS_RUNNING_MODEL = private_names.has(_FINDING)
_SIDE_EFFECT: list[None] = []


@torch.library.custom_op("fuzzy_tiling::unless_recomputing", mutates_args=())
def _unless_recomputing(state: Tensor) -> Tensor:
    """Compiled code repeats the choices made while compiling. Only an operator can ask when the code runs."""
    if _TRACKER.is_bw:
        raise RuntimeError(
            "A compiled AutoFTA is being run again by activation checkpointing, and would count its batch twice. "
            "Apply torch.compile around the checkpoint, not inside it."
        )
    return state.clone()


_unless_recomputing.register_fake(torch.empty_like)
_unless_recomputing.register_vmap(lambda info, axes, state: (_unless_recomputing(state), axes[0]))


def _group_of_running_model() -> Any:
    """The processes of the DistributedDataParallel model that is being called, if all of them are calling it.

    That a process group exists is no reason to wait for it: its processes may hold different models.
    """
    if not _FINDS_RUNNING_MODEL:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            private_names.require(_FINDING, "Give AutoFTA its process group as `replicas`.")
        return None
    model: Any = DistributedDataParallel._active_ddp_module
    return None if model is None or model._join_config.enable else model.process_group


class _TorchLoop(Loop):
    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        group = _group_of_running_model() if replicas is None else replicas
        if group is None or hasattr(values[0], "device_mesh"):  # A DTensor's sum is already global.
            return values
        stacked = torch.stack(values)
        torch.distributed.all_reduce(stacked, group=group)
        return stacked.unbind()

    def is_recomputing(self) -> bool:
        return not TORCH.is_compiling() and _TRACKER.is_bw

    def home(self, x: Array) -> Hashable | None:
        if TORCH.is_compiling() or may_be_transformed():
            return None
        return type(x).__name__, x.device, x.dtype

    def pinned(self, state: Array) -> Array:
        if not torch.compiler.is_compiling() or _is_exporting():
            return state
        # A compiled checkpoint would recompute from a buffer that has been overwritten. The compiler leaves a
        # checkpoint uncompiled if a Python object is changed inside it, and elsewhere this line does nothing.
        _SIDE_EFFECT.clear()
        return _unless_recomputing(state)


LOOP = _TorchLoop()
