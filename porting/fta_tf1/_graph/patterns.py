"""Recognizing an expression in a graph.

A pattern is a tuple of an operation and the patterns of its first inputs, or a list of alternatives, or a name. A name
stands for the same tensor wherever it appears: "$name" for a variable, "#name" for a constant, and any other for any.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from fta_tf1._graph.nodes import Graph

Found = dict[str, str]
"""The tensor for each name in a pattern, and for each kind of operation."""


def match(graph: Graph, pattern: Any, tensor: str) -> Found | None:
    return next(_matches(graph, pattern, tensor, {}), None)


def _matches(graph: Graph, pattern: Any, tensor: str, found: Found) -> Iterator[Found]:
    tensor = graph.origin(tensor)
    if isinstance(pattern, list):
        for alternative in pattern:
            yield from _matches(graph, alternative, tensor, found)
    elif isinstance(pattern, str):
        if found.get(pattern, tensor) == tensor and _fits(graph, pattern, tensor):
            yield found | {pattern: tensor}
    elif (node := graph.node(tensor)).kind == pattern[0]:
        for inputs in (node.inputs, node.inputs[::-1]) if node.kind in ("Add", "Mul") else (node.inputs,):
            yield from _all_match(graph, pattern[1:], inputs, found | {node.kind: tensor})


def _all_match(graph: Graph, patterns: Sequence[Any], tensors: Sequence[str], found: Found) -> Iterator[Found]:
    if not patterns:
        yield found
        return
    for more in _matches(graph, patterns[0], tensors[0], found):
        yield from _all_match(graph, patterns[1:], tensors[1:], more)


def _fits(graph: Graph, name: str, tensor: str) -> bool:
    if name[0] == "$":
        return graph.variable_behind(tensor) is not None
    return name[0] != "#" or (graph.variable_behind(tensor) is None and graph.value(tensor) is not None)
