"""The sliding step for a whole network's parameters, which every framework's optimizer takes.

- step.py is the step from a loss, and td_step.py that from a TD error. Both work on the groups of groups.py.
- numbers.py has the arithmetic on the few numbers that size a step.
- lists.py and torch_lists.py do arithmetic on lists of arrays, and list_dispatch.py chooses between them.
- loops.py is a group's passes again, as Numba loops over NumPy views of PyTorch's tensors.
- stored.py reads the histories of earlier releases.
"""

from fta._optimizer.groups import DEFAULT_EPS, Group, check_dtypes
from fta._optimizer.list_dispatch import compiled_group, lists_of
from fta._optimizer.numbers import one_number, ratio
from fta._optimizer.step import DEFAULT_RATE, History, check_settings, network_step
from fta._optimizer.stored import FORMER_FIELDS, from_former_history
from fta._optimizer.td_step import TDHistory, network_td_step

__all__ = [
    "DEFAULT_EPS",
    "DEFAULT_RATE",
    "FORMER_FIELDS",
    "Group",
    "History",
    "TDHistory",
    "check_dtypes",
    "check_settings",
    "compiled_group",
    "from_former_history",
    "lists_of",
    "network_step",
    "network_td_step",
    "one_number",
    "ratio",
]
