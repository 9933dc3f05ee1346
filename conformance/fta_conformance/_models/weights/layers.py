"""A model of any framework as a list of layers, with their weights under common names."""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from fta_conformance._models.compare.exported import is_a
from fta_conformance._models.compare.models import to_numpy

DENSE, NORM, AUTO = "dense layer", "layer norm", "AutoFTA"
_TILED = list(product(("fta_torch", "fta_keras", "fta_flax", "fta_flax.linen"), ("FTA", "AutoFTA", "FTALinear")))


class Weight(NamedTuple):
    holder: Any
    """The framework's object, by which a weight that two layers share is known."""
    values: Any
    """In NumPy. A kernel has shape (inputs, outputs)."""
    assign: Callable[[Any], object] | None
    """None in a FrozenDict."""


class Layer(NamedTuple):
    label: str
    kind: str | None
    """None for a layer with nothing to copy."""
    weights: dict[str, Weight]
    tiling: Any
    epsilon: float | None
    set_epsilon: Callable[[float], object] | None


def _layer(
    path: str, layer: Any, kind: str | None, own: dict[str, Weight], names: dict[str, str], epsilon: str = "epsilon"
) -> Layer:
    """`own` has the framework's names for the weights, and `names` translates those that are known."""
    label = f"{type(layer).__name__} {path!r}" if path else type(layer).__name__
    if unknown := [name for name in own if kind is None or name not in names]:
        raise ValueError(
            f"{label} has weights that cannot be copied: {', '.join(unknown)}. "
            "Only dense layers, layer norms over the last axis, and FTA's layers can."
        )
    tiling = layer.tiling if any(is_a(layer, package, name) for package, name in _TILED) else None
    weights = {names[name]: weight for name, weight in own.items()}
    if kind != NORM:
        return Layer(label, kind, weights, tiling, None, None)
    return Layer(label, kind, weights, None, float(getattr(layer, epsilon)), partial(setattr, layer, epsilon))


def _kind(layer: Any, framework: str, dense: str, norm: str, ours: str) -> str | None:
    if is_a(layer, framework, dense) or is_a(layer, ours, "FTALinear"):
        return DENSE
    return NORM if is_a(layer, framework, norm) else AUTO if is_a(layer, ours, "AutoFTA") else None


def _torch_weight(tensor: Any, *, transposed: bool) -> Weight:
    torch = sys.modules["torch"]
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        raise ValueError("The PyTorch model has weights without values, which are lazy or on the meta device.")
    view = tensor.detach().T if transposed else tensor.detach()
    return Weight(tensor, to_numpy(view).copy(), lambda values: view.copy_(torch.tensor(values)))


def _torch(module: Any, path: str) -> Iterator[tuple[Any, Layer]]:
    kind = _kind(module, "torch.nn", "Linear", "LayerNorm", "fta_torch")
    if kind == NORM and len(module.normalized_shape) != 1:
        kind = None
    tensors = dict(module.named_parameters(recurse=bool(kind))) | dict(module.named_buffers(recurse=bool(kind)))
    own = {name: _torch_weight(each, transposed=kind == DENSE and each.ndim == 2) for name, each in tensors.items()}
    names = {"weight": "kernel" if kind == DENSE else "scale", "bias": "bias", "running_state": "state"}
    yield module, _layer(path, module, kind, own, names, "eps")
    for name, child in () if kind else module.named_children():
        yield from _torch(child, f"{path}.{name}".lstrip("."))


def _keras(layer: Any) -> Iterator[tuple[Any, Layer]]:
    kind = _kind(layer, "keras.layers", "Dense", "LayerNormalization", "fta_keras")
    if kind and not layer.built:
        raise ValueError(f"{type(layer).__name__} {layer.name!r} has no weights yet. Call or build the model first.")
    if kind == NORM:
        axes = layer.axis if isinstance(layer.axis, list | tuple) else [layer.axis]
        last = len(layer.get_build_config()["input_shape"]) - 1
        kind = NORM if list(axes) in ([-1], [last]) and not layer.rms_scaling else None
    children = layer.layers if is_a(layer, "keras", "Model") else layer._flatten_layers(False, recursive=False)
    theirs = {id(each) for child in children for each in child.weights}
    own = {
        each.name: Weight(each, to_numpy(each.value), each.assign) for each in layer.weights if id(each) not in theirs
    }
    names = {"kernel": "kernel", "bias": "bias", "gamma": "scale", "beta": "bias", "state": "state"}
    yield layer, _layer(layer.name, layer, kind, own, names)
    for child in children:
        yield from _keras(child)


