"""Running a model of any framework on NumPy rows, in evaluation mode and without changing it."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fta_conformance._models.compare import exported
from fta_conformance._models.compare.calls import Call, recording
from fta_conformance._models.compare.exported import is_a

_ARRAY_TYPES = {"torch": "Tensor", "jax": "Array", "tensorflow": "Tensor"}
_Result = tuple[list[Any], Sequence[Any] | None]
"""The outputs, and the gradient for each floating-point input if there are any."""


class Run(NamedTuple):
    """What a model did with some rows. Outputs and gradients have shape (rows, numbers)."""

    outputs: Any
    gradients: Any
    """Of a fixed random sum of the outputs, with respect to the inputs. None if the model gives none."""
    shapes: list[tuple[int, ...]]
    """Of one row of each output."""
    calls: list[Call]


def framework_of(array: Any) -> str:
    return next((name for name, kind in _ARRAY_TYPES.items() if is_a(array, name, kind)), "numpy")


def to_numpy(array: Any) -> Any:
    """Half precision is widened to float32."""
    if framework_of(array) == "torch":
        narrow = array.is_floating_point() and array.element_size() < 4
        return (array.float() if narrow else array).numpy(force=True)
    array = np.asarray(array)
    return array.astype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array


def is_float(array: Any) -> bool:
    return "float" in str(getattr(array, "dtype", ""))


def _leaves(result: Any) -> list[Any]:
    if isinstance(result, Mapping):
        result = [result[key] for key in sorted(result)]
    return [leaf for each in result for leaf in _leaves(each)] if isinstance(result, tuple | list) else [result]


@lru_cache(maxsize=8)
def _weights(shape: tuple[int, ...], position: int) -> Any:
    """An output's part in the sum that is differentiated. In a plain sum, a softmax or a reordering would not show."""
    return np.random.default_rng(position).standard_normal(shape, np.float32)


def _weighted(outputs: list[Any]) -> list[tuple[Any, Any]]:
    return [(each, _weights(tuple(each.shape[1:]), i)) for i, each in enumerate(outputs) if is_float(each)]


def _by_row(arrays: Sequence[Any], rows: int) -> Any:
    joined = np.concatenate([to_numpy(each).reshape(rows, -1) for each in arrays], axis=1)
    return joined if is_float(joined) else joined.astype(np.float32)


@dataclass(frozen=True)
class Model:
    name: str
    function: Callable[..., Any]
    framework: str
    """Whose arrays the function takes."""
    dtype: Any = None
    """What floating-point inputs are cast to, if anything."""
    device: Any = None
    differentiates: bool = False

    def run(self, arrays: Sequence[Any]) -> Run:
        rows = len(arrays[0])
        with recording(rows) as calls:
            outputs, gradients = getattr(self, f"_{self.framework}")(arrays)
        outputs = [to_numpy(each) for each in outputs]
        if not outputs or any(each.shape[:1] != (rows,) or each.dtype.kind not in "biuf" for each in outputs):
            found = ", ".join(f"{each.dtype} of shape {each.shape}" for each in outputs) or "nothing"
            raise ValueError(f"{self.name} must give a row of numbers for each of {rows} rows, but it gave {found}.")
        gradients = _by_row(gradients, rows) if gradients else None
        return Run(_by_row(outputs, rows), gradients, [each.shape[1:] for each in outputs], calls)

    def _cast(self, arrays: Sequence[Any]) -> list[Any]:
        return [x.astype(self.dtype if self.dtype and is_float(x) else x.dtype) for x in arrays]  # Always a copy.

    def _numpy(self, arrays: Sequence[Any]) -> _Result:
        return _leaves(self.function(*self._cast(arrays))), None

    def _torch(self, arrays: Sequence[Any]) -> _Result:
        torch = sys.modules["torch"]
        dtype = torch.float32 if self.dtype is np.float32 else self.dtype
        with torch.inference_mode(False), torch.set_grad_enabled(self.differentiates):
            given = [torch.tensor(x, dtype=dtype if is_float(x) else None, device=self.device) for x in arrays]
            floats = [x.requires_grad_(self.differentiates) for x in given if is_float(x)]
            outputs = _leaves(self.function(*(x.clone() for x in given)))  # A model may write to its input.
            if not (self.differentiates and floats and any(each.requires_grad for each in outputs)):
                return outputs, None
            total = sum((each * each.new_tensor(weights)).sum() for each, weights in _weighted(outputs))
            return outputs, torch.autograd.grad(total, floats, materialize_grads=True)

    def _jax(self, arrays: Sequence[Any]) -> _Result:
        jax = sys.modules["jax"]
        given = [jax.numpy.asarray(x) for x in self._cast(arrays)]
        floats = tuple(i for i, x in enumerate(given) if is_float(x))
        if not (self.differentiates and floats):
            return _leaves(self.function(*given)), None

        def total(*inputs: Any) -> Any:
            outputs = _leaves(self.function(*inputs))
            return sum((each * weights[None]).sum() for each, weights in _weighted(outputs)), outputs

        gradients, outputs = jax.grad(total, floats, has_aux=True)(*given)
        return outputs, gradients

    def _tensorflow(self, arrays: Sequence[Any]) -> _Result:
        tf = sys.modules["tensorflow"]
        given = [tf.constant(x) for x in self._cast(arrays)]
        floats = [x for x in given if is_float(x)]
        if not (self.differentiates and floats):
            return _leaves(self.function(*given)), None
        with tf.GradientTape() as tape:
            tape.watch(floats)
            outputs = _leaves(self.function(*given))
            total = sum(tf.reduce_sum(each * tf.cast(weights, each.dtype)) for each, weights in _weighted(outputs))
        has_weights, gradients = bool(tape.watched_variables()), tape.gradient(total, floats)
        # With no path from an input or from a weight, the function has left TensorFlow on the way.
        if all(each is None for each in gradients) and not has_weights:
            return outputs, None
        return outputs, [np.zeros(x.shape) if g is None else g for x, g in zip(floats, gradients, strict=True)]


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    # An exported program refuses `eval()`, and each part must get its own mode back.
    modes = {part: part.training for part in module.modules()}
    try:
        for part in modes:
            part.training = False
        yield
    finally:
        for part, training in modes.items():
            part.training = training


