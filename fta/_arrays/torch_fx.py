"""`torch.fx.symbolic_trace`, whose proxies have no shape or dtype for a function to work with."""

from collections.abc import Callable
from typing import Any

from torch import fx, nn


class _Call(nn.Module):
    """A function with its settings. As arguments of a node, they would be made anew on every run."""

    def __init__(self, function: Callable[..., Any], settings: dict[str, Any]) -> None:
        super().__init__()
        self.function, self.settings = function, settings

    def forward(self, **arrays: Any) -> Any:
        return self.function(**arrays, **self.settings)


def record(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Add the whole call to the graph as one node."""
    proxies = {name: value for name, value in arguments.items() if isinstance(value, fx.Proxy)}
    tracer: Any = next(iter(proxies.values())).tracer
    name = tracer.get_fresh_qualname(function.__name__)
    tracer.root.add_module(name, _Call(function, {key: arguments[key] for key in arguments if key not in proxies}))
    return tracer.create_proxy("call_module", name, (), proxies)
