"""A ported network in PyTorch, and its safetensors file."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

import fta_torch
from fta_tf1._adam import BETAS, AdamState, check_shapes, corrected_epsilon
from fta_tf1._steps import FILE_KEY, Dense, Elementwise, Network, Tile, Weightless, Weights

FORMAT = "safetensors"
_NATIVE: dict[str, type[nn.Module]] = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}


class Apply(nn.Module):
    """A step for which PyTorch has no layer."""

    def __init__(self, step: Weightless) -> None:
        super().__init__()
        self.step = step

    def forward(self, z: Tensor) -> Any:
        return self.step(z)

    def extra_repr(self) -> str:
        return repr(self.step)


class Critic(nn.Module):
    """`head` takes the output of `encoder` with the action appended."""

    def __init__(self, encoder: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, state: Tensor, action: Tensor) -> Any:
        return self.head(torch.cat([self.encoder(state), action], dim=-1))


def _layer(step: Dense | Weightless) -> nn.Module:
    if isinstance(step, Dense):
        # Drawing weights only to replace them would move the caller's random stream.
        return nn.Linear(step.inputs, step.outputs, device="meta").to_empty(device=torch.get_default_device())
    if isinstance(step, Tile):
        return fta_torch.FTA.from_tiling(step.tiling)
    if isinstance(step, Elementwise) and step.function in _NATIVE:
        return _NATIVE[step.function]()
    return Apply(step)


def _empty(network: Network) -> nn.Module:
    branches = [nn.Sequential(*map(_layer, steps)) for steps in network.branches]
    return branches[0] if len(branches) == 1 else Critic(*branches)


def build(network: Network, weights: Weights) -> nn.Module:
    model = _empty(network)
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    for layer, (kernel, bias) in zip(layers, weights, strict=True):
        layer.load_state_dict({"weight": torch.from_numpy(kernel.T), "bias": torch.from_numpy(bias)})
    return model


def serialize(model: nn.Module, network: Network) -> bytes:
    return safetensors.torch.save(model.state_dict(), {"format": "pt", FILE_KEY: network.to_json()})


def restore(path: Path) -> nn.Module:
    with safetensors.safe_open(path, "pt") as file:
        model = _empty(Network.from_json(file.metadata()[FILE_KEY]))
    model.load_state_dict(safetensors.torch.load_file(path))
    return model


def adam(model: nn.Module, state: AdamState) -> torch.optim.Adam:
    weights = list(model.parameters())
    check_shapes(state, [tuple(weight.shape)[::-1] for weight in weights])
    optimizer = torch.optim.Adam(weights, state.learning_rate, BETAS, corrected_epsilon(state.steps + 1))
    for weight, mean, square in zip(weights, state.mean, state.square, strict=True):
        optimizer.state[weight] = {
            "step": torch.tensor(float(state.steps), device="cpu"),
            "exp_avg": weight.new_tensor(mean.T.copy()),
            "exp_avg_sq": weight.new_tensor(square.T.copy()),
        }
    optimizer.register_step_pre_hook(_correct_epsilon)
    return optimizer


def _correct_epsilon(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    group = optimizer.param_groups[0]
    group["eps"] = corrected_epsilon(float(optimizer.state[group["params"][-1]].get("step", 0)) + 1)
