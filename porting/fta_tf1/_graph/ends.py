"""Finding a network's inputs and outputs in a graph that also holds its loss, its optimizer and other networks."""

import re
from collections.abc import Sequence

from fta_tf1._graph.cutting import without, without_gradients
from fta_tf1._graph.layers import TRAINING_NORM, Layer, layers_of
from fta_tf1._graph.nodes import Graph, Node, operation_of

_OF_A_LOSS_OR_CHOICE = re.compile(
    "Abs|ArgM..|Cast|.*Entropy.*|(Not)?Equal|Greater.*|Less.*|Log|Max|Min|Multinomial|Reshape|Square.*|Sum|.*TopK.*"
)
_OF_A_NETWORK = re.compile(
    "Add|Elu|Exp|ExpandDims|Identity|(Leaky)?Relu6?|Maximum|Mean|Minimum|Mul|RealDiv|Selu|Sigmoid|(Log)?Soft.*|Squeeze|"
    "Sub|Tanh"
)
_OF_NO_INTEREST = re.compile(".*Summary.*|(Ones|Zeros)Like|Rank|Shape|Size")
_ARITHMETIC, _PENALTIES = ("Add", "Mul", "RealDiv", "Sub"), ("Abs", "L2Loss", "Pow", "Square")
_MOST_LISTED = 40


def find_outputs(graph: Graph, inputs: Sequence[str]) -> str:
    """The end of the one network that was trained. With `inputs`, only of one that needs no other data."""
    trained = {node.inputs[0] for node in graph.nodes.values() if "Apply" in node.op and node.inputs}
    graph = without_gradients(graph)
    if inputs:
        graph = without(
            graph, [each for each in _sources(graph, graph.nodes) if each not in inputs and graph.shape(each)]
        )
    layers = [layer for layer in layers_of(graph) if layer.kind != TRAINING_NORM]  # Keras builds one beside each norm.
    ends = _ends(graph, [layer for layer in layers if _is_last(graph, layer, layers)], layers)
    learning = [end for end in ends if any(node.name in trained for node in graph.ancestors([end]))]
    if len(plain := learning or ends) == 1:
        return plain[0]
    # An output may also feed further layers, as an actor's feeds its critic.
    learned = _learned(graph)
    listed = {*ends, *(end for layer in layers for end in _with_start(layer, _ends(graph, [layer], layers)))} or learned
    ends = [name for name in graph.nodes if name in listed]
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


def _ends(graph: Graph, starts: list[Layer], layers: list[Layer]) -> list[str]:
    """Follow these layers through their activations and the like, to wherever a loss or a choice takes over."""
    learned, hidden = _learned(graph), {graph.origin(layer.input) for layer in layers}
    waiting, seen, ends = [layer.output for layer in starts], set(), set()
    while waiting:
        if (tensor := waiting.pop()) in seen or graph.origin(tensor) in hidden:
            continue
        seen.add(tensor)
        users = [user for user in graph.users(tensor) if not _OF_NO_INTEREST.fullmatch(user.op)]
        further = [user for user in users if _goes_on(graph, tensor, user)]
        waiting += [user.name for user in further]
        if not users or len(further) < len(users) or not all(_surely_goes_on(graph, user, learned) for user in further):
            ends.add(tensor)
    # Of several names for one value, the program's last is the most telling.
    return list({graph.origin(name): name for name in graph.nodes if name in ends}.values())


def _with_start(layer: Layer, ends: list[str]) -> list[str]:
    return [layer.output, *ends] if ends else []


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
    return bool(_OF_A_NETWORK.fullmatch(user.kind)) and not any(plain_data) and not _is_residual(graph, user)


def _is_residual(graph: Graph, node: Node) -> bool:
    """Whether it is arithmetic on the way to a penalty, as y - 1 is in (y - 1)²."""
    return node.kind in _ARITHMETIC and any(
        user.op in _PENALTIES or (_goes_on(graph, node.name, user) and _is_residual(graph, user))
        for user in graph.users(node.name)
    )
