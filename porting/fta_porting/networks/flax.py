"""The modules of Flax NNX and Flax Linen."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from fta_porting.arrays import is_a
from fta_porting.networks.base import Listener, Network, Options, Values, attributes
from fta_porting.networks.flax_layers import is_flax, jax_variable, kind_of, known_layers
from fta_porting.networks.layers import GATES, Layer, Variable, label_of, with_the_rest

_watching: ContextVar[tuple[Listener, dict[int, tuple[str, str]]]] = ContextVar("watching")
"""The listener, and the name and label of each watched NNX module by its id."""


def _input(module: Any, arguments: Sequence[Any]) -> Any:
    return next(iter(arguments[kind_of(module) in GATES :]), None)  # A cell takes its state first.


@cache
def _watched(cls: Any) -> Any:
    """NNX has no hooks. So the modules of a copy are given this subclass."""

    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        outputs = cls.__call__(self, *arguments, **options)
        listener, names = _watching.get()
        if id(self) in names:
            listener(*names[id(self)], _input(self, arguments), outputs)
        return outputs

    return type(cls)(cls.__name__, (cls,), {"__call__": call})


def _submodules(module: Any) -> list[tuple[str, Any]]:
    return [(name, each) for name, each in attributes(module) if is_a(each, "flax.nnx", "Module")]


def _walk(module: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Flax's own walk sorts by name."""
    yield path, module
    for name, child in () if kind_of(module) else _submodules(module):
        yield from _walk(child, f"{path}.{name}".lstrip("."))


def _outside_the_modules(name: str, variable: Variable) -> Iterator[Layer]:
    for layer in with_the_rest(None, "", {name: variable}, []):
        layer.obstacle = f"The {layer.label} belongs to no module that is called, so its kind is unknown."
        yield layer


def _holds_weights(node: Any) -> bool:
    """Every variable or array does, but for random keys and for values that a call has recorded."""
    if is_a(node, "flax.nnx", "Variable"):
        return not is_a(node, "flax.nnx", "RngState", "Intermediate") and node.get_value() is not None
    return (is_a(node, "jax", "Array") or is_a(node, "numpy", "ndarray")) and not str(node.dtype).startswith("key")


class NNXNetwork(Network):
    framework, has_layers = "jax", True

    def __init__(self, model: Any) -> None:
        super().__init__(model, getattr(model, "__call__", None))  # noqa: B004
        self._variables: dict[int, Variable] = {}
        self._modules = {id(module): (name, module) for name, module in reversed(list(_walk(model, "")))}

    def call(self, arguments: Sequence[Any], options: Options, listener: Listener | None, values: Values) -> Any:
        nnx = sys.modules["flax.nnx"]
        arguments, options = self._evaluating(arguments, options)
        copy = nnx.clone(self.model)
        copy.eval()
        if not (listener or values):
            return copy(*arguments, **options)
        names, copies = {}, dict(nnx.iter_graph(copy))
        for path, node in nnx.iter_graph(self.model):
            if (variable := self._variables.get(id(node))) and variable in values:
                copies[path].set_value(values[variable])
            # An RNN scans its cell, whose values cannot be seen. So its own are reported as the cell's.
            reported = node.cell if is_flax(node, "RNN") else node
            if listener and id(reported) in self._modules and (kind_of(reported) or not _submodules(node)):
                name = self._modules[id(reported)][0]
                names[id(copies[path])] = name, label_of(reported, name)
                object.__setattr__(copies[path], "__class__", _watched(node.__class__))
        token = _watching.set((listener or (lambda *_: None), names))
        try:
            return copy(*arguments, **options)
        finally:
            _watching.reset(token)

    def _variable(self, node: Any, owner: Any, name: str) -> Variable:
        if is_a(node, "flax.nnx", "Variable"):
            variable = jax_variable(node.get_value, node.set_value, is_a(node, "flax.nnx", "Param"))
        elif vars(owner).get(name) is node:
            variable = jax_variable(partial(getattr, owner, name), partial(setattr, owner, name), False)
        else:
            variable = Variable(lambda: node, None, False)
        if variable.read().dtype == object:
            raise ValueError(f"The NNX variable {name!r} must hold one array, but holds {variable.get()!r}.")
        return self._variables.setdefault(id(node), variable)

    def _own(self, module: Any) -> Iterator[tuple[str, Variable]]:
        for name, each in attributes(module):
            if _holds_weights(each):
                yield name, self._variable(each, module, name)
        for name, child in _submodules(module) if kind_of(module) else ():
            yield from ((f"{name}.{key}", variable) for key, variable in self._own(child))

    def _layers(self) -> Iterator[Layer]:
        for name, module in _walk(self.model, ""):
            if self._modules[id(module)][0] == name:
                own = dict(self._own(module))
                for layer in with_the_rest(module, name, own, known_layers(module, name, own)):
                    layer.set_epsilon = partial(setattr, module, "epsilon")
                    yield layer
        for path, node in sys.modules["flax.nnx"].iter_graph(self.model):
            if _holds_weights(node) and id(node) not in self._variables:
                name = ".".join(map(str, path))
                yield from _outside_the_modules(name, self._variable(node, self.model, name))

    def modules(self) -> list[Any]:
        return [module for _, module in self._modules.values()]

    def keeps_order(self, layers: Sequence[Layer]) -> bool:
        # `merge` and `clone` sort the attributes. Names that differ only in their numbers are safe from that.
        names = [re.sub(r"\d+", "", layer.name) for layer in layers]
        return len(set(names)) == 1 or names != sorted(names)


