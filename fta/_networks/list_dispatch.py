"""Find the arithmetic on lists for a caller's framework."""

from fta._arrays import namespace_of, private_names
from fta._arrays.namespace import Array
from fta._networks.lists import Lists


def lists_of(x: Array) -> Lists:
    """The quickest for the framework of `x`. In PyTorch it overwrites, where `Lists(xp)` never does."""
    xp = namespace_of(x)
    if xp.name != "PyTorch":
        return Lists(xp)
    private_names.require("arithmetic on lists of tensors", "Use a version of PyTorch that fuzzy-tiling supports.")
    from fta._networks.torch_lists import TorchLists

    return TorchLists(xp)
