"""The user's inputs, and the ways in which a model might take them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import to_numpy
from fta_porting.names import matching
from fta_porting.networks.base import Network

Way = Callable[[Sequence[Any]], tuple[Sequence[Any], Mapping[str, Any]]]
"""From the arrays to a call's arguments, by position and by name."""

_MOST_UNORDERED = 4  # Each order of them is tried.


def _leaves(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(tree, Mapping | tuple):
        for key, item in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from _leaves(item, (*path, str(key)))
    else:
        yield path, tree


def _filled(tree: Any, arrays: Iterator[Any]) -> Any:
    if isinstance(tree, Mapping):
        return {key: _filled(item, arrays) for key, item in tree.items()}
    return tuple(_filled(item, arrays) for item in tree) if isinstance(tree, tuple) else next(arrays)


class Inputs(NamedTuple):
    tree: Any
    """A tuple or a dict, as the user gave it."""
    arrays: list[Any]
    names: list[list[str]]
    """What each array might be called."""

    @property
    def first(self) -> Any:
        return next(_leaves(self.tree))[1]


def read_inputs(given: Any, networks: Sequence[Network], argument: str = "inputs") -> Inputs:
    tree = given if isinstance(given, Mapping | tuple) else (given,)
    paths, arrays = [path for path, _ in _leaves(tree)], [to_numpy(each) for _, each in _leaves(tree)]
    for x in arrays or [np.zeros(0)]:
        if x.dtype.kind not in "biuf" or not x.ndim or not x.size:
            raise ValueError(f"{argument} must hold rows of numbers, but got {x.dtype} of shape {x.shape}.")
    if len({len(x) for x in arrays}) != 1:
        raise ValueError(f"Several inputs must have equal numbers of rows, but got {[len(x) for x in arrays]}.")
    # A tuple is in the order of the first model that the user wrote, since an export may have lost its order.
    written = sorted(networks, key=lambda each: bool(each.declared_inputs) and not each.has_layers)
    declared = next((each.input_names() for each in written if len(each.input_names()) >= len(tree)), None)
    if isinstance(tree, Mapping):
        # An exporter names the entries of a dict after the argument that held it.
        holders = [name for each in networks for name in each.input_names()[:1]]
        names = [["_".join(path), *("_".join((holder, *path)) for holder in holders)] for path in paths]
    else:
        names = [["_".join((declared[int(path[0])], *path[1:]))] if declared else [] for path in paths]
    return Inputs(tree, arrays, names)


def _by_name(inputs: Inputs, wanted: Sequence[str]) -> list[int] | None:
    found = matching([[name] for name in wanted], inputs.names)
    return [found[at] for at in range(len(wanted))] if len(found) == len(wanted) else None


def _in_order(order: Sequence[int]) -> Way:
    return lambda arrays: ([arrays[at] for at in order], {})


def ways_to_call(name: str, network: Network, inputs: Inputs) -> list[Way]:
    """The likeliest first."""
    count, is_dict = len(inputs.arrays), isinstance(inputs.tree, Mapping)

    def tree(arrays: Sequence[Any]) -> Any:
        return _filled(inputs.tree, iter(arrays))

    if wanted := network.declared_inputs:
        order = _by_name(inputs, wanted)
        if order is None and is_dict and (count, len(wanted)) != (1, 1):
            raise ValueError(f"{name} has the inputs {list(wanted)}, but got {[each[0] for each in inputs.names]}.")
        if order is None and count != len(wanted):
            raise ValueError(f"{name} takes {len(wanted)} inputs, but got {count}. Pass a tuple or a dict of them.")
        if order or network.knows_input_order:
            return [_in_order(order or range(count))]
        if count > _MOST_UNORDERED:
            raise ValueError(f"{name} has kept the names of its inputs but not their order. Pass a dict of {wanted}.")
        return [_in_order(each) for each in permutations(range(count))]
    if is_dict:
        as_one: list[Way] = [lambda arrays: ([tree(arrays)], {})]
        as_options: list[Way] = [lambda arrays: ([], tree(arrays))]
        return as_options + as_one if inputs.tree.keys() <= network.parameters.keys() else as_one + as_options
    if len(inputs.tree) == count == len(network.input_names()) and (order := _by_name(inputs, network.input_names())):
        return [_in_order(order)]
    separate: list[Way] = [lambda arrays: (tree(arrays), {})]
    as_list: list[Way] = [lambda arrays: ([list(tree(arrays))], {})] if len(inputs.tree) > 1 else []
    return as_list + separate if network.has_layers and len(network.input_names()) == 1 else separate + as_list
