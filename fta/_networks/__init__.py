"""What whole networks need in training: the sliding step for their parameters, and `AutoFTA`'s state.

- step.py is the step from a loss, and td_step.py that from a TD error. Both work on the groups of groups.py.
- numbers.py has the arithmetic on the few numbers that size a step.
- lists.py and torch_lists.py do arithmetic on lists of arrays, and list_dispatch.py chooses between them.
- loops.py is a group's two passes again, as Numba loops over PyTorch's memory.
- stored.py reads the histories of earlier releases.
- training/ keeps `AutoFTA`'s state right when a batch is split over replicas or a call is repeated.
"""

from fta._networks.groups import Group, Move, check_dtypes
from fta._networks.list_dispatch import compiled_group, lists_of
from fta._networks.numbers import one_number, ratio
from fta._networks.step import History, check_settings, network_step
from fta._networks.stored import FORMER_FIELDS, from_former_history
from fta._networks.td_step import TDHistory, network_td_step
from fta._networks.training.running_scale import rescale_in_layer

__all__ = [
    "FORMER_FIELDS",
    "Group",
    "History",
    "Move",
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
    "rescale_in_layer",
]
