"""What the rest of the package may ask of a model."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from fta_porting.arrays import is_a
from fta_porting.networks.layers import CONVOLUTION, Layer, Variable

Listener = Callable[[str, str, Any, Any], None]
"""Takes a layer's name, its label, its input and its outputs, each time that a layer has run."""
Options = Mapping[str, Any]
Values = Mapping[Variable, Any]

_EVALUATION = {
    "train": False,
    "training": False,
    "is_training": False,
    "deterministic": True,
    "use_running_average": True,
}


class Network:
    """A plain function. The subclasses know more about their models."""

    framework: str | None = None
    """Whose arrays it takes, if that is known."""
    dtype: Any = None
    """What floating-point inputs are cast to, if anything."""
    device: Any = None
    declared_inputs: Sequence[str] = ()
    """The names of a graph's inputs. It takes one array for each, in this order."""
    knows_input_order = True
    """False if the graph has kept only its inputs' names."""
    output_names: Sequence[str | None] = ()
    """For outputs that come as a plain sequence."""
    has_layers = False
    channels_first = False
    """Where its framework puts an image's channels by default."""
    momentum_weighs_the_batch = False
    """Rather than the old running statistics."""
    evaluation_advice = (
        "Put its dropout, AutoFTA and batch normalization in evaluation mode, or pass the model itself in place of a "
        "function that calls it."
    )

    def __init__(self, model: Any, method: Any = None) -> None:
        self.model = model
        self.parameters: dict[str, inspect.Parameter] = {}
        with suppress(TypeError, ValueError):  # Compiled code may have no signature.
            self.parameters = dict(inspect.signature(method or model).parameters)

    def call(self, arguments: Sequence[Any], options: Options, listener: Listener | None, values: Values) -> Any:
        """Run it in evaluation mode. JAX passes `values` in place of the variables, to differentiate by them."""
        return self.model(*arguments, **options)

    def snapshot(self) -> Callable[[], None]:
        """A function that undoes whatever `call` does to the model from now on. It may be called again."""
        return lambda: None

    def gradients(self, arguments: Sequence[Any], cotangents: Sequence[Any], variables: Sequence[Variable]) -> Any:
        """For a network of NumPy arrays: the gradients of the sum of each output times its cotangent, or None.

        It gives an array for each argument and then for each variable, with zeros where there is no path.
        """
        return None

    @cached_property
    def layers(self) -> list[Layer]:
        """In the order in which they were defined, each once."""
        return list(self._layers())

    def _layers(self) -> Iterator[Layer]:
        return iter(())

    def modules(self) -> list[Any]:
        """The framework's own objects, with or without weights. A function or a graph has none."""
        return []

    def is_convolutional(self) -> bool:
        return any(layer.kind == CONVOLUTION or "Transpose" in layer.label for layer in self.layers)

    def keeps_order(self, layers: Sequence[Layer]) -> bool:
        """Whether these of its layers are listed in the order in which the user wrote them."""
        return True

    def input_names(self) -> Sequence[str]:
        by_position = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        own = [name for name, each in self.parameters.items() if each.kind in by_position and name not in _EVALUATION]
        return self.declared_inputs or own

    def _evaluating(self, arguments: Sequence[Any], options: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Add the arguments, such as `train`, that put a model in evaluation mode."""
        arguments, options = list(arguments), dict(options)
        for position, (name, parameter) in enumerate(self.parameters.items()):
            if name in _EVALUATION and position < len(arguments) and parameter.kind != parameter.KEYWORD_ONLY:
                arguments.insert(position, _EVALUATION[name])
            elif name in _EVALUATION:
                options.setdefault(name, _EVALUATION[name])
        return arguments, options


def restoring(action: Callable[[], Any], restore: Callable[[], None]) -> Any:
    """Run `action` and then `restore`. Unlike the cleanup of a `with` block, that is repeated if Ctrl-C stops it."""
    try:
        try:
            return action()
        finally:
            restore()
    except BaseException:
        restore()
        raise


def saved_attributes(owners: Iterable[Any], *names: str) -> Callable[[], None]:
    """A function that gives these instance attributes their present values, or removes those that are absent now."""
    saved = [(vars(owner), name, vars(owner).get(name), name in vars(owner)) for owner in owners for name in names]

    def restore() -> None:
        for own, name, value, present in saved:
            own[name] = value
            if not present:
                del own[name]

    return restore


def attributes(owner: Any) -> Iterator[tuple[str, Any]]:
    """What an object holds, through lists and dicts, in the order in which it was put there."""

    def walk(path: str, node: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(node, Mapping | list | tuple) or is_a(node, "flax.nnx", "List"):
            for key, item in node.items() if isinstance(node, Mapping) else enumerate(node):
                yield from walk(f"{path}.{key}", item)
        else:
            yield path, node

    for name, value in vars(owner).items():
        yield from walk(name, value)
