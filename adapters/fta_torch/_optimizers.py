"""The core's steps for networks, as `torch.optim` optimizers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch.optim.optimizer import ParamsT

from fta._networks import Group, History, TDHistory, check_settings, lists_of, network_step, network_td_step, one_number
from fta._plumbing.arguments import check_range
from fta._rules import StepRule, check_rule
from fta.step_rules import sliding

_LISTS = lists_of(torch.empty(0))
_SHARED = "history"  # The key in `state` of the running means, which belong to no parameter.


class _GroupedOptimizer(torch.optim.Optimizer):
    """Moves the core's groups and history in and out of `state`."""

    _history_type: ClassVar[Any]
    _overall_settings: ClassVar[tuple[str, ...]]
    """The attributes that hold for all groups, since one step size serves the whole network."""

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {name: getattr(self, name) for name in self._overall_settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for parameter, own in self.state.items():
            if "step" in own:  # load_state_dict leaves it on the device that it was loaded to.
                own["step"] = own["step"].to(parameter.device)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        for name in self._overall_settings:
            if name in param_group:
                raise ValueError(f"A group cannot have its own {name}. Pass {name}= to {type(self).__name__} itself.")
        super().add_param_group(param_group)

    def _history(self) -> Any:
        parameters = [parameter for group in self.param_groups for parameter in group["params"]]
        dtype = torch.float64 if any(each.dtype == torch.float64 for each in parameters) else torch.float32
        state: dict[Any, Any] = self.state
        if _SHARED not in state:
            state[_SHARED] = {name: torch.zeros((), dtype=dtype) for name in self._history_type._fields}
        return self._history_type(**{name: x.to(parameters[0].device, dtype) for name, x in state[_SHARED].items()})

    def _group(self, settings: dict[str, Any], parameters: Sequence[torch.Tensor]) -> Group:
        states = [self.state[parameter] for parameter in parameters]
        for parameter, own in zip(parameters, states, strict=True):
            if not own:
                own["step"] = torch.zeros((), dtype=torch.float32, device=parameter.device)
                own["memory"] = torch.zeros_like(parameter)
            if settings["adaptive"] and "squares" not in own:
                own["squares"] = torch.zeros_like(parameter)
        return Group(
            [torch.zeros_like(each) if each.grad is None else each.grad.to_dense() for each in parameters],
            [own["memory"] for own in states],
            [own["squares"] for own in states] if settings["adaptive"] else None,
            torch.stack([own["step"] for own in states]),
            settings["lr"],
            settings.get("momentum", 0.0),
        )

    def _advance(self, step: Callable[..., Any], takes_part: Callable[[torch.Tensor], bool], *arguments: Any) -> None:
        """Call one of the core's steps on the parameters that take part, and move them."""
        chosen = [(group, list(filter(takes_part, group["params"]))) for group in self.param_groups]
        chosen = [(group, parameters) for group, parameters in chosen if parameters]
        if not chosen:
            return
        groups, history, factor = step(_LISTS, [self._group(*each) for each in chosen], *arguments)
        state: dict[Any, Any] = self.state
        state[_SHARED] = history._asdict()
        for (_, parameters), group in zip(chosen, groups, strict=True):
            _LISTS.add_scaled_into(parameters, factor, group.memory)
            for parameter, count, memory in zip(parameters, group.count.unbind(), group.memory, strict=True):
                state[parameter].update(step=count, memory=memory)


class Sliding(_GroupedOptimizer):
    """An optimizer whose steps stop short of the target, so that a learning rate that is too high does little harm.

    It needs the loss: call `step(loss=loss)`. A loss that is negative, or a loss or gradient that is not finite,
    changes nothing. All parameters must be on one device.

    Parameters
    ----------
    params : iterable of parameters, or of groups
        A group may have its own `lr`, `momentum` and `adaptive`.
    lr : float
        Small rates act as they do in Adam, or without `adaptive` as in SGD.
    kind : {"squared", "log"}
        The loss is a squared error, or a cross-entropy. Its least possible value must be 0.
    momentum : float
        From 0 to below 1: how much of the average step is kept.
    adaptive : bool
        Give each weight Adam's scale, and shorten the steps when the loss has stopped falling.
    rule : step rule
        One of `fta.step_rules`, or your own.
    replicas : bool or ProcessGroup
        Once `torch.distributed` is initialized, each step averages the loss and the importance over all processes, as
        DistributedDataParallel does the gradients. Pass a group to average over that, or False for a model that one
        process trains alone.

    Examples
    --------
    >>> import torch, fta_torch
    >>> w = torch.zeros(1, requires_grad=True)
    >>> optimizer = fta_torch.Sliding([w], lr=1000.0, momentum=0.0)
    >>> loss = ((w - 3) ** 2).sum()
    >>> loss.backward()
    >>> _ = optimizer.step(loss=loss)
    >>> round(w.item(), 4)
    3.0
    """

    _history_type = History
    _overall_settings = ("kind", "rule", "replicas")

    def __init__(
        self,
        params: ParamsT,
        lr: float | torch.Tensor,
        *,
        kind: str = "squared",
        momentum: float = 0.9,
        adaptive: bool = True,
        rule: StepRule = sliding,
        replicas: Any = True,
    ) -> None:
        self.kind, self.rule, self.replicas = kind, rule, replicas
        super().__init__(params, {"lr": lr, "momentum": momentum, "adaptive": adaptive})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        settings = self.defaults | param_group
        check_settings("lr", settings["lr"], self.kind, settings["momentum"], self.rule)
        super().add_param_group(param_group)

    def _agreed(self, loss: Any, importance: Any, like: torch.Tensor) -> Sequence[Any]:
        """The replicas' mean loss and importance. One replica's negative loss makes all of them refuse the step."""
        distributed = torch.distributed
        if self.replicas is False or not (distributed.is_available() and distributed.is_initialized()):
            return loss, importance
        group = None if self.replicas is True else self.replicas
        named = {"The loss": loss, "importance": importance}
        both = torch.stack([one_number(_LISTS.xp, name, value, like) for name, value in named.items()])
        both = torch.where(both >= 0, both, torch.nan) / distributed.get_world_size(group)
        distributed.all_reduce(both, group=group)
        return both.unbind()

    def step(self, closure: Callable[[], Any] | None = None, *, loss: Any = None, importance: Any = 1.0) -> Any:
        """Take one step, and return the loss.

        Parameters
        ----------
        closure : callable, optional
            It computes the gradients and returns the loss, in place of `loss`.
        loss : tensor or float
            The loss whose gradients the parameters hold, without a `GradScaler`'s scale.
        importance : tensor or float
            With weighted examples, the loss is their weighted mean, and this is the mean weight.
        """
        if closure is not None:
            with torch.enable_grad():
                returned = closure()
            loss = returned if loss is None else loss
        if loss is None:
            raise ValueError(
                "Sliding needs the loss. Call optimizer.step(loss=loss), or scaler.step(optimizer, loss=loss) with a "
                "GradScaler, or pass a closure that returns the loss."
            )
        with torch.no_grad():
            history = self._history()
            agreed = self._agreed(loss, importance, history.count)
            self._advance(network_step, lambda each: each.grad is not None, history, *agreed, self.kind, self.rule)
        return loss


class SlidingTD(_GroupedOptimizer):
    """TD(λ) for a network that learns from each transition once, with no replay and no target network.

    Call `backward()` on the prediction, and not on a loss, and then `step(error, decay)`. An error or gradient that is
    not finite changes nothing.

    Parameters
    ----------
    params : iterable of parameters, or of groups
        A group may have its own `alpha` and `adaptive`. It keeps its alpha under "lr", where schedulers look.
    alpha : float
        About the share of its error that a typical step removes.
    adaptive : bool
        Give each weight RMSProp's scale.
    rule : step rule
        One of `fta.step_rules`, or your own.

    Examples
    --------
    The first step removes 1 - exp(-alpha) of the error:

    >>> import torch, fta_torch
    >>> w, x = torch.zeros(2, requires_grad=True), torch.tensor([3.0, 4.0])
    >>> optimizer = fta_torch.SlidingTD([w], alpha=0.1)
    >>> (w @ x).backward()
    >>> optimizer.step(1.0 - w @ x, decay=0.0)
    >>> round((w @ x).item(), 4)
    0.0952
    """

    _history_type = TDHistory
    _overall_settings = ("rule",)

    def __init__(self, params: ParamsT, alpha: float = 0.1, *, adaptive: bool = True, rule: StepRule = sliding) -> None:
        check_rule(rule)
        self.rule = rule
        super().__init__(params, {"lr": alpha, "adaptive": adaptive})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        settings = {"lr" if name == "alpha" else name: value for name, value in param_group.items()}
        check_range("alpha", (self.defaults | settings)["lr"])
        super().add_param_group(settings)

    def step(self, error: Any, decay: Any) -> None:  # type: ignore[override]
        """Add the prediction's gradient to the trace, and move the weights along the trace.

        Parameters
        ----------
        error : tensor or float
            The target less the prediction. It is clipped to ±1, so scale the rewards.
        decay : tensor or float
            γλ, or 0 to forget the earlier transitions: at the start of an episode, and in Q(λ) when this action was
            not greedy.
        """

        def takes_part(parameter: torch.Tensor) -> bool:
            # One that this prediction did not use, such as another action's head, still has its trace.
            return parameter.grad is not None or (parameter.requires_grad and bool(self.state.get(parameter)))

        with torch.no_grad():
            self._advance(network_td_step, takes_part, self._history(), error, decay, self.rule)
