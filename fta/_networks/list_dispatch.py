"""Find the arithmetic on lists for a caller's framework."""

from functools import cache
from typing import Any

from fta._arrays import Array, Namespace, namespace_of, private_names
from fta._networks.lists import FusedLists, Lists


def lists_of(x: Array, floats: Namespace | None = None) -> Lists:
    """The quickest for the framework of `x`. For PyTorch on the CPU, `floats` may be `SINGLES` or `DOUBLES`."""
    xp = namespace_of(x)
    if xp.name != "PyTorch":
        return FusedLists(xp) if xp.name == "JAX" else Lists(xp)
    private_names.require("arithmetic on lists of tensors", "Use a version of PyTorch that fuzzy-tiling supports.")
    from fta._networks.torch_lists import HostLists, TorchLists

    return HostLists(floats) if floats else TorchLists(xp)


@cache
def compiled_group() -> Any:
    """The class of groups whose passes are Numba loops. Ask only where `kernels_enabled()`."""
    from fta._networks.loops import CompiledGroup

    return CompiledGroup