def _known(name: str, model: Any) -> Model | None:
    """The model, if its type says how to call it."""
    if function := exported.as_function(model):
        return Model(name, function, "numpy")
    if is_a(model, "torch.export", "ExportedProgram"):
        model = model.module()
    if is_a(model, "keras", "Layer"):  # On Keras's PyTorch backend, it is a Module too.
        backend = sys.modules["keras"].backend.backend()
        return Model(name, lambda *x: model(list(x) if len(x) > 1 else x[0], training=False), backend)
    if is_a(model, "torch.nn", "Module"):
        weight = next(filter(is_float, model.parameters()), None)
        where = () if weight is None else (weight.dtype, weight.device)
        return Model(name, _evaluating(model)(model.__call__), "torch", *where)
    if is_a(model, "flax.nnx", "Module"):
        nnx = sys.modules["flax.nnx"]

        def call(*inputs: Any) -> Any:
            copy = nnx.clone(model)
            copy.eval()
            return copy(*inputs)

        return Model(name, call, "jax")
    if is_a(model, "flax.linen", "Module") and model.scope is None:
        raise ValueError(f"{name} is a Linen module without its variables. Pass module.bind(variables).")
    if not callable(model):
        raise TypeError(f"{name} must be a model, a function or an exported model's path, but got {name}={model!r}.")
    return None


def _by_trial(name: str, function: Callable[..., Any], sample: Sequence[Any], like: Any) -> Model:
    """A function does not say whose arrays it takes. Try those that the caller passed, and then any that are loaded."""
    loaded = [each for each in _ARRAY_TYPES if each in sys.modules]
    device = like.device if framework_of(like) == "torch" else None
    errors: dict[str, Exception] = {}
    for dtype in (None, np.float32):
        for framework in dict.fromkeys([framework_of(like), "numpy", *loaded]):
            model = Model(name, function, framework, dtype, device)
            try:
                outputs, _ = getattr(model, f"_{framework}")(sample)
            except Exception as error:
                errors[framework] = error
                continue
            with suppress(Exception):  # It may take NumPy's arrays, yet give gradients only for its own.
                own = replace(model, framework=framework_of(outputs[0]))
                own.run(sample)
                return own
            return model
    tried = "".join(f"\n  {framework}: {type(error).__name__}: {error}" for framework, error in errors.items())
    raise ValueError(f"{name} fails on the inputs, as arrays of any framework.{tried}") from errors["numpy"]


def prepare(name: str, model: Any, sample: Sequence[Any], like: Any) -> Model:
    """`sample` is some rows to try it on, and `like` an input as the caller gave it."""
    plain = _known(name, model) or _by_trial(name, model, sample, like)
    # Other rows come between, since a running mean stays where it is while it sees the same batch.
    first, _, again = (plain.run(rows).outputs for rows in (sample, [x[[0] * len(x)] for x in sample], sample))
    if not np.array_equal(first, again, equal_nan=True):
        raise ValueError(
            f"{name} gives other outputs each time that it is called. Put its dropout, AutoFTA and batch "
            "normalization in evaluation mode, or pass the model itself in place of a function that calls it."
        )
    with suppress(Exception):  # Each framework has its own errors for a function that cannot be differentiated.
        if (differentiating := replace(plain, differentiates=True)).run(sample).gradients is not None:
            return differentiating
    return plain
