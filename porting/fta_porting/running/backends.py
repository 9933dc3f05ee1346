"""Calling a function on each framework's arrays, and taking the gradient of a weighted sum of its outputs."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.networks.layers import Variable


class Job(NamedTuple):
    function: Callable[[Sequence[Any], Mapping[Variable, Any]], list[Any]]
    arrays: Sequence[Any]
    dtype: Any
    device: Any
    weigh: Callable[[list[Any]], list[Any]] | None
    """Gives each output's weights in the sum, in NumPy. None asks for no gradients."""
    variables: Sequence[Variable]
    pullback: Callable[[Sequence[Any], Sequence[Any]], Sequence[Any] | None] = lambda *_: None
    """NumPy has no autodiff, so the network itself turns the arrays and those weights into gradients."""

    def cast(self) -> list[Any]:
        return [x.astype(self.dtype if self.dtype and is_float(x) else x.dtype) for x in self.arrays]  # Always a copy.

    def weighted(self, outputs: list[Any]) -> list[tuple[Any, Any]]:
        assert self.weigh is not None
        return [pair for pair in zip(outputs, self.weigh(outputs), strict=True) if is_float(pair[0])]


Result = tuple[list[Any], Sequence[Any] | None]
"""The outputs, and the gradients for each floating-point input and then each variable, if there are any."""


def _numpy(job: Job) -> Result:
    outputs = job.function(job.cast(), {})
    return outputs, job.pullback(job.cast(), job.weigh(outputs)) if job.weigh else None


def _torch(job: Job) -> Result:
    torch = sys.modules["torch"]
    dtype, differentiates = torch.float32 if job.dtype is np.float32 else job.dtype, job.weigh is not None
    with torch.inference_mode(False), torch.set_grad_enabled(differentiates):
        given = [torch.tensor(x.copy(), dtype=dtype if is_float(x) else None, device=job.device) for x in job.arrays]
        leaves = [x.requires_grad_(differentiates) for x in given if is_float(x)]
        leaves += [each.get() for each in job.variables]
        outputs = job.function([x.clone() for x in given], {})  # A model may write to its input.
        if job.weigh is None or not (leaves and any(each.requires_grad for each in outputs)):
            return outputs, None
        total = sum((each * each.new_tensor(weights)).sum() for each, weights in job.weighted(outputs))
        return outputs, [each.to_dense() for each in torch.autograd.grad(total, leaves, materialize_grads=True)]


def _jax(job: Job) -> Result:
    jax = sys.modules["jax"]
    given = [jax.numpy.asarray(x) for x in job.cast()]
    floats = {at: x for at, x in enumerate(given) if is_float(x)}
    if job.weigh is None or not (floats or job.variables):
        return job.function(given, {}), None

    def outputs_of(inputs: dict[int, Any], values: list[Any]) -> Any:
        arrays = [inputs.get(at, x) for at, x in enumerate(given)]
        outputs = job.function(arrays, dict(zip(job.variables, values, strict=True)))
        return [each for each in outputs if is_float(each)], outputs

    # `vjp` in place of `grad` spares JAX the compiling of the sum.
    _, pull, outputs = jax.vjp(outputs_of, floats, [each.get() for each in job.variables], has_aux=True)
    by_input, by_variable = pull([weights.astype(each.dtype) for each, weights in job.weighted(outputs)])
    return outputs, [*by_input.values(), *by_variable]


def _tensorflow(job: Job) -> Result:
    tf = sys.modules["tensorflow"]
    given = [tf.constant(x) for x in job.cast()]
    leaves = [*filter(is_float, given), *(each.get() for each in job.variables)]
    if job.weigh is None or not leaves:
        return job.function(given, {}), None
    with tf.GradientTape() as tape:
        tape.watch(leaves)
        outputs = job.function(given, {})
        terms = [tf.reduce_sum(each * tf.cast(weights, each.dtype)) for each, weights in job.weighted(outputs)]
    has_weights, gradients = bool(tape.watched_variables()), tape.gradient(terms, leaves)
    # With no path from an input or from a weight, the function has left TensorFlow on the way.
    if all(each is None for each in gradients) and not has_weights:
        return outputs, None
    pairs = zip(leaves, gradients, strict=True)
    return outputs, [np.zeros(x.shape) if each is None else tf.convert_to_tensor(each) for x, each in pairs]


BACKENDS = {"numpy": _numpy, "torch": _torch, "jax": _jax, "tensorflow": _tensorflow}
