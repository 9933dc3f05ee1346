"""How the program trains a part of its graph: which variables, and by what gradients."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fta_tf1._checkpoint import tensorflow
from fta_tf1._graph.cutting import dtype_of, gradient_operations, only
from fta_tf1._graph.nodes import VARIABLES, Graph, operation_of
from fta_tf1._graph.session import Session

_PIVOTS = ("pivot_name", "pivot_for_pred_name", "pivot_for_body_name", "maximum_iterations_name")
"""The fields in which a cond or a loop names the tensors that control it."""


def trainable_among(graph: Graph, variables: set[str]) -> set[str]:
    """Those declared trainable, except any that the graph's optimizers leave out while they update others."""
    from tensorflow.core.framework.variable_pb2 import VariableDef

    listed = graph.meta.collection_def["trainable_variables"].bytes_list.value
    declared = variables & {operation_of(VariableDef.FromString(each).variable_name) for each in listed}
    optimized = declared & _written_by(graph, graph.descendants(gradient_operations(graph)))
    # Some methods, such as TRPO, compute a step in NumPy and feed it back.
    return optimized | (declared & _written_by(graph, graph.from_data)) if optimized else declared


def _written_by(graph: Graph, operations: Iterable[str]) -> set[str]:
    """The variables that these operations change. Assigning a placeholder as it is only loads a weight."""
    found = set()
    for node in map(graph.node, operations):
        loads = node.op in ("Assign", "AssignVariableOp") and graph.node(node.inputs[1]).is_source
        if not loads and any(word in node.op for word in ("Apply", "Assign", "Scatter")):
            while node.op not in VARIABLES and node.inputs:
                node = graph.node(node.inputs[0])
            found.add(node.name)
    return found


class Gradients(Session):
    """TensorFlow's own gradients of the operations between the inputs and the outputs."""

    def __init__(self, graph: Graph, inputs: list[str], outputs: list[str], variables: list[str]) -> None:
        tf = tensorflow().compat.v1
        graph, collections = _with_control_flow(graph, [*inputs, *outputs])
        super().__init__(graph, outputs, collections)
        self._inputs, self._variables = inputs, graph.variables
        wanted = [*(name for name in inputs if dtype_of(graph, name).is_floating), *variables]
        with self._graph.as_default(), _old_control_flow():
            floats = {at: y for at, y in enumerate(map(self._tensor, outputs)) if y.dtype.is_floating}
            cotangents = {at: tf.placeholder(y.dtype.base_dtype, y.shape) for at, y in floats.items()}
            try:
                found = tf.gradients([*floats.values()], [*map(self._tensor, wanted)], [*cotangents.values()])
            except LookupError as error:
                reason = str(error).partition(". In general")[0]
                raise LookupError(
                    f"{reason}. Compare the parts before and after it with inputs= and outputs="
                ) from None
            pairs = zip(wanted, found, strict=True)
            self._names = {name: tf.convert_to_tensor(each).name for name, each in pairs if each is not None}
        self._cotangents = {at: each.name for at, each in cotangents.items()}

    def of(self, names: list[str], arrays: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        """Zeros for an input or a variable from which no gradient flows."""
        given = dict(zip(self._inputs, arrays, strict=True))
        feed = given | {name: cotangents[at] for at, name in self._cotangents.items()}
        reached = [name for name in names if name in self._names]
        found = dict(zip(reached, self.run([self._names[name] for name in reached], feed), strict=True))
        values = given | {name: value for name, (_, value) in self._variables.items()}
        return [found[name] if name in found else np.zeros_like(values[name]) for name in names]


@contextmanager
def _old_control_flow() -> Iterator[None]:
    """The gradient of an old loop's TensorArray can be built only with TensorFlow 2's control flow turned off."""
    tf = tensorflow().compat.v1
    was_on = tf.control_flow_v2_enabled()
    tf.disable_control_flow_v2()
    try:
        yield
    finally:
        if was_on:
            tf.enable_control_flow_v2()


def _with_control_flow(graph: Graph, ends: list[str]) -> tuple[Graph, dict[str, Any]]:
    """The part that these tensors need, and the collections that say which of its operations form a cond or a loop.

    TensorFlow 1 cannot differentiate either without them. They must name nothing that has been cut away.
    """
    from tensorflow.core.protobuf.control_flow_pb2 import CondContextDef, WhileContextDef

    kinds = {"cond_context": CondContextDef, "while_context": WhileContextDef}
    saved = [kind.FromString(x) for key, kind in kinds.items() for x in graph.meta.collection_def[key].bytes_list.value]
    needed = {node.name for node in graph.ancestors(ends)}
    running = [each for each in _with_nested(saved) if _runs(each, needed)]
    pivots = _present(graph, (getattr(each, field, "") for each in running for field in _PIVOTS))
    needed = {node.name for node in graph.ancestors([*ends, *pivots])}
    # Gradients wait at each variable of a loop for one from its Exit, even if nothing uses that.
    exits = [node.name for node in graph.nodes.values() if node.op.endswith("Exit") and needed >= set(node.needs)]
    part = only(graph, graph.ancestors([*needed, *exits]))
    kept = list(_trimmed(saved, part))
    return part, {
        key: {"bytes_list": {"value": [each.SerializeToString() for each in kept if isinstance(each, kind)]}}
        for key, kind in kinds.items()
    }


def _present(graph: Graph, tensors: Iterable[str]) -> list[str]:
    return [name for name in tensors if operation_of(name) in graph.nodes]


def _nested(context: Any) -> list[Any]:
    return [getattr(each, each.WhichOneof("ctxt")) for each in context.nested_contexts]


def _with_nested(contexts: list[Any]) -> list[Any]:
    return [each for context in contexts for each in (context, *_with_nested(_nested(context)))]


def _runs(context: Any, operations: Any) -> bool:
    own = set(context.values_def.values) - set(context.values_def.external_values)
    return any(operation_of(name) in operations for name in own)


def _trimmed(contexts: list[Any], part: Graph) -> Iterator[Any]:
    """A cond that `cut` has decided gives way to what is nested in it."""
    for context in contexts:
        inner, is_cond = list(_trimmed(_nested(context), part)), hasattr(context, "pred_name")
        decided = is_cond and not (_present(part, [context.pred_name]) and part.value(context.pred_name) is None)
        if decided or not _present(part, [context.pivot_name]):
            yield from inner
            continue
        values = context.values_def
        cut_off = {key for key, name in values.external_values.items() if len(_present(part, [key, name])) < 2}
        values.values[:] = [name for name in _present(part, values.values) if name not in cut_off]
        for key in cut_off:
            del values.external_values[key]
        for names in () if is_cond else (context.loop_enter_names, context.loop_exit_names):
            names[:] = _present(part, names)
        del context.nested_contexts[:]
        for each in inner:
            context.nested_contexts.add(**{"cond_ctxt" if hasattr(each, "pred_name") else "while_ctxt": each})
        yield context
