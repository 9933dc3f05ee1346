"""The core's steps for networks, as `torch.optim` optimizers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.optim.optimizer import ParamsT

from fta._arrays import namespace_of
from fta._optimizer import (
    DEFAULT_EPS,
    DEFAULT_RATE,
    History,
    TDHistory,
    check_settings,
    network_step,
    network_td_step,
    one_number,
)
from fta._plumbing.arguments import check_range
from fta._rules import StepRule, check_rule
from fta.step_rules import sliding
from fta_torch._grouped import GroupedOptimizer, is_dtensor, local_part
from fta_torch._record import Record, call_closure, mark_of
from fta_torch._replicas import Replicas

_NO_LOSS = (
    "Sliding needs the loss. Call optimizer.step(loss=loss), or pass a closure that returns the loss. Where other code "
    "calls step(), as a GradScaler, Accelerate or a Trainer does, call optimizer.record(loss) before it."
)


def _as_tensor(name: str, value: Any, like: torch.Tensor) -> Any:
    whole = value.full_tensor() if is_dtensor(value) else value
    return one_number(namespace_of(like), name, whole, like).detach().to(like.device, copy=True)


class Sliding(GroupedOptimizer):
    """Adam with a brake: steps stop short of overshooting, so on an error a rate that is too high does little harm.

    It needs the loss: call `step(loss=loss)`, or `record(loss)` before `step()`. A loss or gradient that is not finite
    changes nothing, and is counted in `dropped`. Each process's parameters must be on one device.

    Parameters
    ----------
    params : iterable of parameters, or of groups
        A group may have its own `lr`, `momentum`, `adaptive`, `weight_decay` and `eps`.
    lr : float
        At the default or less it acts as in Adam, until a step would overshoot. For a policy, choose it as for Adam.
    eps : float
        Adam's ε.
    max_grad_norm : float, optional
        Clip the gradient as `clip_grad_norm_` would, while the brake sees all of it. `.grad` is left as it is.
    kind : {"squared", "log"}
        Only without `adaptive`: whether the loss is a squared error or a cross-entropy.
    momentum : float
        From 0 to below 1: how much of the average step is kept.
    adaptive : bool
        Give each weight Adam's scale, and take the rate from earlier batches. False gives the thesis's exact step.
    rule : step rule
        One of `fta.step_rules`, or your own.
    replicas : bool or ProcessGroup
        Once `torch.distributed` is initialized, each step averages the loss and the importance over all processes, as
        DistributedDataParallel does the gradients. Pass a group to average over that, or False for a model that one
        process trains alone.
    weight_decay : float
        As in AdamW, at the braked rate.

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
    _overall_settings = ("kind", "rule", "replicas", "max_grad_norm")
    _optional_settings = ("eps",)
    max_grad_norm: float | None = None

    def __init__(
        self,
        params: ParamsT,
        lr: float | torch.Tensor = DEFAULT_RATE,
        *,
        eps: float = DEFAULT_EPS,
        max_grad_norm: float | None = None,
        kind: str = "squared",
        momentum: float = 0.9,
        adaptive: bool = True,
        rule: StepRule = sliding,
        replicas: Any = True,
        weight_decay: float = 0.0,
    ) -> None:
        if max_grad_norm is not None and not max_grad_norm > 0:
            raise ValueError(f"max_grad_norm must be above 0, or None for no clip, but got {max_grad_norm=}.")
        self.kind, self.rule, self.replicas, self.max_grad_norm = kind, rule, replicas, max_grad_norm
        defaults = {"lr": lr, "momentum": momentum, "adaptive": adaptive, "weight_decay": weight_decay}
        # A distributed checkpoint loads only if it has all of a group's keys, and those of earlier releases lack eps.
        super().__init__(params, defaults if eps == DEFAULT_EPS else defaults | {"eps": eps})
        self._record, self._replicas = Record(self._mark()), Replicas(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.defaults.setdefault("weight_decay", 0.0)  # Version 0.1.0 had none.
        for group in self.param_groups:
            group.update(
                {name: self.defaults[name] for name in {"weight_decay", "eps"} & self.defaults.keys() - group.keys()}
            )
        if not hasattr(self, "_record"):
            self._record, self._replicas = Record(self._mark()), Replicas(self)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        settings = self.defaults | param_group
        decay, eps = settings["weight_decay"], settings.get("eps")
        check_settings("lr", settings["lr"], self.kind, settings["momentum"], self.rule, decay, eps)
        super().add_param_group(param_group)

    @property
    def rate(self) -> float:
        """The rate that the last step took in the group with the largest `lr`. Reading this waits for the device."""
        return max(0.0, -History(*self.param_groups[0]["history"].tolist()).negative_rate)

    def _mark(self) -> Any:
        return mark_of(self._parameters())

    def record(self, loss: Any, importance: Any = 1.0) -> None:
        """Add a part to the loss that the next `step` uses, as `backward` adds to the gradients.

        Parameters
        ----------
        loss : tensor or float
            The loss on which `backward` is called, before or after this, without a `GradScaler`'s scale. To take the
            mean of k batches, that is each batch's loss divided by k.
        importance : tensor or float
            The step's importance is the mean of its parts'.

        Examples
        --------
        >>> import torch, fta_torch
        >>> w = torch.zeros((), requires_grad=True)
        >>> optimizer = fta_torch.Sliding([w], lr=1000.0, momentum=0.0)
        >>> for target in (4.0, 2.0):
        ...     loss = (w - target) ** 2 / 2
        ...     loss.backward()
        ...     optimizer.record(loss)
        >>> round(optimizer.step().item(), 2), round(w.item(), 2)
        (10.0, 3.33)
        """
        check_range("importance", importance)
        like = self._history()
        self._record.add(_as_tensor("The loss", loss, like), _as_tensor("importance", importance, like), self._mark())
        if not (self._replicas.are_several and self._replicas.is_sharded()):  # FSDP sets gradients aside in a pass.
            self._record.watch(self._parameters())

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradients, and the recorded losses that they came from."""
        self._record.before_clearing(self._mark())
        super().zero_grad(set_to_none)
        self._record.after_clearing(self._mark())

    def step(self, closure: Callable[[], Any] | None = None, *, loss: Any = None, importance: Any = 1.0) -> Any:
        """Take one step, and return its loss. With neither a loss nor a gradient, it does nothing.

        Parameters
        ----------
        closure : callable, optional
            It computes the gradients and returns the loss, which is used if no other was given or recorded.
        loss : tensor or float
            The loss whose gradients the parameters hold, without a `GradScaler`'s scale. It adds to any recorded parts.
        importance : tensor or float
            A weight for the whole batch, which the loss does not have in it.
        """
        record, replicas = self._record, self._replicas
        if closure is not None:
            returned = call_closure(closure, self._parameters(), lambda: loss is not None or bool(record.parts))
            loss = returned if loss is None and not record.parts else loss
        check_range("importance", importance)
        loss, importance = record.take(loss, importance, self._mark())
        if loss is None and not replicas.has_joined:
            if any(local_part(each.grad, each).any() for each in self._parameters() if each.grad is not None):
                raise ValueError(_NO_LOSS)
            # Lightning skips a batch in this way, and torch.distributed.checkpoint has an optimizer make its state.
            for group in self.param_groups:
                for parameter in filter(self._takes_part, group["params"]):
                    self._own_state(parameter, group["adaptive"])
            self._history()
            return None
        with torch.no_grad():
            self._step(0.0 if loss is None else loss, importance)
        return loss

    def _step(self, loss: Any, importance: Any) -> None:
        history, replicas, sharded = self._history(), self._replicas, False
        if replicas.are_several:
            sharded = replicas.is_sharded()
            own = _as_tensor("The loss", loss, history), _as_tensor("importance", importance, history)
            loss, importance = replicas.agree(*own)
        elif self.replicas is False and any(map(is_dtensor, self._parameters())):
            raise ValueError("The parameters are spread over processes, so replicas cannot be False.")

        def step(xp: Any, groups: Any, before: Any, shards: list[int]) -> Any:
            total = partial(replicas.total, shards, history) if sharded else sum
            return network_step(xp, groups, before, loss, importance, self.kind, self.rule, self.max_grad_norm, total)

        self._advance(step, history, replicas.shards if sharded else None)


class SlidingTD(GroupedOptimizer):
    """TD(λ) for a network that learns from each transition once, with no replay and no target network.

    Call `backward()` on the prediction, and not on a loss, and then `step(error, decay)`. An error or gradient that is
    not finite changes nothing, and is counted in `dropped`.

    Parameters
    ----------
    params : iterable of parameters, or of groups
        A group may have its own `alpha` and `adaptive`. It keeps its alpha under "lr", where schedulers look.
    alpha : float
        About the fraction of its error that a typical step removes.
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
        if any(map(is_dtensor, self.param_groups[-1]["params"])):
            raise ValueError(
                "SlidingTD learns from one process's transitions. Give it parameters that are not sharded."
            )

    def step(self, error: Any, decay: Any) -> None:  # type: ignore[override]
        """Add the prediction's gradient to the trace, and move the weights along the trace.

        Parameters
        ----------
        error : tensor or float
            The target less the prediction.
        decay : tensor or float
            γλ, or 0 to forget the earlier transitions: at the start of an episode, and in Q(λ) when this action was
            not greedy. Off-policy, multiply it by the previous step's importance ratio, and `error` by this step's.
        """

        def step(xp: Any, groups: Any, history: Any, shards: Any) -> Any:
            return network_td_step(xp, groups, history, error, decay, self.rule)

        with torch.no_grad():
            self._advance(step, self._history(), None)

    def _takes_part(self, parameter: torch.Tensor) -> bool:
        # One that this prediction did not use, such as another action's head, still has its trace.
        return parameter.grad is not None or (parameter.requires_grad and bool(self.state.get(parameter)))
