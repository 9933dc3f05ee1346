"""Finding a network's inputs and outputs in a graph that also holds its loss, its optimizer and other networks."""

import re
from collections.abc import Sequence

from fta_tf1._graph.cutting import without, without_gradients
from fta_tf1._graph.layers import Layer, layers_of
from fta_tf1._graph.nodes import Graph, Node, operation_of

_OF_A_LOSS_OR_CHOICE = re.compile(
    "Abs|ArgM..|Cast|.*Entropy.*|(Not)?Equal|Greater.*|Less.*|Log|Max|Min|Multinomial|Reshape|Square.*|Sum|.*TopK.*"
)
_OF_A_NETWORK = re.compile(
    "Add|Elu|Exp|ExpandDims|Identity|(Leaky)?Relu6?|Maximum|Mean|Minimum|Mul|RealDiv|Selu|Sigmoid|(Log)?Soft.*|Squeeze|"
    "Sub|Tanh"
)
_OF_NO_INTEREST = re.compile(".*Summary.*|(Ones|Zeros)Like|Rank|Shape|Size")
_MOST_LISTED = 12


def find_outputs(graph: Graph, inputs: Sequence[str]) -> str:
    """The end of the one network that was trained. With `inputs`, only of one that needs no other data."""
    trained = {node.inputs[0] for node in graph.nodes.values() if "Apply" in node.op and node.inputs}
    graph = without_gradients(graph)
    if inputs:
        graph = without(
            graph, [each for each in _sources(graph, graph.nodes) if each not in inputs and graph.shape(each)]
        )
    ends = _ends(graph)
    learning = [end for end in ends if any(node.name in trained for node in graph.ancestors([end]))]
    if len(plain := learning or ends) == 1:
        return plain[0]
    if not ends:
        learned = _learned(graph)
        ends = [name for name in graph.nodes if name in learned]
    if not ends:
        raise ValueError(f"No tensor in {graph.path} depends on both the inputs and a variable. Give outputs=.")
    lines = [f"  {graph.describe([end])}, from {graph.describe(_sources(graph, [end]))}" for end in ends[:_MOST_LISTED]]
    more = [f"  and {len(ends) - _MOST_LISTED} more"] * (len(ends) > _MOST_LISTED)
    question = f"It is not plain which tensors of {graph.path} are the outputs. Give outputs=, one or several of:"
    raise ValueError("\n".join([question, *lines, *more]))


def find_inputs(graph: Graph, outputs: Sequence[str]) -> list[str]:
    """What the outputs need, in the order in which the program made it. A single number is a setting, and no input."""
    sources = _sources(graph, outputs)
    if len(sources) > 1:
        sources = [each for each in sources if graph.shape(each)] or sources
    needed = graph.ancestors(outputs)
    return sources or [node.name for node in needed if node.op == "PlaceholderWithDefault" and graph.shape(node.name)]


def check_nothing_else_is_needed(graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if missing := [each for each in _sources(graph, outputs) if each not in inputs]:
        raise ValueError(
            f"The outputs also depend on {graph.describe(missing)}. Add data to inputs=, and fix a setting such as a "
            f"training flag or a dropout rate with feed={{{missing[0]!r}: value}}."
        )


def _sources(graph: Graph, tensors: Sequence[str] | dict[str, Node]) -> list[str]:
    needed = graph.ancestors(tensors)
    used = {*tensors, *(each for node in needed for each in node.inputs)}
    return [each for node in needed if node.is_source for each in sorted(used) if operation_of(each) == node.name]


def _ends(graph: Graph) -> list[str]:
    """Follow each last layer through its activation and the like, to wherever a loss or a choice takes over."""
    layers, learned = layers_of(graph), _learned(graph)
    waiting, seen, ends = [layer.output for layer in layers if _is_last(graph, layer, layers)], set(), set()
    while waiting:
        if (tensor := waiting.pop()) in seen:
            continue
        seen.add(tensor)
        users = [user for user in graph.users(tensor) if not _OF_NO_INTEREST.fullmatch(user.op)]
        further = [user for user in users if _goes_on(graph, tensor, user)]
        waiting += [user.name for user in further]
        if not users or len(further) < len(users) or not all(_surely_goes_on(graph, user, learned) for user in further):
            ends.add(tensor)
    # Of several names for one value, the program's last is the most telling.
    return list({graph.origin(name): name for name in graph.nodes if name in ends}.values())


def _learned(graph: Graph) -> set[str]:
    """The operations that depend on both the data and a variable."""
    return graph.descendants(graph.variables.keys() & graph.nodes.keys()) & graph.from_data


def _is_last(graph: Graph, layer: Layer, layers: list[Layer]) -> bool:
    """An actor may feed its critic. That is another network, with another scope and further inputs."""
    later = graph.descendants([layer.output])
    return all(
        _network_scope(each) != _network_scope(layer)
        and _sources(graph, [each.output]) != _sources(graph, [layer.output])
        for each in layers
        if operation_of(each.input) in later
    )


def _network_scope(layer: Layer) -> list[str]:
    return next(iter(layer.variables.values())).split("/")[:-2]


def _goes_on(graph: Graph, tensor: str, user: Node) -> bool:
    if _OF_A_LOSS_OR_CHOICE.fullmatch(user.op) or graph.shape(user.name) == ():
        return False
    return len(user.inputs) == 1 or _sources(graph, [user.name]) == _sources(graph, [tensor])


def _surely_goes_on(graph: Graph, user: Node, learned: set[str]) -> bool:
    """Where the data itself joins in, this may be a skip connection or an autoencoder's loss."""
    plain_data = (name in graph.from_data and name not in learned for name in map(operation_of, user.inputs))
    return bool(_OF_A_NETWORK.fullmatch(user.kind)) and not any(plain_data)