_FLAX_NAMES = {name: name for name in ("kernel", "bias", "scale", "state")}


def _flax_kind(module: Any, framework: str, dense: str, ours: str) -> str | None:
    kind = _kind(module, framework, dense, "LayerNorm", ours)
    return None if kind == NORM and not {module.reduction_axes, module.feature_axes} <= {-1, (-1,)} else kind


def _jax_weight(holder: Any, array: Any, put: Callable[[Any], object]) -> Weight:
    jax = sys.modules["jax"]
    where = getattr(array, "sharding", None)
    return Weight(holder, to_numpy(array), lambda values: put(jax.device_put(values.astype(array.dtype), where)))


def _attributes(node: Any, path: str) -> Iterator[tuple[str, Any]]:
    """What a container holds, in the order in which it was put there. Flax's own walk sorts by name."""
    if isinstance(node, Mapping | list | tuple) or is_a(node, "flax.nnx", "List"):
        for key, item in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _attributes(item, f"{path}.{key}")
    else:
        yield path, node


def _nnx(module: Any, path: str) -> Iterator[tuple[Any, Layer]]:
    parts = [part for name, value in vars(module).items() for part in _attributes(value, name)]
    own = {
        name: _jax_weight(each, each[...], partial(each.__setitem__, ...))
        for name, each in parts
        if is_a(each, "flax.nnx", "Variable") and not is_a(each, "flax.nnx", "RngState")
    }
    yield module, _layer(path, module, _flax_kind(module, "flax.nnx", "Linear", "fta_flax"), own, _FLAX_NAMES)
    for name, child in parts:
        if is_a(child, "flax.nnx", "Module"):
            yield from _nnx(child, f"{path}.{name}".lstrip("."))


def _linen_modules(bound: Any) -> dict[tuple[str, ...], Any]:
    """A compact module makes its layers when it is called. So trace it, on rows of each width that might fit."""
    jax, linen = sys.modules["jax"], sys.modules["flax.linen"]
    module, variables = bound.unbind()
    found: dict[tuple[str, ...], Any] = {}

    def note(call: Any, arguments: Any, options: Any, context: Any) -> Any:
        found.setdefault(context.module.path, context.module)
        return call(*arguments, **options)

    sizes = {len(each) for each in jax.tree.leaves(variables) if each.ndim} or {1}
    # FTA may come first, and then a row is narrower than the first kernel by the number of tiles.
    divisors = {width for size in sizes for width in range(1, size) if size % width == 0}
    for width in [*sorted(sizes), *sorted(divisors - sizes)]:
        found.clear()
        with suppress(Exception), linen.intercept_methods(note):
            rows = jax.ShapeDtypeStruct((1, width), "float32")
            jax.eval_shape(partial(module.apply, mutable=True, rngs=jax.random.key(0)), variables, rows)
            return found
    raise ValueError(f"The layers of the Linen module {type(module).__name__} cannot be found by calling it on rows.")


def _linen(bound: Any) -> Iterator[tuple[Any, Layer]]:
    if bound.scope is None:
        raise ValueError("A Linen module needs its variables. Pass module.bind(variables).")
    own: dict[tuple[str, ...], dict[str, Weight]] = {}

    def gather(tree: Any, path: tuple[str, ...]) -> None:
        for name, item in tree.items():
            if isinstance(item, Mapping):
                gather(item, (*path, name))
            else:
                weight = _jax_weight(object(), item, partial(operator.setitem, tree, name))
                own.setdefault(path, {})[name] = weight if isinstance(tree, dict) else weight._replace(assign=None)

    for collection in bound.variables.values():
        gather(collection, ())
    modules = _linen_modules(bound)
    for path, module in (modules | {path: bound for path in own if path not in modules}).items():
        kind = _flax_kind(module, "flax.linen", "Dense", "fta_flax.linen")
        yield path, _layer("/".join(path), module, kind, own.get(path, {}), _FLAX_NAMES)._replace(set_epsilon=None)


def layers_of(model: Any) -> list[Layer]:
    """In the order in which they were defined, each once. Weights of any other kind are a ValueError."""
    if is_a(model, "keras", "Layer"):  # On Keras's PyTorch backend, it is a Module too.
        found = _keras(model)
    elif is_a(model, "torch.nn", "Module"):
        found = _torch(model, "")
    elif is_a(model, "flax.nnx", "Module"):
        found = _nnx(model, "")
    elif is_a(model, "flax.linen", "Module"):
        found = _linen(model)
    else:
        raise TypeError(f"It must be a PyTorch, Keras or Flax model, but it is a {type(model).__name__}.")
    return list({id(owner): layer for owner, layer in list(found)}.values())
