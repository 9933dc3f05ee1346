"""A saved graph is a program. Only operations that compute are let in, so none can touch a file or call Python."""

from collections.abc import Iterator
from typing import Any

from fta_tf1._checkpoint import tensorflow
from fta_tf1._graph.nodes import Graph

_FAMILIES = (
    "array bitwise control_flow ctc cudnn_rnn functional image linalg list manip math nn optional random "
    "resource_variable rnn sparse special_math spectral state stateless_random string"
)
_MODULES = tuple(f".gen_{family}_ops" for family in _FAMILIES.split())
"""TensorFlow keeps each family of operations in a module of its own. A new family is refused until it is listed."""
_ALSO = ("Assert", "DynamicPartition", "DynamicStitch", "Stack", "StatelessRandom", "TensorArray")
_BUT_NOT = ("Abort", "Debug", "ImmutableConst", "RemoteCall")


def checked_functions(graph: Graph) -> list[Any]:
    """The functions that the graph calls, as a newer cond or loop does. An operation that is not let in is an error."""
    library = {function.signature.name: function for function in graph.meta.graph_def.library.function}
    gradients = {each.function_name: each.gradient_func for each in graph.meta.graph_def.library.gradient}
    called, waiting = {}, [(node.name, node.op, node.attr) for node in graph.nodes.values()]
    while waiting:
        place, op, attr = waiting.pop()
        known = getattr(tensorflow().raw_ops, op, None)
        if known is None and op not in library:
            raise ValueError(f"The outputs need {place!r}, whose operation {op} today's TensorFlow does not have.")
        if known and (op.startswith(_BUT_NOT) or not (op.startswith(_ALSO) or known.__module__.endswith(_MODULES))):
            raise ValueError(
                f"The outputs need {place!r}, a {op}. Only operations that compute are run: none that could touch a "
                "file, call Python or wait for data. Give a tensor that comes after it as inputs=."
            )
        waiting += [(place, function.name, function.attr) for function in _functions_in(attr)]
        if op in library and op not in called:
            called[op] = library[op]
            waiting += [(place, node.op, node.attr) for node in library[op].node_def]
            waiting += [(place, gradients[op], {})] if op in gradients else []
    return list(called.values())


def _functions_in(attr: Any) -> Iterator[Any]:
    for value in attr.values():
        yield from [value.func] if value.HasField("func") else value.list.func
