"""`torch.fx.symbolic_trace`, which keeps PyTorch's own layers whole but traces into all others."""

import copy
from collections import OrderedDict
from typing import Any

from torch import fx, nn


def as_one_node(layer: nn.Module, z: fx.Proxy) -> Any:
    """Record a call of `layer` itself. Its body depends on shapes and dtypes, which a proxy does not have."""
    tracer: Any = z.tracer
    path = tracer.path_of_module(layer)
    if not path or layer._forward_hooks or layer._forward_pre_hooks:
        # A graph cannot call its own root, and hooks are in the graph already. It calls a twin with the same weights.
        twin = copy.copy(layer)
        twin._forward_hooks, twin._forward_pre_hooks = OrderedDict(), OrderedDict()
        path = tracer.get_fresh_qualname("fta")
        vars(tracer.root)[path] = twin
    return tracer.create_proxy("call_module", path, (z,), {})
