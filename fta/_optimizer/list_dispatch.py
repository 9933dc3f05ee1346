"""Find the arithmetic on lists for a caller's framework."""

from functools import cache
from typing import Any

from fta._arrays import Array, Execution, Namespace, namespace_of, private_names
from fta._optimizer.lists import FusedLists, Lists
from fta._optimizer.numbers import DOUBLES, SINGLES
from fta._rules import Rule, StepRule


def lists_of(history: Array, rule: StepRule) -> Lists:
    """The quickest for a step whose history is this vector. If `xp.values_are_readable`, its numbers are Python's."""
    xp = namespace_of(history)
    if xp.name != "PyTorch":
        return FusedLists(xp) if xp.name == "JAX" else Lists(xp)
    if isinstance(rule, Rule) and xp.execution(history) is Execution.HOST_MEMORY:  # A user's own rule takes tensors.
        return _for_torch(DOUBLES if xp.is_double(history) else SINGLES)
    return _for_torch(xp)


@cache
def _for_torch(xp: Namespace) -> Lists:
    private_names.require("arithmetic on lists of tensors", "Use a version of PyTorch that fuzzy-tiling supports.")
    from fta._optimizer.torch_lists import HostLists, TorchLists

    return HostLists(xp) if xp.values_are_readable else TorchLists(xp)


@cache
def compiled_group() -> Any:
    """The class of groups whose passes are Numba loops. Ask only where `kernels_enabled()`."""
    from fta._optimizer.loops import CompiledGroup

    return CompiledGroup