def row_widths(arrays: Sequence[Any]) -> list[int]:
    """The widths that a row of inputs might have, given a model's weights. FTA may widen it before the first."""
    sizes = {size for each in arrays for size in each.shape} or {1}
    divisors = {width for size in sizes for width in range(1, size) if size % width == 0}
    return [*sorted(sizes), *sorted(divisors - sizes)]


def _gather(tree: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Variable]]:
    """In the order of the pytree's leaves. A variable may be a box around its array, as `with_partitioning` makes."""
    pytree = sys.modules["jax"].tree

    def get(name: str, at: int) -> Any:
        return pytree.leaves(tree[name])[at]

    def put(name: str, at: int, array: Any) -> None:
        leaves, structure = pytree.flatten(tree[name])
        tree[name] = structure.unflatten([*leaves[:at], array, *leaves[at + 1 :]])

    for name, item in sorted(tree.items()):
        if isinstance(item, Mapping):
            yield from _gather(item, (*path, name))
            continue
        for at in range(len(pytree.leaves(item))):
            setter = partial(put, name, at) if isinstance(tree, dict) else None
            yield (
                (*path, name + f".{at}" * (at > 0)),
                jax_variable(partial(get, name, at), setter, path[:1] == ("params",)),
            )


class LinenNetwork(Network):
    """A compact module makes its layers while it runs, so they are known only after a call."""

    framework, has_layers = "jax", True

    def __init__(self, bound: Any) -> None:
        super().__init__(bound.unbind()[0], getattr(bound, "__call__", None))  # noqa: B004
        self._tree = bound.variables
        self._modules: dict[tuple[str, ...], Any] = {}
        self._variables = dict(_gather(self._tree, ()))

    def call(self, arguments: Sequence[Any], options: Options, listener: Listener | None, values: Values) -> Any:
        arguments, options = self._evaluating(arguments, options)
        leaves = [values.get(each, each.get()) for each in self._variables.values()]
        tree = sys.modules["jax"].tree.structure(self._tree).unflatten(leaves)
        return self._apply(tree, *arguments, listener=listener, options=options)

    def _apply(self, tree: Any, *arguments: Any, listener: Listener | None, options: Mapping[str, Any]) -> Any:
        found: dict[tuple[str, ...], Any] = {}
        parents = {path[:-1] for path in self._modules if path}

        def intercept(call: Any, given: Any, named: Any, context: Any) -> Any:
            module = found.setdefault(context.module.path, context.module)
            outputs = call(*given, **named)
            if listener and context.method_name == "__call__":
                reported = module.cell if is_flax(module, "RNN") else module
                if kind_of(reported) or module.path not in parents:
                    name = "/".join(reported.path)
                    listener(name, label_of(reported, name), _input(module, given), outputs)
            return outputs

        with sys.modules["flax.linen"].intercept_methods(intercept):
            outputs = self.model.apply(tree, *arguments, **options)
        self._modules = self._modules or found
        return outputs

    def _find_modules(self) -> None:
        """Trace the module on rows of each width that might fit."""
        jax = sys.modules["jax"]
        options = {"mutable": True, "rngs": jax.random.key(0)} | self._evaluating([None], {})[1]
        for width in row_widths(jax.tree.leaves(self._tree)):
            with suppress(Exception):
                rows = jax.ShapeDtypeStruct((1, width), "float32")
                jax.eval_shape(partial(self._apply, listener=None, options=options), self._tree, rows)
                return
        name = type(self.model).__name__
        raise ValueError(f"The layers of the Linen module {name} are known only once it runs. Pass an example.")

    def _layers(self) -> Iterator[Layer]:
        if not self._modules:
            self._find_modules()
        left = {key: each for key, each in self._variables.items() if key[0] != "intermediates"}
        cells = [path for path, module in self._modules.items() if kind_of(module) in GATES]
        for path, module in self._modules.items():
            if any(path != cell and path[: len(cell)] == cell for cell in cells):
                continue
            keys = [key for key in left if (key[1 : 1 + len(path)] if path in cells else key[1:-1]) == path]
            named = {".".join(key[1 + len(path) :]): key for key in keys}
            name, own = "/".join(path), {within: left.pop(key) for within, key in named.items()}
            for layer in with_the_rest(module, name, own, known_layers(module, name, own)):
                if layer.name == name and re.search(rf"{type(module).__name__}_\d+$", name):
                    layer.chosen_names = []
                yield layer
        for key, variable in left.items():
            yield from _outside_the_modules("/".join(key[1:]), variable)

    def modules(self) -> list[Any]:
        return list(self._modules.values())
