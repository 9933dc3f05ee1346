"""What both optimizers share: their state, and how it is handed to the core."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import accumulate, chain, pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor

from fta._arrays import kernels_enabled
from fta._optimizer import DEFAULT_EPS, Group, check_dtypes, compiled_group, from_former_history, lists_of
from fta._rules import StepRule

_PIECE = 200_000  # On a CPU, about this many weights are taken at a time, so that temporary arrays reuse their memory.
_PLAIN = {Tensor, torch.nn.Parameter}

# Keys of a group that PyTorch itself, its schedulers or loggers read.
_OTHERS_KEYS = {"params", "param_names", "name", "history"}
_OTHERS_KEYS |= {"initial_lr", "max_lr", "min_lr", "swa_lr", "base_momentum", "max_momentum"}


def is_dtensor(x: Any) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(x, module.DTensor)


def local_part(x: Any, parameter: Any) -> Any:
    """This process's part of a parameter, or of a tensor that goes with it."""
    if not is_dtensor(x):
        return x
    return (x if x.placements == parameter.placements else x.redistribute(placements=parameter.placements)).to_local()


def _dense_gradient(parameter: Tensor) -> Tensor:
    gradient = parameter.grad
    if gradient is None:
        return torch.zeros_like(parameter)
    return gradient.to_dense() if gradient.is_sparse else gradient


def _split(items: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    parts: dict[Hashable, list[Any]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return parts


def _share_memory(tensors: list[Tensor]) -> bool:
    """Whether any two of these contiguous tensors do."""
    ordered = sorted(tensors, key=Tensor.data_ptr)
    return any(x.data_ptr() + x.nbytes > following.data_ptr() for x, following in pairwise(ordered))


def _flat_views(arrays: list[list[Tensor]], dtype: torch.dtype) -> list[Any] | None:
    """The tensors in NumPy, or None unless the Numba loops can take them all."""
    # For a tensor whose storage was freed, `numpy()` would give new, uninitialized memory.
    if not all(type(x) in _PLAIN and x.dtype is dtype and x.is_contiguous() and x.data_ptr() for x in chain(*arrays)):
        return None
    try:
        return [[x.numpy().ravel() for x in each] for each in arrays]
    except (RuntimeError, TypeError):  # PyTorch refuses bfloat16, and tensors whose values are not in their memory.
        return None


class GroupedOptimizer(torch.optim.Optimizer):
    """The history belongs to no parameter, and checkpoints allow no such state, so the first group holds it."""

    rule: StepRule
    _history_type: ClassVar[Any]
    _overall_settings: ClassVar[tuple[str, ...]]
    """The attributes that hold for all groups, since one step size serves the whole network."""
    _optional_settings: ClassVar[tuple[str, ...]] = ()
    """What a group may set besides the keys of `defaults`."""

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        super().__init__(params, defaults)
        self._state_views: dict[int, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {name: getattr(self, name) for name in self._overall_settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._state_views = {}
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
        own, allowed = type(self).__name__, dict.fromkeys([*self.defaults, *self._optional_settings])
        for name, value in param_group.items():
            if name in self._overall_settings:
                if value != getattr(self, name):
                    raise ValueError(f"A group cannot have its own {name}. Pass {name}= to {own} itself.")
            elif name not in allowed and name not in _OTHERS_KEYS:
                raise ValueError(
                    f"{own} does not read {name!r}. A group may set {', '.join(allowed)}. "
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
        if not own:  # "memory" is the core's mu, and "squares" its nu.
            check_dtypes({str(parameter.dtype).removeprefix("torch.")})
            own["step"] = torch.zeros((), dtype=torch.float32, device=parameter.device)
            own["memory"] = torch.zeros_like(parameter)
        if adaptive and "squares" not in own:
            own["squares"] = torch.zeros_like(parameter)
        shape = parameter.shape
        if own["memory"].shape != shape or (adaptive and own["squares"].shape != shape):
            raise ValueError(
                f"A parameter of shape {tuple(shape)} has a state of another shape, which was made for other "
                "parameters or another order of them. Load the state that was saved with this model."
            )
        return own

    def _history(self) -> Tensor:
        """On the parameters' device, and in float64 if any of them is."""
        parameters, history = list(self._parameters()), self.param_groups[0]["history"]
        dtype = torch.float64 if torch.float64 in [each.dtype for each in parameters] else torch.float32
        if parameters and (history.dtype is not dtype or history.device != parameters[0].device):
            history = self.param_groups[0]["history"] = history.to(parameters[0].device, dtype)
        return history  # type: ignore[no-any-return]

    def _views(self, settings: dict[str, Any], arrays: list[list[Tensor]], steps: list[Tensor]) -> list[Any] | None:
        """The weights, gradients, state and step counts in NumPy, or None unless the Numba loops can take them all."""
        dtype, state = arrays[0][0].dtype, list(chain(steps, *arrays[2:]))
        views = _flat_views(arrays[:2], dtype)
        if views is None or _share_memory(arrays[0] + arrays[1]):
            return None
        # Converting takes much of a small step, so the state's views are kept until a tensor is replaced or moved.
        key = dtype, list(map(len, views[0])), list(map(id, state)), list(map(Tensor.data_ptr, state))
        kept = self._state_views.get(id(settings))
        if kept is None or kept[0] != key:
            kept = key, _flat_views(arrays[2:], dtype), _flat_views([[x.view(()) for x in steps]], torch.float32), state
            self._state_views[id(settings)] = kept
        return kept[1] and kept[2] and views + kept[1] + kept[2]

    def _groups(self, lists: Any, settings: dict[str, Any], parameters: list[Tensor]) -> list[tuple[Group, Any]]:
        """The core's groups for these parameters, each with the tensors that its count has to be copied back to."""
        adaptive = settings["adaptive"]
        states = [self._own_state(parameter, adaptive) for parameter in parameters]
        arrays = [parameters, list(map(_dense_gradient, parameters))]
        arrays += [[own[name] for own in states] for name in (("memory", "squares") if adaptive else ("memory",))]
        if not set(map(type, parameters)) <= _PLAIN:
            arrays = [list(map(local_part, each, parameters)) for each in arrays]
        steps = [own["step"] for own in states]
        numbers = settings.get("momentum", 0.0), settings.get("weight_decay") or None, settings.get("eps", DEFAULT_EPS)

        def group(kind: Any, arrays: list[Any], count: Any) -> Any:
            return kind(lists, *arrays[:3], arrays[3] if adaptive else None, count, settings["lr"], *numbers)

        if not parameters:
            return [(group(Group, arrays, 0), [])]
        if not lists.xp.values_are_readable:
            return [(group(Group, arrays, torch.stack(steps)), steps)]
        if kernels_enabled() and (views := self._views(settings, arrays, steps)):
            torch.autograd.graph.increment_version(parameters)  # Autograd cannot see the loops write.
            return [(group(compiled_group(), views[:-1], views[-1]), [])]
        if any(type(x) in _PLAIN and x.numel() and not x.untyped_storage().nbytes() for x in chain(*arrays)):
            raise ValueError("The storage of a parameter, its gradient or its state was freed. Restore it first.")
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
            distinct = {id(each): each for each in settings["params"]}  # One that is listed twice steps once.
            chosen = list(filter(self._takes_part, distinct.values()))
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
