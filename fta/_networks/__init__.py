"""What whole networks need in training: the sliding step for their parameters, and `AutoFTA`'s state.

- step.py is the step from a loss, and td_step.py that from a TD error. Both work on the groups of groups.py.
- lists.py and torch_lists.py do arithmetic on lists of arrays, and list_dispatch.py chooses between them.
- training/ keeps `AutoFTA`'s state right when a batch is split over replicas or a call is repeated.
"""

from fta._networks.groups import Group, one_number
from fta._networks.list_dispatch import lists_of
from fta._networks.step import History, check_settings, network_step
from fta._networks.td_step import TDHistory, network_td_step
from fta._networks.training.running_scale import rescale_in_layer

__all__ = [
    "Group",
    "History",
    "TDHistory",
    "check_settings",
    "lists_of",
    "network_step",
    "network_td_step",
    "one_number",
    "rescale_in_layer",
]
