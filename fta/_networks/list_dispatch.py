"""Find the arithmetic on lists for a caller's framework."""

from fta._arrays.dispatch import namespace_of
from fta._arrays.lists import Lists
from fta._arrays.namespace import Array


def lists_of(x: Array) -> Lists:
    """The quickest for the framework of `x`. In PyTorch it overwrites, where `Lists(xp)` never does."""
    xp = namespace_of(x)
    if xp.name != "PyTorch":
        return Lists(xp)
    from fta._arrays.torch_lists import TorchLists

    return TorchLists(xp)
