"""What both optimizers share: their state, and how it is handed to the core."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import wraps
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fta._arrays import kernels_enabled
from fta._arrays.private_names import has
from fta._optimizer import Group, check_dtypes, compiled_group, from_former_history, lists_of
from fta._rules import StepRule

_COMPILED = {torch.float32: np.float32, torch.float64: np.float64}
_PIECE = 200_000  # On a CPU, about this many weights are taken at a time, so that temporary arrays reuse their memory.
_PLAIN = (Tensor, torch.nn.Parameter)

# Keys of a group that PyTorch itself, its schedulers or loggers read.
_OTHERS_KEYS = {"params", "param_names", "name", "history"}
_OTHERS_KEYS |= {"initial_lr", "max_lr", "min_lr", "swa_lr", "base_momentum", "max_momentum"}


def is_dtensor(x: Any) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(x, module.DTensor)


def _local(x: Any, parameter: Any) -> Any:
    """This process's part of a parameter, or of a tensor that goes with it."""
    if not is_dtensor(x):
        return x
    return (x if x.placements == parameter.placements else x.redistribute(placements=parameter.placements)).to_local()


def _split(items: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    parts: dict[Hashable, list[Any]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return parts


def _table(steps: list[Tensor], *arrays: list[Tensor]) -> Any:
    """The addresses that the Numba loops take, or None unless every tensor is plain memory of the same form."""
    dtype = arrays[0][0].dtype
    table: list[int] = []
    if dtype not in _COMPILED:
        return None
    for step, *tensors in zip(steps, *arrays, strict=True):
        size = tensors[0].numel()
        if step.dtype is not torch.float32 or not step.is_cpu:
            return None
        table += size, step.data_ptr()
        for x in tensors:
            if not (type(x) in _PLAIN and x.dtype is dtype and x.is_cpu and x.numel() == size and x.is_contiguous()):
                return None
            table.append(x.data_ptr())
    return np.array(table, np.int64)


def _is_watched(optimizer: Any) -> bool:
    """Whether a hook, the profiler or the compiler wants to see a step."""
    module, own = sys.modules["torch.optim.optimizer"], vars(optimizer)
    hooks = own.get("_optimizer_step_pre_hooks", True) or own.get("_optimizer_step_post_hooks", True)
    hooks = hooks or module._global_optimizer_pre_hooks or module._global_optimizer_post_hooks
    return bool(hooks or torch.compiler.is_compiling() or torch.autograd.profiler._is_profiler_enabled)


class GroupedOptimizer(torch.optim.Optimizer):
    """The history belongs to no parameter, and checkpoints allow no such state, so the first group holds it."""

    rule: StepRule
    _history_type: ClassVar[Any]
    _overall_settings: ClassVar[tuple[str, ...]]
    """The attributes that hold for all groups, since one step size serves the whole network."""

    @staticmethod
    def profile_hook_step(func: Callable[..., Any]) -> Callable[..., Any]:
        """PyTorch's wrapper takes a quarter of a small network's step, so it is used only where it has work to do."""
        hooked = torch.optim.Optimizer.profile_hook_step(func)

        @wraps(func)
        def step(self: Any, *arguments: Any, **options: Any) -> Any:
            return (hooked if _is_watched(self) else func)(self, *arguments, **options)

        return step if has("seeing that a step has no hooks") else hooked

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {name: getattr(self, name) for name in self._overall_settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        former = self.state.pop("history", None)  # type: ignore[call-overload]  # Where version 0.1.0 kept it.
        self.param_groups[0].setdefault(
            "history", torch.stack(from_former_history(former)) if former else self._zeros()
        )
        for parameter, own in self.state.items():
            if "step" in own:  # load_state_dict leaves it on the device that it was loaded to.
                own["step"] = own["step"].to(parameter.device)

    def _zeros(self) -> Tensor:
        return torch.zeros(len(self._history_type._fields), dtype=torch.float32, device="cpu")

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        own = type(self).__name__
        for name, value in param_group.items():
            if name in self._overall_settings:
                if value != getattr(self, name):
                    raise ValueError(f"A group cannot have its own {name}. Pass {name}= to {own} itself.")
            elif name not in self.defaults and name not in _OTHERS_KEYS:
                raise ValueError(
                    f"{own} does not read {name!r}. A group may set {', '.join(self.defaults)}. "
                    "If the key is for your own code, add it to optimizer.param_groups afterwards."
                )
        super().add_param_group({name: value for name, value in param_group.items() if name != "history"})
        self.param_groups[0].setdefault("history", self._zeros())

    @property
    def dropped(self) -> int:
        """How many steps changed nothing because of NaN or inf. Reading this waits for the device; a step does not."""
        return int(self.param_groups[0]["history"][0])

    def _parameters(self) -> Iterator[Tensor]:
        return (parameter for group in self.param_groups for parameter in group["params"])

    def _takes_part(self, parameter: Tensor) -> bool:
        return parameter.grad is not None

    def _own_state(self, parameter: Tensor, adaptive: bool) -> dict[str, Tensor]:
        own: dict[str, Tensor] = self.state[parameter]
        if not own:
            check_dtypes({str(parameter.dtype).removeprefix("torch.")})
            own["step"] = torch.zeros((), dtype=torch.float32, device=parameter.device)
            own["memory"] = torch.zeros_like(parameter)
        if adaptive and "squares" not in own:
            own["squares"] = torch.zeros_like(parameter)
        return own

    def _history(self) -> Tensor:
        """On the parameters' device, and in float64 if any of them is."""
        parameters, history = list(self._parameters()), self.param_groups[0]["history"]
        dtype = torch.float64 if torch.float64 in [each.dtype for each in parameters] else torch.float32
        if parameters and (history.dtype is not dtype or history.device != parameters[0].device):
            history = self.param_groups[0]["history"] = history.to(parameters[0].device, dtype)
        return history  # type: ignore[no-any-return]

    def _groups(self, lists: Any, settings: dict[str, Any], parameters: list[Tensor]) -> list[tuple[Group, Any]]:
        """The core's groups for these parameters, each with the tensors that its count has to be copied back to."""
        adaptive = settings["adaptive"]
        states = [self._own_state(parameter, adaptive) for parameter in parameters]
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        arrays = [parameters, [each.to_dense() if each.is_sparse else each for each in gradients]]
        arrays += [[own[name] for own in states] for name in ("memory", "squares" if adaptive else "memory")]
        if any(type(each) not in _PLAIN for each in parameters):
            arrays = [list(map(_local, each, parameters)) for each in arrays]
        steps = [own["step"] for own in states]
        numbers = settings["lr"], settings.get("momentum", 0.0), settings.get("weight_decay") or None

        def group(kind: Any, arrays: list[list[Tensor]], count: Any) -> Any:
            return kind(lists, *arrays[:3], arrays[3] if adaptive else None, count, *numbers)

        if not parameters:
            return [(group(Group, arrays, 0), [])]
        if not lists.xp.values_are_readable:
            return [(group(Group, arrays, torch.stack(steps)), steps)]
        if kernels_enabled() and (table := _table(steps, *arrays)) is not None:
            torch.autograd.graph.increment_version(parameters)  # Autograd cannot see the loops write.
            compiled = group(compiled_group(), arrays, steps)
            compiled.table, compiled.real = table, _COMPILED[parameters[0].dtype]
            return [(compiled, [])]
        ends = list(accumulate(each.numel() for each in arrays[0]))
        return [
            (group(Group, [[each[i] for i in part] for each in arrays], count), [steps[i] for i in part])
            for (count, _), part in _split(range(len(steps)), lambda i: (steps[i].item(), ends[i] // _PIECE)).items()
        ]

    def _advance(self, step: Callable[..., Any], history: Tensor, shards: Callable[[Tensor], int] | None) -> None:
        """Call `step(xp, groups, history, counts)`, where `counts` has each group's number of `shards`."""
        lists = lists_of(history, self.rule)
        on_host = lists.xp.values_are_readable
        found: list[tuple[Group, Any]] = []
        counts: list[int] = []
        for settings in self.param_groups:
            chosen = list(filter(self._takes_part, settings["params"]))
            for count, parameters in (_split(chosen, shards) if shards and chosen else {1: chosen}).items():
                own = self._groups(lists, settings, parameters)
                found, counts = found + own, counts + [count] * len(own)

        before = self._history_type(*(history.tolist() if on_host else history.unbind()))
        after = step(lists.xp, [group for group, _ in found], before, counts)
        if on_host:
            history.numpy()[:] = after
        else:
            history.copy_(torch.stack(after))
        for group, steps in found:
            if steps and on_host:
                for each in steps:
                    each.fill_(group.count)
            elif steps:
                torch._foreach_copy_(steps, group.count.unbind())
