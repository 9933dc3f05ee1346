"""PyTorch's DistributedDataParallel, and `torch.utils.checkpoint`."""

import inspect
from types import FrameType, GeneratorType
from typing import Any

import torch
import torch.utils.checkpoint
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch.utils.module_tracker import ModuleTracker

from fta._arrays import Array, private_names
from fta._arrays.torch import TORCH, _is_exporting
from fta._auto_scale.checkpoints import Checkpoint, callers
from fta._auto_scale.loop import Loop

_TRACKER = ModuleTracker()
_FINDING = "finding the running DistributedDataParallel"
_FINDS_RUNNING_MODEL = private_names.has(_FINDING)
_GIVE_GROUP = "Name the processes, as in AutoFTA(process_group=torch.distributed.group.WORLD)."
_CHECKPOINT_FILE, _DDP_FILE = inspect.getfile(torch.utils.checkpoint), inspect.getfile(DistributedDataParallel)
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
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return None
    if not _FINDS_RUNNING_MODEL:
        private_names.require(_FINDING, _GIVE_GROUP)
    model: Any = DistributedDataParallel._active_ddp_module
    if model is not None:
        return None if model._join_config.enable else model.process_group
    if torch._dynamo.config.optimize_ddp == "python_reducer" or (
        not TORCH.is_compiling() and any(frame.f_code.co_filename == _DDP_FILE for frame in callers())
    ):
        raise RuntimeError(
            'With optimize_ddp="python_reducer", DistributedDataParallel does not tell AutoFTA which processes share '
            f"its scale, and each would learn its own. {_GIVE_GROUP}"
        )
    return None


def _attached_to(owner: Any) -> Checkpoint:
    checkpoint: Checkpoint = vars(owner).setdefault("_fta_checkpoint", Checkpoint())
    return checkpoint


class _TorchLoop(Loop):
    def summed(self, values: tuple[Array, ...], replicas: Any) -> tuple[Array, ...]:
        group = _group_of_running_model() if replicas is None else replicas
        if group is None or hasattr(values[0], "device_mesh"):  # A DTensor's sum is already global.
            return values
        stacked = torch.stack(values)
        torch.distributed.all_reduce(stacked, group=group)
        return stacked.unbind()

    def checkpoints(self) -> tuple[list[Checkpoint], Checkpoint | None]:
        if TORCH.is_compiling():
            return [], None
        first_runs = []
        for frame in callers():
            code = frame.f_code
            # Reentrant checkpoints have their context in common. Other libraries give theirs the same name.
            if code.co_qualname == "CheckpointFunction.forward":
                first_runs.append(_attached_to(frame.f_locals[code.co_varnames[0]]))
            elif code.co_qualname == "CheckpointFunction.backward":
                return first_runs, _attached_to(frame.f_locals[code.co_varnames[0]])
            elif code.co_filename == _CHECKPOINT_FILE:
                match frame.f_locals:
                    case {"gen": GeneratorType(gi_frame=FrameType(f_locals={"new_frame": shared}))}:
                        first_runs.append(_attached_to(shared))
                    case {"frame": shared, "gid": backward_pass}:
                        _attached_to(shared).repeating_in(backward_pass)
                        return first_runs, _attached_to(shared)
        # If PyTorch renames those variables, or other code repeats the call, there is nothing to recall.
        return first_runs, Checkpoint() if _TRACKER.is_bw else None

    def pinned(self, state: Array) -> Array:
        if not torch.compiler.is_compiling() or _is_exporting():
            return state
        # A compiled checkpoint would recompute from a buffer that has been overwritten. The compiler leaves a
        # checkpoint uncompiled if a Python object is changed inside it, and elsewhere this line does nothing.
        _SIDE_EFFECT.clear()
        return _unless_recomputing(state)


LOOP = _TorchLoop()
