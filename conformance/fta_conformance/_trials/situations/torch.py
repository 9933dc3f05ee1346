"""The PyTorch layers."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.utils.checkpoint import checkpoint

from fta_conformance._findings import Skip
from fta_conformance._reference.floats import BFLOAT16
from fta_conformance._trials.situations import LATER, OUTPUTS, TILING, UNITS, Observed, Situation, X, observed, weight
from fta_torch import FTA, AutoFTA, FTALinear


def _branches(ours: bool) -> list[nn.Module]:
    if not ours:
        firsts = nn.ReLU(), nn.ReLU(), nn.BatchNorm1d(X.shape[1])
        return [nn.Sequential(first, nn.Linear(UNITS, OUTPUTS)) for first in firsts]
    tiled: list[Any] = [FTA.from_tiling(TILING), AutoFTA(ramp="continuous")]
    fixed, automatic = (nn.Sequential(each, nn.Linear(each.tiling.out_features(UNITS), OUTPUTS)) for each in tiled)
    return [fixed, FTALinear(UNITS, OUTPUTS, TILING), automatic]


class _Model(nn.Module):
    def __init__(self, ours: bool) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            self.branches = nn.ModuleList(_branches(ours))
        for parameter in self.parameters():
            parameter.detach().copy_(torch.tensor(weight(*parameter.shape)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], dim=-1)


def _numpy(tensor: Any) -> Any:
    return (tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor).float().numpy(force=True)


def _trained(ours: bool, use: Callable[[Any], Any] = lambda model: model, put: Any = torch.tensor) -> Observed:
    """Two training calls of `use(model)`, and one backward pass through both."""
    model = _Model(ours)
    call, inputs = use(model), [put(x).requires_grad_() for x in (X, LATER)]
    out = torch.cat([call(x) for x in inputs])
    out.float().square().sum().backward()  # type: ignore[no-untyped-call]
    of_inputs, of_weights = ([_numpy(each.grad) for each in leaves] for leaves in (inputs, model.parameters()))
    return observed(_numpy(out), map(_numpy, model.buffers()), input=of_inputs, weights=of_weights)


def _frozen(ours: bool) -> _Model:
    model = _Model(ours)
    model(torch.tensor(LATER))
    return model.eval()


def _evaluated(ours: bool, use: Callable[[Any], Any] = lambda model: model) -> Observed:
    return observed(_numpy(use(_frozen(ours))(torch.tensor(X))))


def _differentiated(ours: bool, gradient: Callable[..., dict[str, Tensor]]) -> Observed:
    model = _frozen(ours)

    def loss(weights: dict[str, Tensor], x: Tensor) -> Any:
        return torch.func.functional_call(model, weights, x).square().sum()

    found = gradient(loss, dict(model.named_parameters()), torch.tensor(X))
    return {f"the gradient in {name}": _numpy(each) for name, each in found.items()}


def _backward(loss: Any, weights: dict[str, Tensor], x: Tensor) -> dict[str, Tensor]:
    return dict(zip(weights, torch.autograd.grad(loss(weights, x), list(weights.values())), strict=True))


def _per_sample(loss: Any, weights: dict[str, Tensor], x: Tensor) -> dict[str, Tensor]:
    gradients = torch.func.vmap(torch.func.grad(loss), (None, 0))(weights, x[:, None])
    return {name: each.sum(0) for name, each in gradients.items()}


def _transform(name: str, gradient: Callable[..., Any], slow: bool = False) -> Situation:
    plain = partial(_differentiated, gradient=_backward)
    return Situation(name, partial(_differentiated, gradient=gradient), plain, slow)


def _training(name: str, use: Callable[[Any], Any], **options: Any) -> Situation:
    return Situation(name, partial(_trained, use=use), _trained, **options)


def _export(name: str, use: Callable[[Any], Any], **options: Any) -> Situation:
    return Situation(name, partial(_evaluated, use=use), _evaluated, **options)


def _exported(model: nn.Module) -> Any:
    sizes = [{0: torch.export.Dim("batch")}]
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (torch.tensor(X[:2]),), dynamic_shapes=sizes), file)
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def _sharded(ours: bool) -> Observed:
    """A batch that is sharded over a mesh of one process, which takes the same code as a larger mesh."""
    if not distributed.is_available() or distributed.is_initialized():
        raise Skip("It needs a process group of its own.")
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import Shard, distribute_module, distribute_tensor

    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)  # type: ignore[attr-defined]
    try:
        mesh = init_device_mesh("cpu", (1,))
        spread = partial(distribute_module, device_mesh=mesh)
        return _trained(ours, spread, lambda x: distribute_tensor(torch.tensor(x), mesh, [Shard(0)]))
    finally:
        distributed.destroy_process_group()


SITUATIONS = (
    _transform("torch.func.grad", lambda loss, *arguments: torch.func.grad(loss)(*arguments)),
    _transform("torch.func.jacrev", lambda loss, *arguments: torch.func.jacrev(loss)(*arguments)),
    _transform("torch.func.jacfwd", lambda loss, *arguments: torch.func.jacfwd(loss)(*arguments), slow=True),
    _transform("torch.func.vmap", _per_sample),
    _training("checkpointing", lambda model: partial(checkpoint, model, use_reentrant=False)),
    _training("reentrant checkpointing", lambda model: partial(checkpoint, model, use_reentrant=True)),
    _training("autocast", lambda model: torch.autocast("cpu", torch.bfloat16)(model.__call__), precision=BFLOAT16),
    _training("torch.fx", torch.fx.symbolic_trace),
    Situation("DTensor", _sharded, _trained, slow=True),
    _training("torch.compile", partial(torch.compile, fullgraph=True), slow=True),
    _export("torch.jit.trace", lambda model: torch.jit.trace(model, torch.tensor(X[:2]))),  # type: ignore[no-untyped-call]
    _export("torch.export", _exported, slow=True),
)
