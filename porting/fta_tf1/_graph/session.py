"""Handing a part of a saved graph to TensorFlow, in a graph and a session of its own."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta_tf1._checkpoint import tensorflow
from fta_tf1._graph.nodes import VARIABLES, Graph, damaged
from fta_tf1._graph.safety import checked_functions

_OTHER_GRADIENT = "_gradient_op_type"
"""What `gradient_override_map` and `tf.custom_gradient` leave in the graph."""


class Session:
    def __init__(self, graph: Graph, outputs: list[str], collections: Mapping[str, Any] | None = None) -> None:
        tf = tensorflow().compat.v1
        definition, variables = _definition(graph), [node for node in graph.nodes.values() if node.op in VARIABLES]
        if missing := [node.name for node in variables if node.name not in graph.variables]:
            raise ValueError(f"The outputs need the variables {missing}, which the checkpoint does not hold.")
        with tf.Graph().as_default() as self._graph:
            try:
                tf.train.import_meta_graph(tf.MetaGraphDef(graph_def=definition, collection_def=collections))
            except (ValueError, tf.errors.OpError) as error:
                raise damaged(graph.path, f"TensorFlow says: {str(error)[:300]}") from error
            self._values, self._restore = {}, []
            for node in variables:
                variable, value = self._tensor(node.name), graph.variables[node.name][1]
                if not tf.TensorShape(graph.shape(node.name) or None).is_compatible_with(value.shape):
                    raise ValueError(
                        f"{graph.path} has {graph.describe([node.name])}, but the checkpoint has the shape "
                        f"{value.shape}. Are they from different runs?"
                    )
                self._values[given := tf.placeholder(value.dtype)] = value
                if node.op == "VarHandleOp":
                    self._restore.append(tf.raw_ops.AssignVariableOp(resource=variable, value=given))
                else:
                    self._restore.append(tf.assign(variable, given, validate_shape=False).op)
        for output in outputs:
            self._tensor(output)
        operations = [*definition.node, *(node for each in definition.library.function for node in each.node_def)]
        self._writes = any(word in node.op for node in operations for word in ("Assign", "Scatter", "CountUpTo"))

    @cached_property
    def _session(self) -> Any:
        tf = tensorflow().compat.v1
        # A GPU multiplies at a lower precision, and the optimizer reorders arithmetic, which moves FTA's jumps.
        config = tf.ConfigProto(device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        session = tf.Session(graph=self._graph, config=config)
        session.run(self._restore, self._values)
        return session

    def run(self, tensors: list[str], feed: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        try:
            found = self._session.run(list(map(self._tensor, tensors)), {self._tensor(k): x for k, x in feed.items()})
        except tensorflow().errors.OpError as error:
            reason = error.message.partition("\nOriginal stack trace")[0].strip()
            raise ValueError(f"The saved graph fails on these inputs. TensorFlow says: {reason}") from None
        finally:
            if self._writes:  # Such as a batch norm's averages. Each call starts from the checkpoint.
                self._session.run(self._restore, self._values)
        return [np.array(each) for each in found]

    def _tensor(self, name: str) -> Any:
        try:
            return self._graph.get_tensor_by_name(name if ":" in name else f"{name}:0")
        except KeyError:
            raise ValueError(f"The operation has no output {name!r}.") from None


def _definition(graph: Graph) -> Any:
    definition = tensorflow().compat.v1.GraphDef(versions=graph.meta.graph_def.versions)
    definition.library.function.extend(functions := checked_functions(graph))
    names = {function.signature.name for function in functions}
    definition.library.gradient.extend(g for g in graph.meta.graph_def.library.gradient if g.function_name in names)
    for node in graph.nodes.values():
        added = definition.node.add(name=node.name, op=node.op, input=[*node.inputs, *(f"^{n}" for n in node.after)])
        for key in node.attr:
            if not key.startswith("_"):  # Those tie an operation to a device, or to others that are left out.
                added.attr[key].CopyFrom(node.attr[key])
        if _OTHER_GRADIENT in node.attr:
            name = node.attr[_OTHER_GRADIENT].s  # One that the program registered must not be taken for this process's.
            own = not hasattr(tensorflow().raw_ops, name.decode())
            added.attr[_OTHER_GRADIENT].s = name + b" of the old program" * own
    return definition
